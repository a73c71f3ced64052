/** What the hub's HTTP API answers. Times are ISO 8601 in UTC. No view holds a Secret value. */
import * as v from "valibot";
import { maintenanceWindow } from "./cluster.ts";
import { described } from "./fields.ts";
import { count, objectProblem } from "./status.ts";

const time = v.string();
const strings = v.array(v.string());
const stringMap = v.record(v.string(), v.string());
const json = v.record(v.string(), v.unknown());

export const ROLES = ["viewer", "deployer", "admin"] as const;
export const role = v.picklist(ROLES);

/** The body of every reply that is not 200. */
export const apiError = v.object({
  reason: described(v.string(), "Such as Unauthorized, Forbidden, NotFound, Invalid or TooManyRemovals."),
  message: v.string(),
});

export const caller = v.object({
  name: v.string(),
  role,
  placements: v.optional(described(strings, "A deployer's name globs.")),
});

/** How one Placement stands on one cluster. An offline cluster is `Stale`, never `Ready`. */
export const TARGET_STATES = [
  "Ready",
  "Progressing",
  "Waiting",
  "Failed",
  "Stale",
  "Removing",
  "Ahead",
] as const;
export const targetState = v.picklist(TARGET_STATES);

const targetCounts = v.object({ total: count, ...v.entriesFromList(TARGET_STATES, count) });

export const targetView = v.object({
  cluster: v.string(),
  placement: v.string(),
  stage: described(count, "From 1."),
  state: targetState,
  reason: v.string(),
  message: described(v.string(), "Why it is in this state, or what it waits for."),
  desiredRevision: v.optional(described(count, "The revision that its stage allows.")),
  deliveredRevision: v.optional(described(count, "The revision that the agent holds.")),
  appliedRevision: v.optional(described(count, "The last revision whose objects were all applied.")),
});

export const CLUSTER_STATES = ["Online", "Offline", "Pending", "Revoked"] as const;
export const CLUSTER_HEALTHS = ["Ready", "Progressing", "Failed", "Stale"] as const;
export const clusterState = v.picklist(CLUSTER_STATES);
export const clusterHealth = v.picklist(CLUSTER_HEALTHS);

export const clusterSummary = v.object({
  name: v.string(),
  labels: stringMap,
  state: described(clusterState, "Pending: no agent has enrolled yet."),
  health: described(clusterHealth, "The worst of its Placements and resources; Stale unless Online."),
  lastSeen: v.optional(time),
  suspended: v.boolean(),
  transport: v.optional(v.picklist(["socket", "file"])),
  agentVersion: v.optional(v.string()),
  placements: targetCounts,
  warnings: described(
    v.array(v.object({ reason: v.string(), message: v.string() })),
    "Such as DuplicateIdentity, Ahead, or a rejected kubeconfig.",
  ),
});

/** A Farspoke resource on a cluster, as its agent last reported it. */
const resourceView = v.object({
  kind: v.string(),
  namespace: v.optional(v.string()),
  name: v.string(),
  ready: v.picklist(["True", "False", "Unknown", "Stale"]),
  reason: v.string(),
  message: v.string(),
  summary: v.optional(v.object({ desired: count, applied: count, failed: count })),
  problems: described(v.array(objectProblem), "Its failed and unhealthy objects."),
});

export const clusterDetail = v.object({
  ...clusterSummary.entries,
  annotations: stringMap,
  valueKeys: strings,
  values: v.optional(described(json, "Left out for a viewer.")),
  window: v.optional(maintenanceWindow),
  offlineAfter: v.optional(v.string()),
  facts: described(json, "What the agent says of itself. It selects nothing."),
  enrolledAt: v.optional(time),
  keyId: v.optional(v.string()),
  lastDrop: v.optional(v.object({ time, reason: v.string() })),
  offline: described(
    v.array(v.object({ from: time, to: v.optional(time), reason: v.string() })),
    "Its latest offline stretches, newest first.",
  ),
  targets: v.array(targetView),
  resources: v.array(resourceView),
});

/** What templates would see on a cluster. */
export const scopeView = v.object({
  name: v.string(),
  labels: stringMap,
  values: json,
  secrets: described(strings, "The names of the secrets that are set for it."),
});

export const sentSecret = v.object({
  placement: v.string(),
  secret: described(v.string(), "Secret/namespace/name for an object, or the name given to `secret set`."),
  firstSent: time,
  lastSent: time,
});

export const eventView = v.object({
  id: count,
  cluster: v.string(),
  source: v.picklist(["agent", "hub"]),
  time: described(time, "By the clock of its source."),
  receivedAt: time,
  late: described(v.boolean(), "It happened while the cluster was offline, and was synced afterwards."),
  type: v.picklist(["Normal", "Warning"]),
  resource: v.optional(described(v.string(), "Kind/namespace/name.")),
  reason: v.string(),
  message: v.string(),
  epoch: v.optional(v.string()),
  sequence: v.optional(count),
});

export const auditView = v.object({
  id: count,
  time,
  actor: v.string(),
  action: v.string(),
  subject: described(v.string(), "Such as Placement/baseline or Cluster/shop-412."),
  detail: v.string(),
});

