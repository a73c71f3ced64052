import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_HEARTBEAT_MS } from "../../../src/link/limits.ts";
import { freePort } from "../../support/ports.ts";
import { Cluster } from "../harness/cluster.ts";
import { placement, startHub } from "../harness/hub.ts";
import { configMaps } from "../harness/jobs.ts";
import { CLUSTER_NAME, joinAgent, untilComplete } from "../harness/joined-agent.ts";
import { startRelay } from "../harness/relay.ts";
import { atMost, count, megabytes, percent } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { anonymousBytes, cpuMs, residentBytes } from "../harness/usage.ts";

const DAY_MS = 86_400_000;
/** IPv4 and TCP headers with timestamps, on a segment and on its acknowledgement. */
const HEADER_BYTES = 2 * 52;

export default scenario({
  name: "idle",
  summary: "An agent that is linked to a hub, holds one Placement, and has nothing to do",
  sizes: { objects: [10, 2] },
  duration: ["2m", "4s"],
  async run({ sizes, durationMs }) {
    await using cluster = await Cluster.start();
    const port = freePort();
    using relay = await startRelay(`https://127.0.0.1:${port}`);
    await using hub = await startHub([`--url=${relay.url}`], port);
    const { pid } = await joinAgent(cluster, hub);
    await hub.apply(placement("baseline", configMaps("baseline", sizes.objects)));
    await untilComplete(hub, "baseline");
    await sleep(Math.min(15_000, durationMs / 2));

    const before = { cpu: cpuMs(pid), ...relay.traffic };
    await sleep(durationMs);
    const core = (cpuMs(pid) - before.cpu) / durationMs;
    const resident = residentBytes(pid);
    const daily = (field: "bytes" | "segments"): number =>
      (relay.traffic[field] - before[field]) * DAY_MS / durationMs;
    assert.ok(before.bytes > 0, "the link runs through the relay");
    assert.equal(relay.traffic.connections, before.connections, "the link stayed up");
    assert.equal((await hub.call("getCluster", { name: CLUSTER_NAME })).health, "Ready");

    const rows = [
      ["anonymous memory", megabytes(anonymousBytes(pid))],
      ["segments a day", count(daily("segments"))],
      [
        "bytes a day, with TCP/IP headers estimated",
        megabytes(daily("bytes") + daily("segments") * HEADER_BYTES),
      ],
    ];
    return {
      tables: [{ header: ["Measure", "Figure"], rows }],
      verdicts: [
        atMost("resident memory", resident, 64e6, megabytes),
        atMost("share of a core", core, 0.005, percent),
        // A shorter run may see no heartbeat at all.
        ...(durationMs < 2 * DEFAULT_HEARTBEAT_MS
          ? []
          : [atMost("bytes a day at the socket", daily("bytes"), 1e6, megabytes)]),
      ],
    };
  },
});
