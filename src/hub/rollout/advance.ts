import { isDeepStrictEqual } from "node:util";
import {
  type ClusterRecord,
  hubOf,
  isDeletion,
  newestOf,
  type PlacementRecord,
  presenceOf,
  type Revision,
  updatePresence,
} from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import { decide } from "./decide.ts";
import { isSpent, membersOf, stableOf } from "./members.ts";
import { addUndo } from "./revisions.ts";
import { assignmentOf } from "./wants.ts";

/**
 * Carries out the rollout decision for one Placement, and gives the time at which to decide again.
 * Once a rollout is complete each cluster stands alone, so only those in `changed` are looked at.
 */
export function advance(transaction: Transaction, name: string, changed?: ClusterRecord[]): number {
  const { state, now } = transaction;
  const placement = state.placements.get(name);
  if (!placement || hubOf(state).restore) return Infinity;
  const newest = newestOf(placement);
  const stable = stableOf(placement);
  const leaving = isDeletion(newest) && !placement.gone;
  const members = membersOf(state, placement, placement.rollout.complete && !leaving ? changed : undefined);
  const decision = decide(newest.policy, placement.rollout, members, now);

  const assign = (revision: Revision, cluster: string): void => {
    const target = state.targets.get(name, cluster);
    const assigned = assignmentOf(revision, state.clusters.get(cluster)!, target, now);
    state.targets.set(name, { ...target, assigned }, cluster);
  };
  for (const cluster of decision.newest) assign(newest, cluster);
  for (const cluster of decision.stable) assign(stable!, cluster);
  for (const cluster of decision.poll) {
    const session = presenceOf(state, cluster).session!;
    if (!session.polled) updatePresence(state, cluster, { session: { ...session, polled: true } });
  }

  const gone = leaving &&
    members.every(({ due, progress, record }) =>
      record.enrolment?.revoked || (!due && progress?.step === "ready")
    );
  const rollout = gone ? { stage: 0, promoted: -1, excused: [], complete: true } : decision.rollout;
  if (gone || !isDeepStrictEqual(rollout, placement.rollout)) {
    const outcome = rollout.complete ? "Complete" : rollout.failure === undefined ? undefined : "Failed";
    const next: PlacementRecord = {
      ...placement,
      // The content of one that is gone is swept away, so no undo may return to it.
      revisions: [...gone ? [] : placement.revisions.slice(0, -1), { ...newest, outcome }],
      forgotten: gone ? newest.serial : placement.forgotten,
      rollout,
      stable: rollout.complete ? newest.number : placement.stable,
      gone,
    };
    state.placements.set(name, next);
    for (const [cluster] of gone ? state.clusters.entries() : []) {
      const target = state.targets.get(name, cluster);
      if (target && isSpent(next, target)) state.targets.set(name, null, cluster);
    }
    const { failure: previousFailure } = placement.rollout;
    if (previousFailure !== undefined && rollout.failure !== previousFailure && !gone) {
      const detail = `Revision ${newest.number}: the clusters that had failed are Ready`;
      transaction.audit("hub", "resume rollout", `Placement/${name}`, detail);
    }
    if (rollout.failure !== undefined && rollout.failure !== previousFailure) {
      transaction.audit(
        "hub",
        "stop rollout",
        `Placement/${name}`,
        `Revision ${newest.number}: ${rollout.failure}`,
      );
      if (newest.policy?.onFailure === "Rollback" && stable && !isDeletion(stable) && !rollout.undo) {
        transaction.audit("hub", "undo", `Placement/${name}`, `To revision ${stable.number}`);
        addUndo(transaction, next, stable, "hub");
        return advance(transaction, name);
      }
    }
  }
  // The assignments start deadlines and use up room, so what follows from them is decided next.
  return decision.newest.length + decision.stable.length > 0 ? now : decision.wakeAt;
}
