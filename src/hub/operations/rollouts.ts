/** `rollout pause`, `resume`, `promote` and `undo`. Each gives the detail for the audit record. */
import { Refusal } from "../refusal.ts";
import { decide, type Decision, stageName, stagesOf } from "../rollout/decide.ts";
import { membersOf } from "../rollout/members.ts";
import { addUndo } from "../rollout/revisions.ts";
import { isDeletion, newestOf, type PlacementRecord, type Revision, type Rollout } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";

function update({ state }: Transaction, placement: PlacementRecord, change: Partial<Rollout>): void {
  state.placements.set(placement.name, { ...placement, rollout: { ...placement.rollout, ...change } });
}

function decisionOf({ state, now }: Transaction, placement: PlacementRecord): Decision {
  return decide(newestOf(placement).policy, placement.rollout, membersOf(state, placement), now);
}

/** In any stage, since a stopped rollout may have gone back to its first. */
export function failedClusters(transaction: Transaction, placement: PlacementRecord): string[] {
  const stage = stagesOf(newestOf(placement).policy).length;
  return decisionOf(transaction, { ...placement, rollout: { ...placement.rollout, stage } }).failed;
}

export function pause(transaction: Transaction, placement: PlacementRecord, actor: string): string {
  update(transaction, placement, { pausedBy: actor });
  return `At revision ${newestOf(placement).number}`;
}

export function resume(transaction: Transaction, placement: PlacementRecord): string {
  const failed = placement.rollout.failure === undefined ? [] : failedClusters(transaction, placement);
  const excused = [...placement.rollout.excused, ...failed];
  const newest = newestOf(placement);
  const revisions = placement.revisions.with(
    -1,
    newest.outcome === "Failed" ? { ...newest, outcome: undefined } : newest,
  );
  update(transaction, { ...placement, revisions }, {
    pausedBy: undefined,
    failure: undefined,
    resumeAfter: undefined,
    excused,
  });
  return `At revision ${newest.number}, excusing ${failed.length} failed clusters`;
}

export function promote(transaction: Transaction, placement: PlacementRecord, force: boolean): string {
  const { phase, message, rollout: { stage } } = decisionOf(transaction, placement);
  const current = stagesOf(newestOf(placement).policy)[stage];
  if (current && phase === "AwaitingPromotion") {
    update(transaction, placement, { stage, promoted: stage });
    return `Started ${stageName(current, stage)}`;
  }
  const running = phase === "Progressing" || phase === "Soaking";
  if (running && force && !current) {
    update(transaction, placement, { stage, forced: true });
    return "Ended the wait for the last clusters by force";
  }
  if (running && force && current) {
    update(transaction, placement, { stage: stage + 1, promoted: stage });
    return `Ended ${stageName(current, stage)} by force`;
  }
  const advice = running
    ? " Wait for it, or end the stage with --force."
    : phase === "Paused" || phase === "Failed"
    ? " Run `farspoke rollout resume` or `undo`."
    : "";
  throw new Refusal(
    409,
    "NotAwaitingPromotion",
    `Placement "${placement.name}" does not wait for a promotion: it is ${phase}${
      message && ` (${message})`
    }.${advice}`,
  );
}

export function undo(
  transaction: Transaction,
  placement: PlacementRecord,
  toRevision: number | undefined,
  actor: string,
): string {
  const candidates = placement.revisions.filter((revision) => !isDeletion(revision));
  const to = toRevision === undefined
    ? previousOf(candidates, newestOf(placement))
    : candidates.find(({ number }) => number === toRevision);
  if (!to) {
    const kept = candidates.map(({ number }) => number).join(", ");
    const wanted = toRevision === undefined ? "earlier revision" : `revision ${toRevision}`;
    throw new Refusal(
      409,
      "NoSuchRevision",
      `Placement "${placement.name}" has no ${wanted}. It keeps ${kept}.`,
    );
  }
  addUndo(transaction, placement, to, actor);
  return `To revision ${to.number}`;
}

/** With stages, a revision that never completed never reached the fleet, so it is skipped. So is any that failed. */
function previousOf(candidates: Revision[], newest: Revision): Revision | undefined {
  const earlier = candidates.filter((revision) => revision !== newest);
  return (newest.policy && earlier.findLast(({ outcome }) => outcome === "Complete")) ??
    earlier.findLast(({ outcome }) => outcome !== "Failed") ?? earlier.at(-1);
}
