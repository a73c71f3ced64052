import { setTimeout as sleep } from "node:timers/promises";
import { configSyncer } from "../contenders/config-syncer.ts";
import { farspokeCopy } from "../contenders/farspoke.ts";
import { floor } from "../contenders/floor.ts";
import { chosen } from "../contenders/peer.ts";
import { Cluster } from "../harness/cluster.ts";
import type { Contender } from "../harness/contender.ts";
import { type FanoutJob, fanoutJob } from "../harness/jobs.ts";
import { inNamespace, namespace, namespaceNames, TARGET_LABELS } from "../harness/objects.ts";
import { atMost, count, latencyTable, progress, times } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { percentile } from "../harness/statistics.ts";
import { untilQuiet } from "../harness/usage.ts";

interface Lane {
  name: string;
  samples: number[];
  addNamespace(name: string): Promise<number>;
}

async function startLane(
  stack: AsyncDisposableStack,
  contender: Contender<FanoutJob>,
  size: number,
): Promise<Lane> {
  const name = `${contender.name}, among ${count(size)}`;
  progress(`starting ${name}`);
  const cluster = stack.use(await Cluster.start({ namespaces: namespaceNames(size) }));
  const { admin, client, observer } = cluster;
  const driver = await contender.start(cluster);
  await untilQuiet(500);
  const job = fanoutJob("copy", cluster.namespaces);
  await driver.prepare?.(job);
  await observer.time(job.objects, "present", () => driver.create(job));
  await untilQuiet(500);
  return {
    name,
    samples: [],
    addNamespace(name) {
      const copy = inNamespace(job.source, name);
      return observer.time([copy], "present", async () => {
        await admin.apply(namespace(name, TARGET_LABELS));
        if (contender.role === "floor") await client.apply(copy);
      });
    },
  };
}

export default scenario({
  name: "new-namespace",
  summary: "From the request that makes a namespace until its copy exists",
  sizes: { namespaces: [1000, 10], many: [10_000, 40], samples: [100, 5] },
  async run(settings) {
    const { namespaces, many, samples } = settings.sizes;
    await using stack = new AsyncDisposableStack();
    const [peer] = chosen([configSyncer], settings);
    const bare = await startLane(stack, floor, namespaces);
    const usual = await startLane(stack, farspokeCopy, namespaces);
    const large = await startLane(stack, farspokeCopy, many);
    const rival = peer && await startLane(stack, peer, namespaces);
    const lanes = [bare, usual, large, ...(rival ? [rival] : [])];

    for (let index = 0; index < samples; index++) {
      for (const lane of lanes) {
        lane.samples.push(await lane.addNamespace(`new-${index}`));
        // For the status that follows a copy to be written off the next contender's clock.
        await sleep(30);
      }
    }
    const p95 = (lane: Lane): number => percentile(lane.samples, 0.95);
    return {
      tables: [
        latencyTable("Contender", Object.fromEntries(lanes.map(({ name, samples }) => [name, samples]))),
      ],
      verdicts: [
        ...(rival ? [atMost("p95, to config-syncer's", p95(usual) / p95(rival), 0.25, times)] : []),
        atMost(
          `p95 among ${count(many)}, to that among ${count(namespaces)}`,
          p95(large) / p95(usual),
          1,
          times,
        ),
      ],
    };
  },
});
