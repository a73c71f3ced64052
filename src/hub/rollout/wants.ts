/** What a revision wants on one cluster, and the assignment that gets it there. Pure. */
import { highestSerial } from "../../api/wire.ts";
import { sha256 } from "../../link/digest.ts";
import { matchesAnySelector } from "../../manifest/selector.ts";
import {
  type Assignment,
  type BlobId,
  type ClusterRecord,
  type Delivery,
  isDeletion,
  type Revision,
  type Settings,
  settingsOf,
  type Target,
} from "../store/records.ts";
import { baseOf, serialAt, wasRemoved } from "./serials.ts";

export interface Want {
  delivery: Delivery;
  /** A secret that the revision names and nobody has set, for the fleet or for this cluster. */
  missing?: string;
}

export function selects({ selectors }: Pick<Revision, "selectors">, { labels }: Settings): boolean {
  return selectors === "all" || matchesAnySelector(selectors, labels);
}

/**
 * Nothing, if the revision does not select the cluster. A cluster that has the Placement is seen as it was when
 * the revision was made, which is how its later changes wait for a later revision's stages.
 */
export function wantOf(
  revision: Revision,
  cluster: ClusterRecord,
  target: Target | undefined,
): Want | undefined {
  const assigned = target?.assigned;
  const current = settingsOf(cluster);
  const settings = assigned?.delivery
    ? settingsOf(cluster, Math.max(revision.asOf, assigned.joined))
    : current;
  if (!selects(revision, settings) && (settings === current || !selects(revision, current))) return undefined;

  let secrets: Record<string, BlobId> | undefined;
  let missing: string | undefined;
  for (const name in revision.secrets) {
    const value = Object.hasOwn(settings.secrets, name)
      ? settings.secrets[name]!.value
      : revision.secrets[name];
    if (value) (secrets ??= {})[name] = value;
    else missing ??= name;
  }
  const parts = [revision.content, revision.readsCluster ? settings.digest : ""];
  if (secrets || missing) {
    parts.push(
      sha256(JSON.stringify([secrets, missing])).slice(0, 22),
    );
  }
  const delivery = { digest: parts.join("."), content: revision.content, settings: settings.since, secrets };
  return { delivery, missing };
}

/** Whether the revision has something to give the cluster. It never has for one that holds something later. */
export function lacks(revision: Revision, want: Want | undefined, target: Target | undefined): boolean {
  const { assigned, report } = target ?? {};
  const held = highestSerial(report);
  if (revision.number < (assigned?.revision ?? 0) || revision.serial < baseOf(held)) return false;
  const holds = report?.otherHub === undefined ? report?.delivered : undefined;
  if (!want) {
    if (assigned?.delivery) return true;
    if (!holds || held <= (assigned?.serial ?? -1)) return false;
    // It holds a delivery that the hub lost track of. Only an operator's later removal may take that away.
    return isDeletion(revision) || (assigned !== undefined && serialAt(assigned.at) > held);
  }
  if (assigned?.delivery?.digest !== want.delivery.digest || held > assigned.serial || wasRemoved(target!)) {
    return true;
  }
  return holds?.serial === assigned.serial && holds.digest !== want.delivery.digest;
}

export function assignmentOf(
  revision: Revision,
  cluster: ClusterRecord,
  target: Target | undefined,
  now: number,
): Assignment {
  const { assigned, report } = target ?? {};
  const delivery = wantOf(revision, cluster, target)?.delivery;
  const held = highestSerial(report);
  const last = assigned?.serial ?? -1;
  const hasIt = held > last && report?.delivered?.serial === held &&
    report.delivered.digest === delivery?.digest;
  return {
    serial: !delivery || hasIt ? Math.max(held, last) : Math.max(revision.serial, held + 1, last + 1),
    revision: revision.number,
    delivery,
    orphan: delivery ? undefined : revision.orphan,
    joined: assigned?.delivery ? assigned.joined : settingsOf(cluster).since,
    firstRevision: assigned?.delivery ? assigned.firstRevision ?? assigned.revision : revision.number,
    at: now,
  };
}
