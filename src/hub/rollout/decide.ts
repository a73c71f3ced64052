/** The rollout decision: a pure function of state and time. */
import { parseDuration } from "../../api/duration.ts";
import type { RolloutPhase } from "../../api/hub-api-views.ts";
import { DEFAULT_PROGRESS_DEADLINE, type RolloutPolicy, type RolloutStage } from "../../api/placement.ts";
import { byText } from "../../api/sorting.ts";
import { someOf } from "../../api/wording.ts";
import type { Rollout } from "../store/records.ts";
import { type Member, type Outcome, type Timing, verdictOf } from "./outcome.ts";

export interface Decision {
  rollout: Rollout;
  /** The clusters to assign the newest revision. */
  newest: string[];
  /** The clusters to assign the last complete revision. */
  stable: string[];
  /** The clusters to ask for a sign of life. */
  poll: string[];
  phase: RolloutPhase;
  message: string;
  failed: string[];
  soakUntil?: number;
  /** When to decide again if nothing changes. */
  wakeAt: number;
}

interface Tally extends Record<Outcome, Member[]> {
  stage: RolloutStage;
  size: number;
  affected: number;
  soakUntil?: number;
}

type Status = Pick<Decision, "phase" | "message">;

/** The policy's stages, and a last one for the clusters that they leave. */
export function stagesOf(policy: RolloutPolicy | undefined): RolloutStage[] {
  const stages = policy?.stages ?? [];
  return stages.length > 0 && !stages.at(-1)!.clusterSelector ? stages : [...stages, {}];
}

export function stageName(stage: RolloutStage, index: number): string {
  return stage.name ?? `stage ${index + 1}`;
}

/** The timing of each stage. */
export function timingsOf(policy: RolloutPolicy | undefined, rollout: Rollout, now: number): Timing[] {
  const deadlineMs = parseDuration(policy?.progressDeadline ?? DEFAULT_PROGRESS_DEADLINE);
  return stagesOf(policy).map(({ soak }) => ({
    now,
    deadlineMs,
    soakMs: soak === undefined || rollout.undo || rollout.complete ? 0 : parseDuration(soak),
  }));
}

export function decide(
  policy: RolloutPolicy | undefined,
  before: Rollout,
  members: Member[],
  now: number,
): Decision {
  const { tallies, wakeAt, poll } = tally(policy, before, members, now);
  const rollout = { ...before };
  if (rollout.resumeAfter) updateRecovery(rollout, tallies, members);
  const status = advance(policy, rollout, tallies);
  const newest = choose(policy, rollout, tallies, members);
  const chosen = new Set(newest);
  return {
    rollout,
    newest,
    stable: members.filter(({ behind, blocked, cluster }) => behind && !blocked && !chosen.has(cluster))
      .map(nameOf),
    poll,
    ...status,
    failed: failuresOf(tallies.slice(0, rollout.stage + 1)),
    soakUntil: tallies[rollout.stage]?.soakUntil,
    wakeAt: rollout.complete ? Infinity : wakeAt,
  };
}

function nameOf({ cluster }: Member): string {
  return cluster;
}

function tally(
  policy: RolloutPolicy | undefined,
  rollout: Rollout,
  members: Member[],
  now: number,
): { tallies: Tally[]; wakeAt: number; poll: string[] } {
  const timings = timingsOf(policy, rollout, now);
  const excused = new Set(rollout.excused);
  const tallies = stagesOf(policy).map((stage): Tally => ({
    stage,
    size: 0,
    affected: 0,
    ...{ due: [], updating: [], soaking: [], succeeded: [], failed: [], vanished: [], absent: [] },
  }));
  let wakeAt = Infinity;
  const poll: string[] = [];
  for (const member of members) {
    const counts = tallies[member.stage]!;
    counts.size++;
    if (!member.affected) continue;
    counts.affected++;
    const { outcome, until, poll: silent } = verdictOf(member, timings[member.stage]!);
    if (silent) poll.push(member.cluster);
    const forgiven = (outcome === "failed" || outcome === "vanished") && excused.has(member.cluster);
    counts[forgiven ? "absent" : outcome].push(member);
    if (outcome === "soaking") counts.soakUntil = Math.max(counts.soakUntil ?? 0, until ?? now);
    wakeAt = Math.min(wakeAt, until ?? Infinity);
  }
  return { tallies, wakeAt, poll };
}

/** A count, or a percentage of `total`. */
function amountOf(amount: number | string, total: number, round: (value: number) => number): number {
  return typeof amount === "number" ? amount : round(parseInt(amount) * total / 100);
}

function pendingOf({ due, updating, soaking }: Tally): Member[] {
  return [...updating, ...due, ...soaking];
}

/** A cluster that vanished may have been offline already; such clusters fail once they outnumber the Ready. */
function failuresOf(tallies: Tally[]): string[] {
  return tallies.flatMap(({ failed, vanished, succeeded, soaking }) =>
    succeeded.length + soaking.length >= vanished.length ? failed : [...failed, ...vanished]
  ).map(nameOf);
}

function isGated({ stage, affected }: Tally, index: number, rollout: Rollout): boolean {
  return stage.manual === true && affected > 0 && rollout.promoted < index;
}

/** Reports whether each of `failedClusters` has only rejected its order or stalled in applying it. */
function isRecoverable(failedClusters: string[], tallies: Tally[]): boolean {
  const recoverableClusters = new Set(
    tallies.flatMap(({ failed }) => failed)
      .filter(({ progress }) => progress?.step === "stalled" && progress.cause !== "workload").map(nameOf),
  );
  return failedClusters.every((cluster) => recoverableClusters.has(cluster));
}

