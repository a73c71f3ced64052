/** What is stored of an owner in the agent's namespace, so that it can be cleaned up after it is gone. */
import * as v from "valibot";
import { handover } from "./handover.ts";
import { deletionPolicy } from "./owner.ts";

export const LEDGER_VERSION = 1;
export const LEDGER_LABEL = "farspoke.io/ledger";
export const LEDGER_KEY = "ledger.json";

const type = { apiVersion: v.string(), kind: v.string() };

const objectRef = v.object({ ...type, namespace: v.optional(v.string()), name: v.string() });

/** One execution of a Job, or of a Pod that is a hook. */
const jobRun = v.object({
  /** `namespace/name` */
  key: v.string(),
  uid: v.string(),
  /** Unset while it runs. */
  result: v.optional(v.picklist(["Complete", "Failed"])),
  /** The cause of a failure, without secret values. */
  message: v.optional(v.string()),
  /** A keyed digest of the ConfigMaps and Secrets that it read. */
  configDigest: v.optional(v.string()),
});

const revisionFields = {
  /** A keyed digest of all desired objects. */
  digest: v.string(),
  /** Random. It distinguishes this revision's hook objects from those of an earlier revision with the same hooks. */
  nonce: v.string(),
  phase: v.picklist(["PreHooks", "Apply", "PostHooks", "Complete"]),
  preEvent: v.picklist(["pre-install", "pre-upgrade", "pre-rollback"]),
  postEvent: v.picklist(["post-install", "post-upgrade", "post-rollback"]),
  /** By event and a digest of the hook: the Jobs and Pods that were started. */
  hookRuns: v.record(v.string(), jobRun),
  /** The value of `spec.rollbackId` when the revision started. */
  rollbackId: v.optional(v.string()),
};

const revision = v.object({
  ...revisionFields,
  /** During `PreHooks`: the revision that still runs. */
  previous: v.optional(v.object(revisionFields)),
});

const workloadConfig = v.object({
  /** By object id: a keyed digest of the data that the workload reads. */
  sources: v.record(v.string(), v.string()),
  /** The annotation in the pod template. Unset until a source first changes. */
  digest: v.optional(v.string()),
});

/** Fields from `dependsOn` on are optional, so that they need no new version. An "id hash" is from `hashObjectId`. */
export const ledger = v.object({
  version: v.literal(LEDGER_VERSION),
  ownerId: v.string(),
  owner: v.object({ ...objectRef.entries, uid: v.string() }),
  class: v.optional(v.string()),
  /** The ClusterProvider that the objects are on, and the UID of that cluster's `kube-system`. */
  cluster: v.optional(v.object({ provider: v.string(), uid: v.string() })),
  /** The user to impersonate. */
  identity: v.optional(v.string()),
  deletionPolicy,
  /** The UIDs of the owner's CRD and of the agent's namespace. If either changes, Farspoke was uninstalled. */
  installation: v.object({ crd: v.string(), namespace: v.string() }),
  /** Every kind that the owner may have written. */
  kinds: v.array(v.object(type)),
  /** Keeps the digests on objects from being used to guess their content. */
  salt: v.string(),
  /** For each shape of object, a digest of the fields that the server records as ours once it is applied. */
  fieldsByShape: v.record(v.string(), v.string()),
  /** The resources of `spec.dependsOn`, as `describeRef` formats them. */
  dependsOn: v.optional(v.array(v.string())),
  /** A Bundle's `spec.handover`. */
  handover: v.optional(handover),
  /** Id hashes of desired objects that someone else owns. Their owner releases them instead of deleting them. */
  claims: v.optional(v.array(v.string())),
  /** By Bundle name: the id hashes of the objects taken from it, and its generation at that time. */
  takenFrom: v.optional(v.record(v.string(), v.object({ generation: v.number(), ids: v.array(v.string()) }))),
  /** Id hashes of the objects that existed before the Bundle took them. A rollback releases them. */
  adoptions: v.optional(v.array(v.string())),
  /** Those of `adoptions` since the Bundle was last Ready. They are never deleted. */
  unconfirmedAdoptions: v.optional(v.array(v.string())),
  /** For a deleted owner that has no objects left: until when its `jobRuns` are kept for the Bundle that takes the Jobs. */
  retainedUntil: v.optional(v.number()),
  /** Bundles and fan-outs that this owner deleted, until their own cleanup has ended. */
  deletedOwners: v.optional(v.array(objectRef)),
  /** By workload id. */
  workloadConfigs: v.optional(v.record(v.string(), workloadConfig)),
  /** By a keyed digest of the Job's id and spec, oldest first. */
  jobRuns: v.optional(v.record(v.string(), jobRun)),
  /** The position in the sequence of phases. Only a Bundle with hooks has one. */
  revision: v.optional(revision),
});

export type Ledger = v.InferOutput<typeof ledger>;
export type JobRun = v.InferOutput<typeof jobRun>;
export type RevisionRecord = v.InferOutput<typeof revision>;
export type WorkloadConfig = v.InferOutput<typeof workloadConfig>;