export const ROLLOUT_PHASES = [
  "Progressing",
  "Soaking",
  "AwaitingPromotion",
  "Paused",
  "Failed",
  "Complete",
] as const;
const rolloutPhase = v.picklist(ROLLOUT_PHASES);

export const placementSummary = v.object({
  name: v.string(),
  labels: stringMap,
  revision: count,
  phase: rolloutPhase,
  message: v.string(),
  deleting: described(v.boolean(), "It is NotFound once every cluster has removed it."),
  updatedAt: time,
  clusters: targetCounts,
  stages: v.array(v.object({
    name: v.string(),
    state: v.picklist(["Pending", "Active", "Done"]),
    manual: v.boolean(),
    soakUntil: v.optional(time),
    clusters: targetCounts,
  })),
});

export const placementDetail = v.object({
  ...placementSummary.entries,
  annotations: stringMap,
  spec: described(json, "Without resources."),
  objects: described(strings, "Its resources, as Kind/namespace/name."),
  problems: described(v.array(targetView), "The first clusters that are not Ready, worst first."),
  mayChange: described(v.boolean(), "Whether the caller may change and steer it."),
});

export const revisionView = v.object({
  revision: count,
  time,
  actor: v.string(),
  cause: v.string(),
  outcome: v.picklist(["Rolling", "Complete", "Failed", "Superseded"]),
});

export const change = v.object({
  kind: v.picklist(["Cluster", "Placement"]),
  name: v.string(),
  action: v.picklist(["created", "configured", "unchanged", "deleted"]),
  revision: v.optional(described(count, "A Placement's revision after the change.")),
  gained: described(strings, "The clusters that a Placement gains."),
  lost: described(strings, "The clusters that a Placement loses."),
  differences: described(
    v.array(v.object({ object: v.string(), before: v.optional(json), after: v.optional(json) })),
    "In a dry run: each part that differs, with Secret values masked.",
  ),
});

/** Also lists each Placement that gets a new revision because its clusters or secrets changed. */
export const changes = v.object({ items: v.array(change) });

export const tokenView = v.object({
  id: v.string(),
  type: v.picklist(["join", "api"]),
  name: v.string(),
  state: v.picklist(["Active", "Expired", "Used", "Revoked"]),
  createdAt: time,
  createdBy: v.string(),
  expiresAt: v.optional(time),
  usesLeft: v.optional(count),
  labels: v.optional(stringMap),
  cluster: v.optional(v.string()),
  role: v.optional(role),
  placements: v.optional(strings),
});

export const secretView = v.object({ name: v.string(), cluster: v.optional(v.string()), updatedAt: time });

export const fleetSummary = v.object({
  version: v.string(),
  clusters: v.object({ total: count, ...v.entriesFromList(CLUSTER_STATES, count) }),
  health: v.object(v.entriesFromList(CLUSTER_HEALTHS, count)),
  placements: v.object({ total: count, ...v.entriesFromList(ROLLOUT_PHASES, count) }),
  labels: described(v.record(v.string(), strings), "The clusters' label keys, each with its first values."),
  restorePending: described(v.boolean(), "Nothing is delivered until an admin confirms the restore."),
});

export const restoreStatus = v.object({
  pending: v.boolean(),
  backupTime: v.optional(time),
  unheard: described(strings, "Clusters that have not reported since the restore."),
  differences: v.array(v.object({
    cluster: v.string(),
    placement: v.string(),
    hubRevision: v.optional(count),
    clusterRevision: v.optional(count),
    effect: described(v.picklist(["Keep", "Deliver", "Remove"]), "What confirming does on that cluster."),
  })),
});

export type Role = v.InferOutput<typeof role>;
export type ApiErrorBody = v.InferOutput<typeof apiError>;
export type Caller = v.InferOutput<typeof caller>;
export type TargetState = v.InferOutput<typeof targetState>;
export type TargetCounts = v.InferOutput<typeof targetCounts>;
export type TargetView = v.InferOutput<typeof targetView>;
export type ClusterSummary = v.InferOutput<typeof clusterSummary>;
export type ClusterDetail = v.InferOutput<typeof clusterDetail>;
export type ResourceView = v.InferOutput<typeof resourceView>;
export type ScopeView = v.InferOutput<typeof scopeView>;
export type SentSecret = v.InferOutput<typeof sentSecret>;
export type EventView = v.InferOutput<typeof eventView>;
export type AuditView = v.InferOutput<typeof auditView>;
export type RolloutPhase = v.InferOutput<typeof rolloutPhase>;
export type PlacementSummary = v.InferOutput<typeof placementSummary>;
export type PlacementDetail = v.InferOutput<typeof placementDetail>;
export type RevisionView = v.InferOutput<typeof revisionView>;
export type Change = v.InferOutput<typeof change>;
export type TokenView = v.InferOutput<typeof tokenView>;
export type SecretView = v.InferOutput<typeof secretView>;
export type FleetSummary = v.InferOutput<typeof fleetSummary>;
export type RestoreStatus = v.InferOutput<typeof restoreStatus>;
