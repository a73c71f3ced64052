/** An agent may delete an object only if, at some moment of the round until then, it was not wanted. */
import type { AuditedWrite } from "../audit-trail.ts";
import { clock, type Violation } from "../history.ts";
import { lagging, wantedObjects, wantedResources, type World } from "../model.ts";
import type { Snapshot } from "./convergence.ts";

export interface RoundRecord {
  worlds: { since: number; world: World }[];
  writes: AuditedWrite[];
  before: Snapshot;
  after: Snapshot;
  deletedByOthers: ReadonlySet<string>;
}

export function wantedDeletions(
  { worlds, writes, before, after, deletedByOthers }: RoundRecord,
): Violation[] {
  // Deliveries take time, and until one arrives the cluster rightly follows the one before.
  const moments = worlds.flatMap(({ since, world }, index) =>
    worlds.slice(0, index + 1).map((earlier) => {
      const known = lagging(world, earlier.world);
      return { since, wanted: new Set([...wantedObjects(known).keys(), ...wantedResources(known).keys()]) };
    })
  );
  const wantedThroughout = (id: string, until: number): boolean =>
    moments.every(({ since, wanted }) => since > until || wanted.has(id));

  const evidence = new Map<string, string>();
  // A server that is killed may commit a delete and never log it. The UID still tells.
  for (const [id, { metadata }] of before) {
    if (after.get(id)?.metadata.uid === metadata.uid || deletedByOthers.has(id)) continue;
    if (wantedThroughout(id, Infinity)) evidence.set(id, `${id} no longer has the UID ${metadata.uid}`);
  }
  for (const { at, user, verb, id, code } of writes) {
    if (verb === "delete" && code < 300 && wantedThroughout(id, at)) {
      evidence.set(id, `${user} deleted ${id} at ${clock(at)}`);
    }
  }
  return [...evidence.values()].map((evidence) => ({ invariant: "no wanted object is deleted", evidence }));
}
