import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../../../src/api/object.ts";
import { Cluster } from "../harness/cluster.ts";
import { timeCommand } from "../harness/command.ts";
import { placement, startHub } from "../harness/hub.ts";
import { configMaps } from "../harness/jobs.ts";
import { joinAgent, untilComplete } from "../harness/joined-agent.ts";
import { atMost, latencyTable, time } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { percentile } from "../harness/statistics.ts";

export default scenario({
  name: "hub-apply",
  summary: "From a change of a Placement at the hub until its object is on the cluster",
  sizes: { samples: [200, 5], commands: [20, 2] },
  async run({ sizes }) {
    await using cluster = await Cluster.start();
    await using hub = await startHub();
    await joinAgent(cluster, hub);
    const { client, observer } = cluster;
    const applyAtHub = (objects: KubeObject[]): Promise<unknown> => hub.apply(placement("one", objects));
    await applyAtHub(configMaps("placed", 1));
    await untilComplete(hub, "one");

    const series = { direct: [] as number[], api: [] as number[], command: [] as number[] };
    for (let sample = 0; sample < sizes.samples; sample++) {
      const [direct, placed] = [configMaps("direct", 1), configMaps("placed", 1)];
      series.direct.push(await observer.time(direct, "present", () => client.apply(direct[0]!)));
      series.api.push(await observer.time(placed, "present", () => applyAtHub(placed)));
      // For the status that follows to be written off the next sample's clock.
      await sleep(50);
    }
    const file = join(hub.stateDir, "placement.json");
    for (let sample = 0; sample < sizes.commands; sample++) {
      const placed = configMaps("placed", 1);
      await writeFile(file, JSON.stringify(placement("one", placed)));
      const args = ["apply", "-f", file, `--hub-config=${hub.configPath}`];
      series.command.push(await observer.time(placed, "present", () => timeCommand(args)));
    }
    return {
      tables: [latencyTable("Route", {
        "floor: one write": series.direct,
        "the hub's API": series.api,
        "farspoke apply, from spawn": series.command,
      })],
      verdicts: [atMost("by the hub's API, p99", percentile(series.api, 0.99), 100, time)],
    };
  },
});