/**
 * Updates a stopped `rollout` that has `resumeAfter`. A further recoverable failure joins the list, and any
 * other failure makes the stop permanent. The failure clears once every listed member is Ready.
 */
function updateRecovery(rollout: Rollout, tallies: Tally[], members: Member[]): void {
  const failedClusters = failuresOf(tallies.slice(0, rollout.stage + 1));
  const awaitedClusters = new Set([...rollout.resumeAfter!, ...failedClusters]);
  if (!isRecoverable(failedClusters, tallies)) {
    delete rollout.resumeAfter;
  } else if (
    members.some(({ cluster, progress }) => awaitedClusters.has(cluster) && progress?.step !== "ready")
  ) {
    rollout.resumeAfter = [...awaitedClusters].sort();
  } else {
    delete rollout.resumeAfter;
    delete rollout.failure;
  }
}

/** Moves `rollout` past every stage that is done, and says where it stands. */
function advance(policy: RolloutPolicy | undefined, rollout: Rollout, tallies: Tally[]): Status {
  const fail = (failed: string[]): Status => {
    const message = `${someOf(failed)} failed`;
    if (policy) rollout.failure = message;
    if (policy && isRecoverable(failed, tallies)) rollout.resumeAfter = failed.toSorted();
    return { phase: "Failed", message };
  };
  if (rollout.failure !== undefined) return { phase: "Failed", message: rollout.failure };
  if (rollout.pausedBy !== undefined) return { phase: "Paused", message: `Paused by ${rollout.pausedBy}` };

  while (!rollout.complete) {
    const reached = tallies.slice(0, rollout.stage + 1);
    const failed = failuresOf(reached);
    const affected = reached.reduce((sum, counts) => sum + counts.affected, 0);
    if (policy && failed.length > amountOf(policy.maxFailed, affected, Math.floor)) return fail(failed);

    const counts = tallies[rollout.stage];
    if (!counts) {
      const pending = tallies.flatMap(({ updating, due }) => [...updating, ...due]);
      if (pending.length > 0 && !rollout.forced) return waitingFor(pending, tallies, "The rollout");
      if (!policy && failed.length > 0) return fail(failed);
      rollout.complete = true;
      break;
    }
    const name = stageName(counts.stage, rollout.stage);
    if (isGated(counts, rollout.stage, rollout)) {
      return { phase: "AwaitingPromotion", message: `${name} waits for \`farspoke rollout promote\`` };
    }
    const guardsOthers = tallies.slice(rollout.stage + 1).some((later) => later.affected > 0);
    if (counts.size === 0 && guardsOthers && !rollout.undo?.proven) {
      const message =
        `${name} has no clusters: label one, or skip it with \`farspoke rollout promote --force\``;
      return { phase: "Progressing", message };
    }
    if (!hasPassed(counts, rollout)) {
      const pending = pendingOf(counts);
      if (pending.length > 0) return waitingFor(pending, [counts], name);
      if (failuresOf([counts]).length > 0) return fail(failuresOf([counts]));
      const away = someOf([...counts.absent, ...counts.vanished].map(nameOf));
      return {
        phase: "Progressing",
        message: `${name} needs a success from ${away}, now offline or held back`,
      };
    }
    rollout.stage++;
  }
  return { phase: "Complete", message: "" };
}

function hasPassed(counts: Tally, rollout: Rollout): boolean {
  const { stage: { minSucceeded }, affected, succeeded, failed } = counts;
  const pending = pendingOf(counts).length;
  if (affected === 0 || (rollout.undo?.proven && pending + failed.length === 0)) return true;
  if (succeeded.length === 0) return false;
  if (minSucceeded === undefined) return pending === 0;
  const present = succeeded.length + failed.length + pending;
  return succeeded.length >= Math.min(affected, amountOf(minSucceeded, present, Math.ceil));
}

function waitingFor(pending: Member[], tallies: Tally[], subject: string): Status {
  const names = someOf(pending.map(nameOf));
  return tallies.every(({ due, updating }) => due.length + updating.length === 0)
    ? { phase: "Soaking", message: `${subject} is soaking on ${names}` }
    : { phase: "Progressing", message: `${subject} waits for ${names}` };
}

/** The clusters that get the newest revision now. */
function choose(
  policy: RolloutPolicy | undefined,
  rollout: Rollout,
  tallies: Tally[],
  members: Member[],
): string[] {
  const due = members.filter(({ due, blocked }) => due && !blocked);
  if (rollout.complete) return due.map(nameOf);
  if (rollout.pausedBy !== undefined || rollout.failure !== undefined) return [];
  if (!policy) return due.map(nameOf);
  const room = tallies.map((counts, index) => {
    if (index > rollout.stage || (index === rollout.stage && isGated(counts, index, rollout))) return -1;
    const most = amountOf(counts.stage.maxConcurrent ?? Infinity, counts.affected, Math.floor);
    return Math.max(0, Math.max(1, most) - counts.updating.length);
  });
  const candidates = due.filter(({ affected, link, stage }) =>
    affected && link !== "offline" && room[stage]! >= 0
  );
  // By name, so that the choice does not depend on the order in which the state was read.
  candidates.sort(byText(({ cluster }) => cluster));
  return candidates.filter(({ link, stage }) => link === "file" || room[stage]!-- > 0).map(nameOf);
}
