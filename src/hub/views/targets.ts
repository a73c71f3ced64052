/** How one Placement stands on one cluster, in words. */
import { parseDuration } from "../../api/duration.ts";
import type { ClusterSummary, TargetState, TargetView } from "../../api/hub-api-views.ts";
import type { DeliveryId, Problem } from "../../api/wire.ts";
import { stageName, stagesOf, timingsOf } from "../rollout/decide.ts";
import { AHEAD, type Participant } from "../rollout/members.ts";
import { type Timing, verdictOf } from "../rollout/outcome.ts";
import { isAhead } from "../rollout/serials.ts";
import { isWithheld } from "../rollout/withholding.ts";
import {
  type ClusterRecord,
  hubOf,
  newestOf,
  type PlacementRecord,
  presenceOf,
  type State,
  type Target,
} from "../store/records.ts";

const DEFAULT_OFFLINE_AFTER = "24h";

type Standing = Problem & { state: TargetState };

export function connectionOf(state: State, cluster: ClusterRecord, now: number): ClusterSummary["state"] {
  if (cluster.enrolment?.revoked || cluster.declared?.revoked) return "Revoked";
  if (!cluster.enrolment) return "Pending";
  const { session, transport, lastSeen = 0 } = presenceOf(state, cluster.name);
  const recent = transport === "file" &&
    now < lastSeen + parseDuration(cluster.offlineAfter ?? DEFAULT_OFFLINE_AFTER);
  return session || recent ? "Online" : "Offline";
}

/** Whether a member is listed: one that has finished removing the Placement is not. */
export function isShown({ selected, due, progress }: Participant): boolean {
  return selected || due || progress?.step !== "ready";
}

/** Gives the views of one Placement's members at one time. */
export function targetViewer(
  state: State,
  placement: PlacementRecord,
  now: number,
): (member: Participant) => TargetView {
  const { number, policy } = newestOf(placement);
  const timings = timingsOf(policy, placement.rollout, now);
  return (member) => {
    const { assigned, report } = member.target ?? {};
    // A delivery that later revisions left as it was stands for the newest of them.
    const desiredRevision = assigned?.delivery && (member.due ? assigned.revision : number);
    const revisionOf = (id: DeliveryId | undefined): number | undefined =>
      !id || report?.otherHub
        ? undefined
        : (id.serial === assigned?.serial && desiredRevision) || id.revision;
    const { state: standing, reason, message } = standingOf(state, placement, member, timings[member.stage]!);
    return {
      cluster: member.cluster,
      placement: placement.name,
      stage: member.stage + 1,
      state: standing,
      reason,
      message,
      desiredRevision,
      deliveredRevision: revisionOf(report?.delivered),
      appliedRevision: revisionOf(report?.applied),
    };
  };
}

/** The view of a Bundle that a cluster holds, and that no Placement of this hub selects it for. */
export function strayView(
  state: State,
  cluster: string,
  placement: string,
  target: Target,
): TargetView | undefined {
  const { delivered, applied } = target.report ?? {};
  if (!delivered || !isAhead(state.placements.get(placement), target)) return undefined;
  const revisions = { deliveredRevision: delivered.revision, appliedRevision: applied?.revision };
  return { cluster, placement, stage: 1, state: "Ahead", ...AHEAD, ...revisions };
}

function standingOf(state: State, placement: PlacementRecord, member: Participant, timing: Timing): Standing {
  const { obstacle, target, progress, link } = member;
  const { rollout } = placement;
  if (obstacle === AHEAD) return { state: "Ahead", ...AHEAD };
  const current = link === "connected" ||
    (link === "file" && connectionOf(state, member.record, timing.now) === "Online");
  const { outcome } = verdictOf({ ...member, due: false }, timing);
  const failed = outcome === "failed" || (outcome === "vanished" && rollout.failure !== undefined);
  const counts = member.affected && !rollout.complete;
  if (failed && !(member.due && counts) && (current || counts)) {
    return { ...failureOf(member), state: "Failed" };
  }
  if (!current) return { state: "Stale", ...obstacle ?? staleness(member) };

  const restoring = hubOf(state).restore && (member.due || progress?.step === "assigned");
  if (restoring) return waiting("RestorePending", "An admin has yet to confirm the hub's restore");
  if (obstacle && (member.due || progress?.step === "assigned")) return { state: "Waiting", ...obstacle };
  const recalled = progress?.step === "assigned" && isWithheld(placement, member.record, target!);
  if (member.due || !progress || recalled) return waitingForTurn(placement, member);
  const { waiting: wait, health } = target?.report ?? {};
  if (progress.step === "held") return waiting("Window", wait!.message);
  if (!target?.assigned?.delivery) {
    return { state: "Removing", reason: "Removing", message: wait?.message ?? "" };
  }
  if (wait?.serial === target.assigned.serial) {
    return { state: "Progressing", reason: wait.reason, message: wait.message };
  }
  if (progress.step === "assigned") {
    return link === "file"
      ? waiting("AwaitingSync", "It goes out with the next `farspoke sync export`")
      : { state: "Progressing", reason: "Delivering", message: "The agent has yet to confirm the delivery" };
  }
  const { reason = "Reconciling", message = "The agent has yet to report on it" } = health ?? {};
  if (health?.state === "Suspended") return waiting(reason, message);
  return { state: progress.step === "ready" ? "Ready" : "Progressing", reason, message };
}

function waiting(reason: string, message: string): Standing {
  return { state: "Waiting", reason, message };
}

function waitingForTurn(placement: PlacementRecord, { stage }: Participant): Standing {
  const { rollout } = placement;
  const { number, policy } = newestOf(placement);
  const own = stagesOf(policy)[stage]!;
  const subject = `Revision ${number} waits for`;
  if (rollout.failure !== undefined) {
    return waiting("RolloutFailed", `Revision ${number} stopped: ${rollout.failure}`);
  }
  if (rollout.pausedBy !== undefined) {
    return waiting("RolloutPaused", `${subject} \`farspoke rollout resume\``);
  }
  if (stage > rollout.stage) {
    return waiting("StageNotReached", `${subject} the stages before ${stageName(own, stage)}`);
  }
  if (own.manual && rollout.promoted < stage) {
    return waiting("AwaitingPromotion", `${subject} \`farspoke rollout promote\``);
  }
  return waiting("Queued", `${subject} its turn in ${stageName(own, stage)}`);
}

function failureOf({ target, link, progress }: Participant): Problem {
  const { rejected, health, delivered, waiting } = target?.report ?? {};
  const serial = target?.assigned?.serial;
  if (rejected && rejected.serial === serial) return rejected;
  if (progress?.step === "stalled" && health) return health;
  if (link === "offline") {
    return {
      reason: "WentSilent",
      message: "The cluster fell silent during its update, and missed the deadline",
    };
  }
  const last = delivered?.serial === serial ? health : waiting;
  const why = last ? `: ${last.reason}: ${last.message}` : "";
  return { reason: "ProgressDeadlineExceeded", message: `Not Ready by the deadline${why}` };
}

function staleness({ target }: Participant): Problem {
  const { health } = target?.report ?? {};
  const last = health
    ? `; it was last ${health.state}${health.state === "Ready" ? "" : ` (${health.reason})`}`
    : "";
  return { reason: "NotReporting", message: `The cluster does not report now${last}` };
}
