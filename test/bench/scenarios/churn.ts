import { setTimeout as delay } from "node:timers/promises";
import { bundle, Resources, startAgent } from "../harness/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { fanOut, rotate } from "../harness/fanned-out.ts";
import { configMaps } from "../harness/jobs.ts";
import { inNamespace, namespace, namespaceNames, TARGET_LABELS } from "../harness/objects.ts";
import { atMost, count, megabytes, progress, spread, times } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { median } from "../harness/statistics.ts";
import { anonymousBytes, residentBytes } from "../harness/usage.ts";

const PERIODS = 6;

export default scenario({
  name: "churn",
  summary:
    "The agent's memory while sources rotate, copies are deleted, and namespaces and Bundles come and go",
  sizes: { namespaces: [1000, 20], objects: [50, 5], "rest-seconds": [10, 0] },
  duration: ["1h", "6s"],
  async run({ sizes, durationMs }) {
    await using cluster = await Cluster.start({ namespaces: namespaceNames(sizes.namespaces) });
    const { admin, observer, namespaces } = cluster;
    const agent = await startAgent(cluster);
    const bundles = await Resources.open(cluster, "Bundle");
    let job = await fanOut(cluster);

    /** Every name is new, so that whatever the agent keeps by name shows as growth. */
    async function cycle(turn: number): Promise<void> {
      job = await rotate(cluster, job);
      const lost = inNamespace(job.source, namespaces[turn % namespaces.length]!);
      await observer.time([lost], "present", () => admin.delete(lost));

      const name = `passing-${turn}`;
      const copy = inNamespace(job.source, name);
      await observer.time([copy], "present", () => admin.apply(namespace(name, TARGET_LABELS)));
      await observer.time([copy], "absent", () => admin.apply(namespace(name)));
      await admin.delete(namespace(name));
      await admin.text(`/api/v1/namespaces/${name}/finalize`, {
        method: "PUT",
        headers: { "content-type": "application/json" },
        body: namespace(name),
      });

      const objects = configMaps(name, sizes.objects);
      await observer.time(objects, "present", () => bundles.applyUntilReady([bundle(name, objects)]));
      await observer.time(objects, "absent", () => admin.delete(bundle(name, objects)));
    }

    const periods: { resident: number[]; anonymous: number[] }[] = [];
    for (let turn = 0; periods.length < PERIODS;) {
      const [resident, anonymous]: [number[], number[]] = [[], []];
      const endsAt = performance.now() + durationMs / PERIODS;
      do {
        await cycle(turn++);
        resident.push(residentBytes(agent.pid));
        anonymous.push(anonymousBytes(agent.pid));
        await delay(sizes["rest-seconds"] * 1000);
      } while (performance.now() < endsAt);
      periods.push({ resident, anonymous });
      progress(`period ${periods.length} of ${PERIODS}: ${megabytes(median(anonymous))} anonymous`);
    }
    const rows = periods.map(({ resident, anonymous }, index) => [
      count(index + 1),
      count(resident.length),
      megabytes(median(resident)),
      spread(resident, megabytes),
      megabytes(median(anonymous)),
    ]);
    // The first period is the runtime warming up. Pages of the binary that the kernel drops could hide growth.
    const growth = median(periods.at(-1)!.anonymous) / median(periods[1]!.anonymous);
    return {
      tables: [{ header: ["Period", "Cycles", "Median resident", "Spread", "Median anonymous"], rows }],
      verdicts: [atMost("anonymous memory in the last period, to the second", growth, 1.05, times)],
    };
  },
});
