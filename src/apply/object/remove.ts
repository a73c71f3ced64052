/** Deletes or releases one owned object. */
import { groupKindOf, type ObjectRef } from "../../api/object.ts";
import type { DeletionPolicy } from "../../api/owner.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type OwnedObject, toOwnedObject } from "../inventory/owned-object.ts";
import { isAppliedEntry, toManagedFieldsPatch } from "../managed-fields.ts";
import { CRD_GROUP_KIND } from "../order.ts";
import { formatReleaseMark, OWNER_LABEL, OWNERSHIP } from "../ownership.ts";
import { retryOnConflict } from "./write.ts";

/** Deleting one of these deletes what others stored. */
const DATA_KINDS = new Set([CRD_GROUP_KIND, "Namespace", "PersistentVolume", "PersistentVolumeClaim"]);

/** `HandOver` is `Orphan` that leaves our `managedFields` entry, so that the next owner removes the fields it omits. */
export type RemovalPolicy = DeletionPolicy | "HandOver";

export type RemovalResult = "Deleted" | "Released" | "Terminating" | "Gone";

/** Reports whether the object's kind or annotations forbid deleting it. */
export function isProtected(ref: ObjectRef, { notes }: OwnedObject): boolean {
  if (notes?.adoption === "Share" || notes?.mode === "Release") return true;
  return notes?.deletionPolicy === undefined
    ? DATA_KINDS.has(groupKindOf(ref))
    : notes.deletionPolicy !== "Delete";
}

/**
 * Deletes the object, or releases it if it is protected or `policy` says so. Each write is conditional on the version
 * that the decision was made on, so an annotation that was added a moment ago still protects the object.
 */
export function removeObject(
  client: KubeClient,
  ref: ObjectRef,
  known: OwnedObject,
  policy: RemovalPolicy,
): Promise<RemovalResult> {
  const mayDelete = (owned: OwnedObject): boolean => policy === "Delete" && !isProtected(ref, owned);
  return retryOnConflict(async (attempt) => {
    if (attempt === 1 && mayDelete(known)) return await deleteOwned(client, ref, known);
    const live = await client.get(ref, { metadataOnly: true });
    const owned = live && toOwnedObject(live);
    if (!live || owned?.ownerId !== known.ownerId) return "Gone";
    if (mayDelete(owned)) return await deleteOwned(client, ref, owned);
    // Not an empty apply, which would erase the data.
    const annotations = {
      ...Object.fromEntries(Object.values(OWNERSHIP).map((key) => [key, null])),
      [OWNERSHIP.released]: formatReleaseMark(owned.ownerId, ref, owned.notes?.adoption),
    };
    const otherEntries = (live.metadata.managedFields ?? []).filter((entry) => !isAppliedEntry(entry));
    const metadata = {
      resourceVersion: owned.version,
      labels: { [OWNER_LABEL]: null },
      annotations,
      managedFields: policy === "HandOver" ? undefined : toManagedFieldsPatch(otherEntries),
    };
    await client.patch(ref, { metadata }, { metadataOnly: true });
    return "Released";
  });
}

async function deleteOwned(
  client: KubeClient,
  ref: ObjectRef,
  { uid, version, notes }: OwnedObject,
): Promise<RemovalResult> {
  return !notes?.terminating && await client.delete(ref, { uid, resourceVersion: version })
    ? "Deleted"
    : "Terminating";
}
