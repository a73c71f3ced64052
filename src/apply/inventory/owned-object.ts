import { ANNOTATION } from "../../api/names.ts";
import { groupKindOf, type KubeObject, refOf } from "../../api/object.ts";
import { getDeletionPolicy } from "../../manifest/helm-annotations.ts";
import { getRunResult, JOB_GROUP_KIND } from "../../manifest/job.ts";
import { digest } from "../../util/digest.ts";
import { findForeignFields, type ForeignFields } from "../foreign-fields.ts";
import {
  findConflictingFieldManager,
  getAppliedFields,
  hasField,
  hasStringDataManager,
} from "../managed-fields.ts";
import { type Adoption, findProvenOwner, OWNERSHIP, parseStamp } from "../ownership.ts";

/** All that is kept of a live object that proves its owner: digests, never content. */
export interface OwnedObject {
  ownerId: string;
  uid: string;
  version: string;
  applied?: string;
  /** A digest of our `managedFields` entry, which shrinks when another writer edits or removes a field. */
  fields: string;
  /** What `fields` was after this process last wrote the object. */
  writtenFields?: string;
  notes?: OwnedObjectNotes;
}

/** Properties that are rarely set. They are separate so that most objects do not allocate them. */
export interface OwnedObjectNotes {
  terminating?: boolean;
  adoption?: Adoption;
  /** Another manager applies `stringData`, which changes `data` and leaves our entry intact. */
  masked?: boolean;
  /** It is ours, but its label or mark is missing. */
  stripped?: boolean;
  deletionPolicy?: string;
  /** A mode that someone set on the live object, not one that we applied. */
  mode?: string;
  conflictingManager?: string;
  foreignFields?: ForeignFields[];
  jobResult?: "Complete" | "Failed";
}

/** `OwnedObject.fields` of an object that we have never applied to. */
export const NO_FIELDS: string = digest("{}");

// Consecutive objects nearly always have the same owner, content and fields, and so share these strings.
let lastFields = { json: "", digest: "" };
let last: Partial<OwnedObject> = {};

/** Returns the summary of `object`, or undefined if it does not prove an owner. */
export function toOwnedObject(object: KubeObject): OwnedObject | undefined {
  const { metadata } = object;
  const stamp = parseStamp(metadata);
  const ownerId = findProvenOwner(refOf(object), metadata, stamp);
  if (!ownerId) return undefined;
  const { annotations = {}, managedFields = [] } = metadata;
  const fields = getAppliedFields(metadata);
  const json = JSON.stringify(fields);
  if (json !== lastFields.json) lastFields = { json, digest: digest(json) };
  const { applied } = stamp!;
  const adopted = annotations[OWNERSHIP.adopted];
  const adoption = adopted === undefined ? undefined : adopted === "Own" ? "Own" : "Share";
  const mode = annotations[ANNOTATION.mode];
  // Others are expected to write to an object that is shared or only created by us.
  const reportsForeignFields = managedFields.length > 1 && adoption !== "Share" && mode === undefined &&
    lastFields.digest !== NO_FIELDS;
  const notes: OwnedObjectNotes = {
    terminating: metadata.deletionTimestamp ? true : undefined,
    adoption,
    masked: hasStringDataManager(metadata) || undefined,
    deletionPolicy: getDeletionPolicy(annotations),
    mode: mode === undefined || hasField(fields, "metadata", "annotations", ANNOTATION.mode)
      ? undefined
      : mode,
    conflictingManager: findConflictingFieldManager(metadata),
    foreignFields: reportsForeignFields
      ? findForeignFields(metadata, fields, adoption !== undefined)
      : undefined,
    jobResult: object.status && groupKindOf(object) === JOB_GROUP_KIND ? getRunResult(object) : undefined,
  };
  const owned = {
    ownerId: ownerId === last.ownerId ? last.ownerId : ownerId,
    uid: metadata.uid!,
    version: metadata.resourceVersion!,
    applied: applied === last.applied ? last.applied : applied,
    fields: lastFields.digest,
    writtenFields: undefined,
    notes: Object.values(notes).some((note) => note !== undefined) ? notes : undefined,
  };
  return last = owned;
}
