import assert from "node:assert/strict";
import { timeCommand } from "../harness/command.ts";
import { Fleet } from "../harness/fleet.ts";
import { type Hub, placement, startHub } from "../harness/hub.ts";
import { configMaps } from "../harness/jobs.ts";
import {
  atMost,
  count,
  latencyTable,
  megabytes,
  progress,
  type Result,
  spread,
  time,
} from "../harness/report.ts";
import { scenario, type Settings } from "../harness/scenario.ts";
import { median } from "../harness/statistics.ts";
import { cpuMs, peakResidentBytes, residentBytes, untilQuiet } from "../harness/usage.ts";

/** The hub is asked only once the agents are done, and then seldom: its answers cost it time. */
const HUB_POLL_MS = 100;

interface Step {
  ms: number;
  hubCpu: number;
  fleetCpu: number;
  resident: number;
  peak: number;
}

async function timePages(hub: Hub, agents: number): Promise<Record<"api" | "command", number[]>> {
  const api = [];
  const names = new Set<string>();
  let after: string | undefined;
  do {
    const startedAt = performance.now();
    const page = await hub.call("listClusters", { after });
    api.push(performance.now() - startedAt);
    for (const { name, health } of page.items) if (health === "Ready") names.add(name);
    after = page.next;
  } while (after);
  assert.equal(names.size, agents, "the pages list every cluster as Ready");
  const { ms } = await timeCommand(["get", "clusters", `--hub-config=${hub.configPath}`]);
  return { api, command: [ms] };
}

export async function measureFleet(
  { sizes }: Settings<"agents" | "objects" | "revisions">,
  flags: string[],
): Promise<Result> {
  const { agents } = sizes;
  await using hub = await startHub(flags);
  await using fleet = await Fleet.start(hub, agents);

  async function step(name: string, work: () => Promise<void>): Promise<Step> {
    const hubBefore = hub.process.running ? cpuMs(hub.process.pid) : 0;
    const fleetBefore = cpuMs(fleet.process.pid);
    const startedAt = performance.now();
    await work();
    const ms = performance.now() - startedAt;
    progress(`${name}: ${time(ms)}, ${JSON.stringify(fleet.tally)}`);
    const { pid } = hub.process;
    const cost = { hubCpu: cpuMs(pid) - hubBefore, fleetCpu: cpuMs(fleet.process.pid) - fleetBefore };
    await untilQuiet(50);
    return { ms, ...cost, resident: residentBytes(pid), peak: peakResidentBytes(pid) };
  }
  async function untilOnline(sessions: number): Promise<void> {
    await fleet.until(() => fleet.tally.connected === agents && fleet.tally.sessions! >= sessions);
    await fleet.until(async () => (await hub.call("getFleet", {})).health.Ready === agents, HUB_POLL_MS);
  }

  const enrolment = await step("enrolment", () => untilOnline(agents));
  const placements: Step[] = [];
  for (let revision = 1; revision <= sizes.revisions; revision++) {
    placements.push(
      await step("a Placement", async () => {
        await hub.apply(placement("baseline", configMaps("baseline", sizes.objects)));
        await fleet.until(() => fleet.tally.deliveries! >= agents * revision);
        await fleet.until(async () => {
          const view = await hub.call("getPlacement", { name: "baseline" });
          return view.revision === revision && view.clusters.Ready === agents;
        }, HUB_POLL_MS);
      }),
    );
  }
  const pages = await timePages(hub, agents);
  assert.equal(fleet.tally.sessions, agents, "no session was lost");
  await hub.process.kill();
  const restart = await step("restart", async () => {
    await hub.start();
    await untilOnline(2 * agents);
  });
  assert.equal(fleet.tally.deliveries, agents * sizes.revisions, "each revision was sent once");

  const steps = {
    "all enrolled": [enrolment],
    "a Placement Ready on all": placements,
    "all back after kill -9": [restart],
  };
  const middle = (series: Step[], field: keyof Step): number => median(series.map((one) => one[field]));
  const table = {
    header: ["Step", "Median", "Spread", "Hub CPU", "Agents' CPU", "Hub resident", "Peak"],
    rows: Object.entries(steps).map(([name, series]) => [
      name,
      time(middle(series, "ms")),
      spread(series.map(({ ms }) => ms)),
      time(middle(series, "hubCpu")),
      time(middle(series, "fleetCpu")),
      megabytes(series.at(-1)!.resident),
      megabytes(series.at(-1)!.peak),
    ]),
  };
  const peak = Math.max(...Object.values(steps).flat().map((one) => one.peak));
  return {
    tables: [
      table,
      latencyTable("Listing", { "a page, by API": pages.api, "farspoke get clusters": pages.command }),
    ],
    verdicts: [
      atMost(`hub's peak memory with ${count(agents)} agents`, peak, 1e9, megabytes),
      atMost("a Placement Ready on all", middle(placements, "ms"), 15_000, time),
      atMost("all back after a restart", restart.ms, 60_000, time),
      atMost("a page of clusters, median", median(pages.api), 100, time),
    ],
  };
}

export default scenario({
  name: "fleet",
  summary: "One hub on SQLite with simulated agents; the Placement holds ConfigMaps of 1 KiB",
  sizes: { agents: [10_000, 30], objects: [10, 10], revisions: [3, 2] },
  run: (settings) => measureFleet(settings, []),
});
