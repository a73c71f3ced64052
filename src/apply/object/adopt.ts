/** Takes ownership of an object that exists and is not ours. */
import type { KubeObject, ManagedFieldsEntry } from "../../api/object.ts";
import { ANNOTATION } from "../../api/names.ts";
import { hasCode } from "../../kube/errors.ts";
import type { AdoptionPolicy, ApplyContext } from "../context.ts";
import { hashObjectId } from "../desired.ts";
import { ReconcileError } from "../failure.ts";
import {
  getAppliedFields,
  isAppliedEntry,
  isManifestEntry,
  mergeFieldSets,
  removeFields,
  subtractFieldSets,
  takeFields,
} from "../managed-fields.ts";
import { type Adoption, findProvenOwner, OWNER_LABEL, OWNERSHIP, parseReleaseMark } from "../ownership.ts";
import { validateAsNewObject } from "./recreate.ts";
import { listValidationCauses } from "./rejections.ts";
import { editManagedFields, type ObjectWrite, patchOwnership, sendApply } from "./write.ts";

/** An object that was adopted follows `adopt`, and under `Never` stays as it was. */
export function getEffectiveAdoption({ adopt }: AdoptionPolicy, current: Adoption): Adoption {
  return current && adopt !== "Never" ? adopt : current;
}

/**
 * Makes `live` ours without changing its content. An object that has an owner must have been handed over to us.
 * @returns Its metadata afterwards.
 * @throws ReconcileError if the owner's policy does not allow it.
 */
export async function adoptObject(
  write: ObjectWrite,
  live: KubeObject,
  context: ApplyContext,
): Promise<KubeObject> {
  const { ownerReferences = [], uid, resourceVersion, deletionTimestamp, annotations } = live.metadata;
  const predecessor = findPredecessor(write, live, context);
  if (!predecessor && context.adopt === "Never") {
    throw new ReconcileError("AlreadyExists", "it exists and is not ours: delete it, or set adopt");
  }
  if (deletionTimestamp) throw new ReconcileError("Terminating", "its predecessor is still being deleted");
  const [reference] = ownerReferences;
  if (reference && !context.forceConflicts) {
    throw new ReconcileError(
      "OwnedByOther",
      `${reference.kind}/${reference.name} owns it and would delete it: set forceConflicts to detach it`,
    );
  }
  const adoption = getEffectiveAdoption(context, predecessor ? predecessor.adoption : "Own");
  const mode = annotations?.[ANNOTATION.mode] ?? write.content.metadata.annotations?.[ANNOTATION.mode];
  const writesContent = mode !== "CreateOnly" && !write.content.hook;
  if (writesContent) await validateAdoption(write, uid!, predecessor !== undefined || context.forceConflicts);
  if (context.bundle && !write.client.dryRun) {
    const { adoptions, unconfirmedAdoptions } = context.ledger.value;
    const addHash = (hashes: string[] = []): string[] => [...new Set(hashes).add(hashObjectId(write.id))];
    await context.ledger.save({
      adoptions: addHash(adoptions),
      unconfirmedAdoptions: addHash(unconfirmedAdoptions),
    });
  }
  return await patchOwnership({ ...write, adoption }, {
    resourceVersion,
    // In the same write, so that no object is ever both ours and subject to another owner's garbage collection.
    ownerReferences: reference ? null : undefined,
    managedFields: writesContent && adoption !== "Share" ? takeManifestFields(write, live) : undefined,
  });
}

/** Returns the terms on which a Farspoke owner held the object, if we may succeed that owner without `adopt`. */
function findPredecessor(
  { ref, owner }: ObjectWrite,
  { metadata }: KubeObject,
  { bundle, ledger }: ApplyContext,
): { adoption: Adoption } | undefined {
  if (findProvenOwner(ref, metadata)) {
    return { adoption: metadata.annotations?.[OWNERSHIP.adopted] as Adoption };
  }
  if (!metadata.annotations?.[OWNERSHIP.released]) return undefined;
  const release = parseReleaseMark(ref, metadata, [
    owner.id,
    ...ledger.store.list().map(({ ownerId }) => ownerId),
  ]);
  return release?.ownerId === owner.id || bundle?.isPrivileged ? release : undefined;
}

/** Throws for a conflict or an invalid manifest, so that the object is not adopted in vain. */
async function validateAdoption(write: ObjectWrite, uid: string, force: boolean): Promise<void> {
  try {
    await sendApply({ ...write, client: write.client.with({ dryRun: true }) }, { uid }, { force });
  } catch (error) {
    // The update that follows has ways to resolve some validation errors.
    if (listValidationCauses(error).length > 0) return await validateAsNewObject(write);
    const conflicts = hasCode(error, 409) ? error.details.causes ?? [] : [];
    if (conflicts.length === 0) throw error;
    const fields = conflicts.map(({ field, message }) => `${field} (${message})`).join(", ");
    throw new ReconcileError("FieldConflict", `${fields}: set forceConflicts to take the fields`);
  }
}

/** Returns the entries with the fields of kubectl and Helm made ours; undefined if there are none. */
function takeManifestFields(
  { ref, owner }: ObjectWrite,
  { metadata: { managedFields = [] } }: KubeObject,
): ManagedFieldsEntry[] | undefined {
  const taken = managedFields.filter((entry) =>
    isManifestEntry(entry) || entry.manager === getSharingManager(owner.id)
  );
  if (taken.length === 0) return undefined;
  const others = managedFields.filter((entry) => !taken.includes(entry));
  const [applied] = takeFields(
    others,
    mergeFieldSets(taken.map(({ fieldsV1 = {} }) => fieldsV1)),
    ref.apiVersion,
  );
  return [applied!, ...others.filter((entry) => !isAppliedEntry(entry))];
}

/** Returns the field manager with which an owner applies a Namespace that another one owns. */
export function getSharingManager(ownerId: string): string {
  return `farspoke-${ownerId}`;
}

/** Every apply sets these, so it does not matter who else holds them. */
const OWNERSHIP_FIELDS = {
  "f:metadata": {
    "f:labels": { [`f:${OWNER_LABEL}`]: {} },
    "f:annotations": { [`f:${OWNERSHIP.ownedBy}`]: {}, [`f:${OWNERSHIP.adopted}`]: {} },
  },
};

/** After an apply: makes our fields ours alone, so that one that we later omit is removed. */
export async function takeSoleOwnership(write: ObjectWrite, response: KubeObject): Promise<KubeObject> {
  const removeCoOwners = ({ metadata }: KubeObject): ManagedFieldsEntry[] | undefined => {
    const entries = removeFields(
      metadata.managedFields,
      subtractFieldSets(getAppliedFields(metadata), OWNERSHIP_FIELDS),
      (entry) => !isAppliedEntry(entry),
    );
    return JSON.stringify(entries) === JSON.stringify(metadata.managedFields) ? undefined : entries;
  };
  if (write.client.dryRun || write.adoption === "Share" || !removeCoOwners(response)) return response;
  return await editManagedFields(write, response.metadata.uid!, removeCoOwners) ?? response;
}
