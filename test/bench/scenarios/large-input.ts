import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { toYaml } from "../../../src/manifest/write.ts";
import { bundle } from "../harness/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { timeCommand } from "../harness/command.ts";
import { placement, startHub } from "../harness/hub.ts";
import { configMaps } from "../harness/jobs.ts";
import { count, spread, time, times } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { median } from "../harness/statistics.ts";

/** `diff` and `plan` may say by their status that something differs. */
const VERDICT_CODES = [0, 1];

export default scenario({
  name: "large-input",
  summary: "render, diff and plan on YAML of many ConfigMaps of 1 KiB, and on a tenth as many",
  sizes: { objects: [5000, 50] },
  async run({ sizes, runs }) {
    await using cluster = await Cluster.start();
    await using hub = await startHub();
    const write = async (name: string, document: unknown): Promise<string> => {
      await writeFile(join(hub.stateDir, name), toYaml(document));
      return join(hub.stateDir, name);
    };
    const values = await write("values.yaml", { site: "bench" });
    const rows: string[][] = [];
    const smaller = new Map<string, number>();

    for (const size of [Math.ceil(sizes.objects / 10), sizes.objects]) {
      // The hub holds other content under the same names, and the cluster none, so every object differs.
      await hub.apply(placement("large", configMaps("item", size)));
      const objects = configMaps("item", size);
      const placementFile = await write("placement.yaml", placement("large", objects));
      const commands = {
        render: ["-f", placementFile, "--values", values],
        diff: ["-f", placementFile, `--hub-config=${hub.configPath}`],
        plan: [
          "-f",
          await write("bundle.yaml", bundle("large", objects)),
          `--kubeconfig=${cluster.kubeconfigPath}`,
        ],
      };
      for (const [command, args] of Object.entries(commands)) {
        const samples = [];
        for (let run = 0; run < runs; run++) {
          const { ms, stdout } = await timeCommand([command, ...args], VERDICT_CODES);
          assert.equal(new Set(stdout.match(/\bitem-\d+/g)).size, size, `${command} names every object`);
          samples.push(ms);
        }
        const growth = smaller.has(command) ? times(median(samples) / smaller.get(command)!) : "";
        smaller.set(command, median(samples));
        rows.push([command, count(size), time(median(samples)), spread(samples), growth]);
      }
    }
    return {
      tables: [{ header: ["Command", "Objects", "Median", "Spread", "To the tenth"], rows }],
      verdicts: [],
    };
  },
});
