/** The handover decision for one order on one cluster. Pure. */
import { type Handover, MAX_OBJECT_PATTERN_COUNT } from "../../api/handover.ts";
import { MAX_PLACEMENTS } from "../../api/wire.ts";
import { MAX_PATTERN_LIST_LENGTH, normalizePatterns } from "../../link/pattern-limits.ts";
import { type ObjectSet, UNKNOWN_OBJECTS } from "./object-set.ts";

/** One Placement's objects on one cluster. */
export interface PlacementObjects {
  name: string;
  /** What it may hold, oldest first. `isReported`: the agent reports that content as applied or delivered. */
  history: { objects: ObjectSet; isReported: boolean }[];
  applied: ObjectSet;
  /** Empty for a tombstone. */
  assigned: ObjectSet;
  /** Empty if its newest revision does not select the cluster. */
  newest: ObjectSet;
}

/** One list of a `Handover`. `isRequired`: an agent that ignored it would delete an object, or fail to take one. */
export interface ListDecision<T> {
  entries: T[] | undefined;
  isRequired: boolean;
}

type TakeEntry = NonNullable<Handover["take"]>[number];

/** Reports whether `own` may hold an object that its assigned order does not declare. */
export function hasDroppedObjects({ history, assigned }: PlacementObjects): boolean {
  return history.some(({ objects }) => !objects.subtractSet(assigned).isEmpty);
}

/** Lists the objects that `own` drops and one of `others` declares, by the other Placement's patterns. */
export function decideRelease(
  own: PlacementObjects,
  others: readonly PlacementObjects[],
): ListDecision<string> {
  const patterns: string[] = [];
  let isRequired = false;
  for (const { objects, isReported } of own.history) {
    const droppedObjects = objects.subtractSet(own.assigned);
    for (const other of droppedObjects.isEmpty ? [] : others) {
      const overlaps = [other.newest, other.assigned].flatMap((set) => droppedObjects.listOverlaps(set));
      for (const [dropped, declared] of overlaps) {
        // Unknown content matches everything, but cannot hold what this order keeps or the other has applied.
        const isUnknown = objects === UNKNOWN_OBJECTS;
        if (isUnknown && own.assigned.hasPattern(declared)) continue;
        patterns.push(declared.pattern);
        isRequired ||= isReported && !dropped.isRetainedWithoutHandover &&
          !(isUnknown && other.applied.hasPattern(declared));
      }
    }
  }
  return { entries: normalizePatterns(patterns), isRequired };
}

/** Lists the objects that `own` drops, and whose last appearance in its history had the policy Orphan. */
export function decideOrphan({ history, assigned }: PlacementObjects): ListDecision<string> {
  const orphans = history.flatMap(({ objects }, index) =>
    objects.orphans.filter((orphan) =>
      !assigned.hasPattern(orphan) &&
      !history.slice(index + 1).some((later) => later.objects.hasPattern(orphan))
    )
  );
  const isRequired = history.some(({ objects, isReported }) =>
    isReported &&
    orphans.some((orphan) => objects.findMatches(orphan).some((held) => !held.isRetainedWithoutHandover))
  );
  return { entries: normalizePatterns(orphans.map(({ pattern }) => pattern)), isRequired };
}

/**
 * Lists, for each of `others`, the objects that it drops and `own` declares. An object that the other Placement
 * can still declare is never listed. Past the limits the rest is omitted: those objects move once released.
 */
export function decideTake(
  own: PlacementObjects,
  others: readonly PlacementObjects[],
): ListDecision<TakeEntry> {
  const entries: TakeEntry[] = [];
  let isRequired = false;
  let totalLength = 0;
  for (const other of others) {
    const patterns = new Set<string>();
    for (const { objects, isReported } of other.history) {
      for (const [dropped, declared] of objects.subtractSet(other.newest).listOverlaps(own.assigned)) {
        const taken = dropped.pattern.includes("*") ? declared : dropped;
        if (other.newest.findMatches(taken).length > 0) continue;
        patterns.add(taken.pattern);
        isRequired ||= isReported && objects !== UNKNOWN_OBJECTS && !own.applied.hasPattern(declared);
      }
    }
    const objects = [...patterns].sort().slice(0, MAX_OBJECT_PATTERN_COUNT)
      .filter((pattern) => (totalLength += pattern.length) <= MAX_PATTERN_LIST_LENGTH);
    if (objects.length > 0) entries.push({ bundle: other.name, objects });
  }
  return { entries: entries.length > 0 ? entries : undefined, isRequired };
}

/**
 * Lists the Placements whose objects must be gone before those of `name` are deleted.
 * @param dependencies The `dependsOn` names of each Placement that is leaving the cluster, `name` included.
 * @returns The direct dependents of `name`, without those in a cycle with it, which would wait forever.
 */
export function decideDeleteAfter(
  name: string,
  dependencies: ReadonlyMap<string, readonly string[]>,
): string[] | undefined {
  const reachableNames = new Set([name]);
  for (const reachableName of reachableNames) {
    for (const dependency of dependencies.get(reachableName) ?? []) reachableNames.add(dependency);
  }
  const dependents = [...dependencies]
    .filter(([dependent, names]) => names.includes(name) && !reachableNames.has(dependent))
    .map(([dependent]) => dependent);
  return dependents.length > 0 ? dependents.sort().slice(0, MAX_PLACEMENTS) : undefined;
}
