/** Turns the stored state into what the rollout decision takes. Pure. */
import { highestSerial, type Problem } from "../../api/wire.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import {
  type ClusterRecord,
  newestOf,
  type PlacementRecord,
  type Presence,
  presenceOf,
  type Revision,
  settingsOf,
  type State,
  type Target,
} from "../store/records.ts";
import type { Member, Progress } from "./outcome.ts";
import { isAhead } from "./serials.ts";
import { lacks, type Want, wantOf } from "./wants.ts";

/** The reasons of a stall that show that the revision itself is faulty. */
const WORKLOAD_FAILURE_REASONS: readonly string[] = ["Unhealthy", "HookFailed"];

export interface Participant extends Member {
  record: ClusterRecord;
  target?: Target;
  /** The newest revision selects it. */
  selected: boolean;
  /** Why it is `blocked`. */
  obstacle?: Problem;
}

export function stableOf({ revisions, stable }: PlacementRecord): Revision | undefined {
  return revisions.find(({ number }) => number === stable);
}

/** Those of `clusters` that the Placement selects, or has yet to finish leaving. */
export function membersOf(
  state: State,
  placement: PlacementRecord,
  clusters: ClusterRecord[] = state.clusters.values(),
): Participant[] {
  const newest = newestOf(placement);
  const stable = stableOf(placement);
  const stages = newest.policy?.stages ?? [];
  const members: Participant[] = [];
  for (const record of clusters) {
    const target = state.targets.get(placement.name, record.name);
    const want = wantOf(newest, record, target);
    if (!want && !target) continue;
    const presence = presenceOf(state, record.name);
    // Without a policy nothing is guarded, so nobody waits for a cluster that fell silent before confirming.
    const progress = progressOf(target, newest.policy ? presence.lastSeen : undefined);
    const due = lacks(newest, want, target);
    const changed = (target?.assigned?.revision ?? 0) > (stable?.number ?? 0);
    if (!want && !due && !changed && (progress?.step ?? "ready") === "ready") continue;

    const stableWant = stable === newest ? want : stable && wantOf(stable, record, target);
    const usable = stableWant ? want !== undefined && !stableWant.missing : true;
    const behind = stable !== undefined && usable && lacks(stable, stableWant, target);
    const differs = want?.delivery.digest !== stableWant?.delivery.digest;
    const { labels } = settingsOf(record);
    const stage = stages.findIndex(({ clusterSelector: only }) => !only || matchesSelector(only, labels));
    const obstacle = obstacleOf(placement, record, target, want);
    members.push({
      cluster: record.name,
      record,
      target,
      selected: want !== undefined,
      stage: stage < 0 ? stages.length : stage,
      affected: changed || differs || (due && !behind),
      due,
      behind,
      blocked: obstacle !== undefined,
      obstacle,
      link: linkOf(presence),
      lastSeen: presence.lastSeen ?? 0,
      heardAt: presence.heardAt ?? 0,
      graceUntil: presence.graceUntil ?? 0,
      progress,
    });
  }
  return members;
}

function linkOf({ session, transport }: Presence): Member["link"] {
  return session?.synced ? "connected" : transport === "file" ? "file" : "offline";
}

/** What keeps every delivery from a cluster. */
export function clusterObstacle({ enrolment, suspend }: ClusterRecord): Problem | undefined {
  if (!enrolment) return { reason: "NotEnrolled", message: "No agent has enrolled as this cluster" };
  if (enrolment.revoked) return { reason: "Revoked", message: "The cluster's key is revoked" };
  return suspend ? { reason: "Suspended", message: "The Cluster has suspend: true" } : undefined;
}

export const AHEAD: Problem = {
  reason: "Ahead",
  message:
    "The cluster holds a delivery or removal that this hub has no record of. It is kept until the next apply",
};

function obstacleOf(
  placement: PlacementRecord,
  cluster: ClusterRecord,
  target: Target | undefined,
  want: Want | undefined,
): Problem | undefined {
  if (isAhead(placement, target)) return AHEAD;
  const obstacle = clusterObstacle(cluster);
  if (obstacle || !want?.missing) return obstacle;
  const command = `farspoke secret set ${want.missing} --cluster ${cluster.name}`;
  return { reason: "SecretMissing", message: `The secret "${want.missing}" is not set: run \`${command}\`` };
}

/** Whether a target is of a Placement that is gone, and says nothing that a later one of its name must know. */
export function isSpent(placement: PlacementRecord | undefined, target: Target): boolean {
  const { report } = target;
  return placement?.gone === true && !report?.delivered && !report?.waiting &&
    highestSerial(report) < newestOf(placement).serial && (progressOf(target)?.step ?? "ready") === "ready";
}

export function progressOf(target: Target | undefined, lastSeen: number = 0): Progress | undefined {
  if (!target?.assigned) return undefined;
  const { assigned: { serial, delivery, at }, report, changedAt = 0 } = target;
  const since = Math.max(changedAt, at);
  // A tombstone shares its serial with the delivery that it removes, and has no revision.
  const concerns = (part: { serial: number; revision?: number }): boolean =>
    part.serial === serial && (part.revision === undefined) === (delivery === undefined);
  const { delivered, otherHub, health, rejected, waiting, removed = -1, damaged } = report ?? {};

  if (!delivery && removed >= serial) return { step: "ready", since };
  if (delivery && delivered?.serial === serial && otherHub === undefined) {
    if (health?.state === "Stalled") {
      const cause = WORKLOAD_FAILURE_REASONS.includes(health.reason) ? "workload" : "apply";
      return { step: "stalled", since, cause, trial: target.trial };
    }
    const ready = !damaged && (health?.state === "Ready" || health?.state === "Suspended");
    return ready ? { step: "ready", since } : { step: "taken", since, trial: target.trial };
  }
  if (rejected && concerns(rejected)) return { step: "stalled", since, cause: "rejection" };
  if (waiting && concerns(waiting)) {
    if (waiting.reason === "Window") return { step: "held", until: waiting.until ?? Infinity };
    if (waiting.reason === "WriteFailed") return { step: "taken", since };
  }
  return { step: "assigned", since: at, offered: lastSeen >= at };
}
