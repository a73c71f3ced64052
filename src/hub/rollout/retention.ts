/** Decides which revisions leave a Placement's history. Pure. */
import { isDeletion, type Revision, type Target } from "../store/records.ts";

/** The newest revisions, which are always kept. */
export const KEPT_REVISIONS = 20;
/** The maximum number of older revisions that are kept for clusters that lag behind. */
export const MAX_LAGGING_REVISION_COUNT = 100;

/** Returns the number of the oldest revision whose objects the cluster may hold, or Infinity for none. */
export function getOldestHeldRevision(target: Target | undefined): number {
  const { assigned, report } = target ?? {};
  if (!assigned || (!assigned.delivery && (report?.removed ?? -1) >= assigned.serial)) return Infinity;
  const { applied, delivered } = report?.otherHub === undefined ? report ?? {} : {};
  return applied?.revision ??
    Math.min(delivered?.revision ?? Infinity, assigned.firstRevision ?? assigned.revision);
}

function getOrphansKey(revision: Revision): string {
  return revision.summary?.orphansDigest ?? revision.content;
}

/**
 * Returns the revisions to evict from `revisions`. Besides the newest `KEPT_REVISIONS` and the stable one, it
 * keeps what handover needs for `targets`: each revision that a cluster holds or is assigned, then the revisions
 * on both sides of a change to the orphaned set that a cluster has not passed. Newer ones have priority.
 */
export function selectEvictedRevisions(
  revisions: readonly Revision[],
  stableNumber: number | undefined,
  targets: readonly Target[],
): Revision[] {
  const candidates = revisions.slice(0, -KEPT_REVISIONS).filter(({ number }) => number !== stableNumber);
  if (candidates.length === 0) return [];
  const heldNumbers = new Set<number | undefined>();
  let oldestHeldNumber = Infinity;
  for (const target of targets) {
    const { assigned, report } = target;
    if (assigned?.delivery) heldNumbers.add(assigned.revision);
    if (report?.otherHub === undefined) {
      heldNumbers.add(report?.applied?.revision).add(report?.delivered?.revision);
    }
    oldestHeldNumber = Math.min(oldestHeldNumber, getOldestHeldRevision(target));
  }
  const unpassed = revisions.filter((revision) =>
    revision.number >= oldestHeldNumber && !isDeletion(revision)
  );
  const boundaries = new Set(unpassed.filter((revision, index) =>
    [unpassed[index - 1], unpassed[index + 1]]
      .some((adjacent) => adjacent && getOrphansKey(adjacent) !== getOrphansKey(revision))
  ));
  const retained = new Set([
    ...candidates.filter((revision) => boundaries.has(revision) && !heldNumbers.has(revision.number)),
    ...candidates.filter(({ number }) => heldNumbers.has(number)),
  ].slice(-MAX_LAGGING_REVISION_COUNT));
  return candidates.filter((revision) => !retained.has(revision));
}
