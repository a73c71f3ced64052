import { setTimeout as sleep } from "node:timers/promises";
import { startAgent } from "../harness/agent.ts";
import { inParallel } from "../harness/bare-client.ts";
import { Cluster } from "../harness/cluster.ts";
import { fanOut, rotate } from "../harness/fanned-out.ts";
import { namespaceNames, range, secret, SOURCE_NAMESPACE } from "../harness/objects.ts";
import { atMost, megabytes, progress } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { anonymousBytes, peakResidentBytes, residentBytes } from "../harness/usage.ts";

const UNRELATED_BYTES = 100_000;

/** Half lie beside the source, and half beside the copies. */
function addUnrelatedSecrets({ admin, namespaces }: Cluster, totalBytes: number): Promise<void> {
  return inParallel(range(totalBytes / UNRELATED_BYTES), (index) => {
    const namespace = index % 2 ? SOURCE_NAMESPACE : namespaces[index % namespaces.length]!;
    return admin.apply(secret(namespace, `unrelated-${index}`, UNRELATED_BYTES));
  }, 4);
}

export default scenario({
  name: "memory",
  summary:
    "The agent's resident memory with many copies, beside unrelated Secrets; read after a rest of --duration",
  sizes: { namespaces: [10_000, 20], "unrelated-mb": [100, 1] },
  duration: ["10s", "1s"],
  async run({ sizes, durationMs }) {
    await using cluster = await Cluster.start({ namespaces: namespaceNames(sizes.namespaces) });
    await addUnrelatedSecrets(cluster, sizes["unrelated-mb"] * 1e6);
    let agent = await startAgent(cluster);
    const rows: string[][] = [];
    async function read(state: string): Promise<number> {
      await sleep(durationMs);
      const figures = [residentBytes, anonymousBytes, peakResidentBytes].map((figure) => figure(agent.pid));
      rows.push([state, ...figures.map(megabytes)]);
      progress(rows.at(-1)!.join(" "));
      return figures[0]!;
    }

    await read("no resources");
    const job = await fanOut(cluster);
    const loaded = [await read("copies made")];
    await rotate(cluster, job);
    loaded.push(await read("copies updated"));
    await agent.kill();
    agent = await startAgent(cluster);
    await rotate(cluster, job);
    loaded.push(await read("restarted, and updated again"));
    return {
      tables: [{ header: ["State", "Resident", "Of it anonymous", "Peak so far"], rows }],
      verdicts: [atMost("resident with the copies, at worst", Math.max(...loaded), 96e6, megabytes)],
    };
  },
});
