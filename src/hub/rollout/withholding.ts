/**
 * An assignment can wait long for its cluster: for a link, a sync file or a window. These say what it still
 * counts for, now that its rollout may have stopped or moved on. Pure.
 */
import {
  type ClusterRecord,
  newestOf,
  type PlacementRecord,
  type Revision,
  type Target,
} from "../store/records.ts";
import { progressOf, stableOf } from "./members.ts";
import { wantOf } from "./wants.ts";

/** Of the delivery that the revision wants on the cluster; nothing for none. */
function digestOf(revision: Revision, cluster: ClusterRecord, target: Target): string | undefined {
  return wantOf(revision, cluster, target)?.delivery.digest;
}

function revisionOf({ revisions }: PlacementRecord, { assigned }: Target): Revision | undefined {
  return revisions.find(({ number }) => number === assigned?.revision);
}

/** Whether the assignment has yet to take effect. */
export function isPending(target: Target | undefined): boolean {
  const step = progressOf(target)?.step;
  return step === "assigned" || step === "held";
}

/** Whether it is pending, and must not take effect for now. */
export function isWithheld(placement: PlacementRecord, cluster: ClusterRecord, target: Target): boolean {
  if (!isPending(target)) return false;
  if (cluster.suspend) return true;
  const { rollout } = placement;
  const stable = stableOf(placement);
  const digest = target.assigned!.delivery?.digest;
  const proven = stable && digestOf(stable, cluster, target);
  if (digest === proven) return false;
  const unproven = target.assigned!.revision > (stable?.number ?? 0);
  // A cluster that rejected its order must get it again, or the rollout could not resume.
  const isStopped = rollout.failure !== undefined && !rollout.resumeAfter?.includes(cluster.name);
  if (unproven && (isStopped || rollout.pausedBy !== undefined)) return true;
  const wanted = digestOf(newestOf(placement), cluster, target);
  if (digest === wanted) return false;
  // A sound revision keeps its turn, or frequent changes would never reach a cluster with a window.
  const reverted = rollout.undo !== undefined || wanted === proven;
  return !unproven || reverted || revisionOf(placement, target)?.outcome === "Failed";
}

/** The newest policy decides, unless the assignment is of something else. */
export function ignoresWindow(placement: PlacementRecord, cluster: ClusterRecord, target: Target): boolean {
  const newest = newestOf(placement);
  const current = digestOf(newest, cluster, target) === target.assigned?.delivery?.digest;
  return (current ? newest : revisionOf(placement, target))?.policy?.ignoreWindows ?? false;
}

/** Whether a revision that never completed gave the assignment, where the last that did has a delivery too. */
export function hasFallback(placement: PlacementRecord, cluster: ClusterRecord, target: Target): boolean {
  const stable = stableOf(placement);
  return stable !== undefined && (target.assigned?.revision ?? 0) > stable.number &&
    [stable, newestOf(placement)].every((revision) => wantOf(revision, cluster, undefined));
}
