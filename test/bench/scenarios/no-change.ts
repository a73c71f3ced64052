import { ANNOTATION } from "../../../src/api/names.ts";
import type { KubeObject } from "../../../src/api/object.ts";
import { bundle, copyOf, fanout, Resources, startAgent } from "../harness/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { fanOut } from "../harness/fanned-out.ts";
import { configMaps } from "../harness/jobs.ts";
import { namespaceNames } from "../harness/objects.ts";
import { verify } from "../harness/observer.ts";
import { atMost, count, type Result, time } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { cpuMs, untilQuiet } from "../harness/usage.ts";

/** Forces a pass, as a resync does, and waits until it has been handled. */
function resync(resources: Resources, owner: KubeObject): Promise<void> {
  const mark = crypto.randomUUID();
  const metadata = { ...owner.metadata, annotations: { [ANNOTATION.reconcileAt]: mark } };
  return resources.applyUntilReady(
    [{ ...owner, metadata }],
    (status) => status.lastHandledReconcileAt === mark,
  );
}

export default scenario({
  name: "no-change",
  summary: "A resync, and a restart after kill -9, with nothing changed",
  sizes: { namespaces: [1000, 20], objects: [500, 10] },
  async run({ sizes }) {
    await using cluster = await Cluster.start({ namespaces: namespaceNames(sizes.namespaces) });
    let agent = await startAgent(cluster);
    const copies = await fanOut(cluster);
    const objects = configMaps("bundled", sizes.objects);
    const fanouts = await Resources.open(cluster, "ClusterFanout");
    const bundles = await Resources.open(cluster, "Bundle");
    await bundles.applyUntilReady([bundle("bundled", objects)]);
    await untilQuiet(500);

    const rows: string[][] = [];
    const result: Result = {
      tables: [{
        header: ["Event", "Until both passes end", "CPU", "Writes of Secrets and ConfigMaps"],
        rows,
      }],
      verdicts: [],
    };
    for (const event of ["resync", "restart"]) {
      const before = await cluster.serverUsage();
      const cpuBefore = event === "restart" ? 0 : cpuMs(agent.pid);
      const startedAt = performance.now();
      if (event === "restart") {
        await agent.kill();
        agent = await startAgent(cluster);
      }
      await Promise.all([
        resync(fanouts, fanout("ClusterFanout", copies.name, copyOf(copies.source))),
        resync(bundles, bundle("bundled", objects)),
      ]);
      const ms = performance.now() - startedAt;
      await untilQuiet(1000);
      const after = await cluster.serverUsage();
      await verify(cluster.admin, [...copies.objects, ...objects]);
      const writes = ["secrets", "configmaps"].reduce(
        (sum, kind) => sum + after.writes(kind) - before.writes(kind),
        0,
      );
      rows.push([event, time(ms), time(cpuMs(agent.pid) - cpuBefore), count(writes)]);
      result.verdicts.push(atMost(`writes on a ${event}`, writes, 0, count));
    }
    return result;
  },
});
