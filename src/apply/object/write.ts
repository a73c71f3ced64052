/** The requests that write one object. */
import { Buffer } from "node:buffer";
import { ANNOTATION } from "../../api/names.ts";
import type { KubeObject, Labels, ManagedFieldsEntry, ObjectMeta } from "../../api/object.ts";
import { toApplyJson } from "../../kube/apply-json.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { BodyPiece } from "../../kube/transport.ts";
import { parseExactly } from "../../manifest/exact-json.ts";
import { getDeletionPolicy } from "../../manifest/helm-annotations.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import { toManagedFieldsPatch } from "../managed-fields.ts";
import { type Adoption, computeMark, formatStamp, type Owner, OWNER_LABEL, OWNERSHIP } from "../ownership.ts";

/** One desired object, with what it takes to write it. */
export interface ObjectWrite extends ResolvedObject {
  client: KubeClient;
  owner: Owner;
  /** The content's digest, salted. */
  applied: string;
  adoption?: Adoption;
}

export type Precondition = Pick<ObjectMeta, "uid" | "resourceVersion">;

export function createWrite(object: ResolvedObject, { client, state, ledger }: ApplyContext): ObjectWrite {
  return { ...object, client, owner: state.owner, applied: ledger.saltDigest(object.content.digest) };
}

/** @param applied Unset for an object whose content we never wrote, which is then not a copy either. */
export function formatOwnershipAnnotations(
  { ref, owner, content, adoption }: ObjectWrite,
  applied?: string,
): Labels {
  const stamp = {
    owner: owner.description,
    mark: computeMark(owner.id, ref),
    applied,
    copyOf: applied && content.copyOf,
  };
  return { [OWNERSHIP.ownedBy]: formatStamp(stamp), ...(adoption && { [OWNERSHIP.adopted]: adoption }) };
}

function serializeObject(write: ObjectWrite, precondition: Precondition): BodyPiece[] {
  const { ref, content, owner, applied } = write;
  const metadata = {
    ...content.metadata,
    ...precondition,
    namespace: ref.namespace,
    labels: { ...content.metadata.labels, [OWNER_LABEL]: owner.id },
    annotations: { ...content.metadata.annotations, ...formatOwnershipAnnotations(write, applied) },
  };
  return [`{"metadata":${toApplyJson(metadata)}`, content.bodyJson];
}

/** Returns the complete object that `sendApply` would send. */
export function buildObject(write: ObjectWrite): KubeObject {
  return parseExactly(serializeObject(write, {}).map((piece) => Buffer.from(piece)).join("")) as KubeObject;
}

/** Sends one server-side apply, and returns the metadata of the result. */
export function sendApply(
  write: ObjectWrite,
  precondition: Precondition,
  { force = true }: { force?: boolean } = {},
): Promise<KubeObject> {
  return write.client.applyPieces(write.ref, serializeObject(write, precondition), {
    force,
    metadataOnly: true,
  });
}

/**
 * Writes our ownership and the deletion policy, and none of the content.
 * @param metadata More fields for the same merge patch, such as preconditions.
 */
export function patchOwnership(
  write: ObjectWrite,
  metadata: Record<string, unknown>,
  applied?: string,
): Promise<KubeObject> {
  const declared = write.content.metadata.annotations;
  // The content of a `CreateOnly` object is never applied, so the policy that Helm's annotation implies is written out.
  const isCreateOnly = declared?.[ANNOTATION.mode] === "CreateOnly";
  const annotations = {
    [OWNERSHIP.adopted]: null,
    ...formatOwnershipAnnotations(write, applied),
    [ANNOTATION.deletionPolicy]: isCreateOnly
      ? getDeletionPolicy(declared)
      : declared?.[ANNOTATION.deletionPolicy],
    [ANNOTATION.helmResourcePolicy]: declared?.[ANNOTATION.helmResourcePolicy],
    [OWNERSHIP.released]: null,
  };
  const patch = { metadata: { ...metadata, labels: { [OWNER_LABEL]: write.owner.id }, annotations } };
  return write.client.patch(write.ref, patch, { metadataOnly: true });
}

/** Replaces the `managedFields` of `live`. It fails with 409 if the object has changed since. */
export function patchManagedFields(
  { client, ref }: ObjectWrite,
  { metadata: { resourceVersion } }: KubeObject,
  entries: ManagedFieldsEntry[],
): Promise<KubeObject> {
  const metadata = { resourceVersion, managedFields: toManagedFieldsPatch(entries) };
  return client.patch(ref, { metadata }, { metadataOnly: true });
}

const MAX_CONFLICT_ATTEMPTS = 5;

/** Runs a read followed by a conditional write, again while it fails with 409. */
export async function retryOnConflict<T>(operation: (attempt: number) => Promise<T>): Promise<T> {
  for (let attempt = 1;; attempt++) {
    try {
      return await operation(attempt);
    } catch (error) {
      if (!hasCode(error, 409) || attempt === MAX_CONFLICT_ATTEMPTS) throw error;
    }
  }
}

/**
 * Rereads the object and replaces its `managedFields` with the result of `edit`, unless that is undefined.
 * @returns The object as it is afterwards; undefined if the object with this UID is gone.
 */
export function editManagedFields(
  write: ObjectWrite,
  uid: string,
  edit: (live: KubeObject) => ManagedFieldsEntry[] | undefined,
): Promise<KubeObject | undefined> {
  return retryOnConflict(async () => {
    const live = await write.client.get(write.ref);
    if (live?.metadata.uid !== uid) return undefined;
    const entries = edit(live);
    return entries ? await patchManagedFields(write, live, entries) : live;
  });
}

/** Reports whether the desired content is what we last applied to the object, which may since have been deleted. */
export function hasCurrentContent(object: ResolvedObject, { state, ledger }: ApplyContext): boolean {
  const { applied } = state.subscriptions.findOwned(object) ?? state.lostObjects.get(object.id) ?? {};
  const { digest, digestWithoutTtl = digest } = object.content;
  return applied === ledger.saltDigest(digest) || applied === ledger.saltDigest(digestWithoutTtl);
}

/** Returns `farspoke.io/mode` of the live object, or else of its manifest. With any mode, its content is not updated. */
export function getMode(object: ResolvedObject, { state }: ApplyContext): string | undefined {
  return state.subscriptions.findOwned(object)?.notes?.mode ??
    object.content.metadata.annotations?.[ANNOTATION.mode];
}
