import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Journal } from "../../../src/agent/link/journal.ts";
import type { EventView } from "../../../src/api/hub-api-views.ts";
import { decodeJoinToken } from "../../../src/link/token.ts";
import { startAgent, stateDirectoryOf } from "../harness/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { type Hub, startHub } from "../harness/hub.ts";
import { CLUSTER_NAME, joinAgent } from "../harness/joined-agent.ts";
import { range } from "../harness/objects.ts";
import { atLeast, atMost, count, latencyTable, megabytes, time } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { SimulatedAgent } from "../harness/simulated-agent.ts";
import { cpuMs, peakResidentBytes } from "../harness/usage.ts";

const REASON = "Backlog";
const PATIENCE_MS = 120_000;

function writeBacklog(stateDirectory: string, entries: number): void {
  const journal = new Journal(stateDirectory);
  for (const index of range(entries)) {
    const resource = { kind: "ClusterFanout", name: "app-defaults" };
    const message = `Secret/target-${index}/regcred was changed by kubectl-edit, and has been repaired`;
    journal.record({ at: Date.now(), resource, type: "Normal", reason: REASON, message });
  }
  journal.close();
}

async function newestEvents(hub: Hub, limit: number): Promise<EventView[]> {
  return (await hub.call("listEvents", { cluster: CLUSTER_NAME, limit })).items;
}

export default scenario({
  name: "journal",
  summary: "From an agent's start with a backlog until the hub has its last entry, with a short heartbeat",
  sizes: { "entries": [100_000, 2000], "heartbeat-ms": [250, 1000] },
  async run({ sizes }) {
    const heartbeat = `--heartbeat=${sizes["heartbeat-ms"]}ms`;
    await using cluster = await Cluster.start();
    await using hub = await startHub();
    await (await joinAgent(cluster, hub)).kill();
    writeBacklog(stateDirectoryOf(cluster), sizes.entries);
    const { session: bystander } = await SimulatedAgent.enrol(
      decodeJoinToken(await hub.joinToken()),
      "bystander",
    );

    const hubCpuBefore = cpuMs(hub.process.pid);
    const startedAt = performance.now();
    const probes: number[] = [];
    async function untilCaughtUp(): Promise<number> {
      while (performance.now() - startedAt < PATIENCE_MS) {
        const sentAt = performance.now();
        assert.ok(await bystander.probe(PATIENCE_MS), "the hub answers another agent");
        probes.push(performance.now() - sentAt);
        const events = await newestEvents(hub, 20);
        if (events.some(({ sequence }) => sequence === sizes.entries)) return performance.now() - startedAt;
        await sleep(20);
      }
      throw new Error(`Gave up waiting for the backlog:\n${cluster.logs()}`);
    }
    const [ms, agent] = await Promise.all([untilCaughtUp(), startAgent(cluster, [heartbeat])]);
    const row = [
      time(ms),
      time(cpuMs(hub.process.pid) - hubCpuBefore),
      time(cpuMs(agent.pid)),
      megabytes(peakResidentBytes(agent.pid)),
    ];

    // The hub keeps only the newest events; it would have recorded a gap for any that it missed.
    const kept = (await newestEvents(hub, 1000)).filter(({ reason }) => reason === REASON);
    assert.deepEqual(
      kept.map(({ sequence }) => sequence),
      range(kept.length).map((back) => sizes.entries - back),
    );
    assert.deepEqual(
      (await hub.call("listEvents", { cluster: CLUSTER_NAME, type: "Warning" })).items
        .filter(({ reason }) => /gap/i.test(reason)),
      [],
    );
    const { offline } = await hub.call("getCluster", { name: CLUSTER_NAME });
    return {
      tables: [
        { header: ["Time", "Hub CPU", "Agent CPU", "Agent's peak memory"], rows: [row] },
        latencyTable("Meanwhile", { "another agent's heartbeat, answered": probes }),
      ],
      verdicts: [
        atLeast("entries a second", sizes.entries / ms * 1000, 20_000, count),
        // The first offline stretch is the kill.
        atMost("sessions lost", offline.length - 1, 0, count),
      ],
    };
  },
});
