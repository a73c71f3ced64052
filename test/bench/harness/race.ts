/** Create, update and remove the same objects with each contender, round after round. */
import process from "node:process";
import { messageOf } from "../../../src/api/logger.ts";
import { Cluster, type ClusterOptions } from "./cluster.ts";
import type { Contender, Driver } from "./contender.ts";
import type { Job } from "./jobs.ts";
import { type Lane, PHASES, raceResult } from "./race-result.ts";
import { progress, type Result, time } from "./report.ts";
import { cpuMs, peakResidentBytes, residentBytes, untilQuiet } from "./usage.ts";

export interface Race<J extends Job> {
  contenders: Contender<J>[];
  cluster: ClusterOptions;
  /** A job of this name, with new content. */
  job(name: string): J;
  runs: number;
  /** Whether the targets apply to this shape of work. */
  judged: boolean;
}

interface Runner<J extends Job> {
  lane: Lane;
  cluster: Cluster;
  driver: Driver<J>;
}

export async function race<J extends Job>(settings: Race<J>): Promise<Result> {
  const { contenders, runs, judged } = settings;
  const lanes = await heat(settings, contenders.filter(({ role }) => role !== "limited"), runs);
  // A rate limit, not the machine, sets these times, and they are long: once each is enough.
  for (const limited of contenders.filter(({ role }) => role === "limited")) {
    lanes.push(...await heat(settings, [limited], 1));
  }
  return raceResult(lanes, judged);
}

/** Each contender has its own control plane, so that none pays for watching another's writes. */
async function heat<J extends Job>(
  settings: Race<J>,
  contenders: Contender<J>[],
  runs: number,
): Promise<Lane[]> {
  await using stack = new AsyncDisposableStack();
  const lanes: Lane[] = [];
  const runners: Runner<J>[] = [];
  for (const contender of contenders) {
    const { name, role } = contender;
    const lane: Lane = { name, role, samples: { create: [], update: [], remove: [] } };
    lanes.push(lane);
    progress(`starting ${name}`);
    const cluster = stack.use(await Cluster.start(settings.cluster));
    await attempt(lane, cluster, async () => {
      const driver = await contender.start(cluster);
      await untilQuiet(500);
      lane.memory = { idle: residentBytes(driver.pid), after: 0, peak: 0 };
      runners.push({ lane, cluster, driver });
    });
  }
  for (let round = 0; round < runs; round++) {
    const jobs = [settings.job(`run-${round}`), settings.job(`run-${round}`)] as const;
    for (const runner of round % 2 ? runners.toReversed() : runners) {
      if (!runner.lane.failure) await attempt(runner.lane, runner.cluster, () => lap(runner, ...jobs));
    }
  }
  return lanes;
}

/** A peer that fails is reported and drops out; any other failure ends the scenario. */
async function attempt(lane: Lane, cluster: Cluster, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (lane.role !== "peer" && lane.role !== "limited") throw error;
    lane.failure = messageOf(error).split("\n")[0]!.slice(0, 160);
    progress(`${lane.name} failed: ${messageOf(error)}\n${cluster.logs()}`);
    await cluster[Symbol.asyncDispose]();
  }
}

async function lap<J extends Job>({ lane, cluster, driver }: Runner<J>, first: J, second: J): Promise<void> {
  await driver.prepare?.(first);
  let before = await cluster.serverUsage();
  for (const phase of PHASES) {
    const job = phase === "create" ? first : second;
    const cpuBefore = cpuMs(driver.pid);
    let cpuAfterAct = 0;
    const ms = await cluster.observer.time(
      job.objects,
      phase === "remove" ? "absent" : "present",
      async () => {
        await driver[phase](job);
        cpuAfterAct = cpuMs(driver.pid);
      },
    );
    await untilQuiet();
    // A bare client runs in this process, which goes on to check the result.
    const cpu = (driver.pid === process.pid ? cpuAfterAct : cpuMs(driver.pid)) - cpuBefore;
    const after = await cluster.serverUsage();
    lane.samples[phase].push({
      ms,
      cpu,
      serverCpu: after.cpuMs - before.cpuMs,
      writes: after.writes() - before.writes(),
      rejected: after.rejected - before.rejected,
    });
    before = after;
  }
  Object.assign(lane.memory!, { after: residentBytes(driver.pid), peak: peakResidentBytes(driver.pid) });
  progress(
    `${lane.name}: ${PHASES.map((phase) => `${phase} ${time(lane.samples[phase].at(-1)!.ms)}`).join(", ")}`,
  );
}
