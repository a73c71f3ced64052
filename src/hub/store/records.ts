/**
 * The state that every replica mirrors in memory. Times are milliseconds by the hub's clock. Whatever may be
 * secret is not here, but in a blob that a record names.
 */
import type { MaintenanceWindow } from "../../api/cluster.ts";
import type { Role } from "../../api/hub-api-views.ts";
import type { Labels } from "../../api/object.ts";
import type { RolloutPolicy } from "../../api/placement.ts";
import type { LabelSelector } from "../../api/selector.ts";
import type { Capability, Facts, JournalPosition, PlacementState, Problem } from "../../api/wire.ts";
import { Table } from "./table.ts";

export type BlobId = string;

export interface HubRecord {
  /** Its link keys and its CA. */
  identity?: BlobId;
  lastSerial: number;
  lastEventId: number;
  lastAuditId: number;
  /** Set by a restore until an admin confirms it. */
  restore?: { backupTime: number; at: number };
}

export interface SecretRecord {
  value: BlobId;
  updatedAt: number;
}

/** What templates read of a cluster, from the serial `since` on. */
export interface Settings {
  since: number;
  labels: Labels;
  values?: BlobId;
  /** Of `labels` and `values`. */
  digest: string;
  secrets: Record<string, SecretRecord>;
}

export interface ClusterRecord {
  name: string;
  /** Of the last change to what the agent's copy of this record holds. */
  serial: number;
  /** Oldest first. Earlier ones stay while a revision or a delivery needs them. */
  settings: Settings[];
  annotations?: Labels;
  window?: MaintenanceWindow;
  offlineAfter?: string;
  suspend?: boolean;
  /** What the last `apply` said. */
  declared?: { set: string; labels: string[]; revoked: boolean };
  enrolment?: { keyId: string; at: number; revoked?: boolean };
}

/** A key that once enrolled. It counts only while its cluster's `enrolment` names it. */
export interface KeyRecord {
  cluster: string;
  /** The agent's public keys. */
  sign: string;
  encrypt: string;
}

export interface Session {
  id: string;
  replica: string;
  instance: string;
  since: number;
  /** The agent has said what it holds. */
  synced?: boolean;
  /** When its last journal entries came. */
  heardAt?: number;
  /** Another process with the same key waits to learn whether this one lives. */
  challenged?: boolean;
  /** A rollout waits for a sign of life. */
  polled?: boolean;
}

/** What the hub has heard from a cluster. */
export interface Presence {
  transport?: "socket" | "file";
  session?: Session;
  /** When its last session ended, which is a few heartbeats after a link went silent. */
  lastSeen?: number;
  /** The last time that its status is known to have been current. Heartbeats are not recorded. */
  heardAt?: number;
  /** When it last said what it holds. */
  lastSynced?: number;
  /** Until then its silence is the hub's doing, or it is just connecting, and rollouts wait for it. */
  graceUntil?: number;
  duplicateAt?: number;
  /** Newest first. */
  offline: { from: number; to?: number; reason: string }[];
  facts?: Facts;
  /** Negotiated in the last handshake or sync file. Absent means none. */
  capabilities?: Capability[];
  problems?: Problem[];
  clusterSerial?: number;
  cursors: JournalPosition[];
  eventCount: number;
  fileCounter?: number;
  resources?: { digest?: string; stalled: number; reconciling: number };
}

/** What handover needs of a content without loading it. The digests are keyed. */
export interface ContentSummary {
  /** Of the kinds, namespaces and names that it declares. */
  objectsDigest: string;
  /** Of those with the deletion policy Orphan. */
  orphansDigest: string;
  /** Of its runnable hooks; absent if it has none. */
  hooksDigest?: string;
  /** The declared objects may depend on a cluster's settings. */
  hasTemplatedNames?: boolean;
  /** The Bundles in its `dependsOn`. They are needed after a deleted Placement's content has been collected. */
  dependencies: string[];
}

export interface Revision {
  number: number;
  serial: number;
  /** Of the newest revision, up to this one, that an operator made of the Placement itself. */
  specSerial: number;
  /** Clusters' settings count as they were at this serial. */
  asOf: number;
  content: BlobId;
  /** Absent for content that was applied through the first release, whose hooks need no capability. */
  summary?: ContentSummary;
  /** In an undo: the number of the revision that it restores. */
  restores?: number;
  /** The content holds templates, which may read a cluster's labels and values. */
  readsCluster: boolean;
  /** Its `deletionPolicy` is Orphan. */
  orphan?: boolean;
  /** Empty in the revision that deletes the Placement. */
  selectors: LabelSelector[] | "all";
  /** Each secret that it names, with the fleet's value at the time. */
  secrets: Record<string, BlobId | null>;
  policy?: RolloutPolicy;
  time: number;
  actor: string;
  cause: string;
  outcome?: "Complete" | "Failed";
}

/** How far the newest revision has come. */
export interface Rollout {
  /** The index of the stage that it is at. */
  stage: number;
  /** Manual stages up to this index have been promoted. */
  promoted: number;
  /** Past its last stage, it does not wait for the clusters that earlier stages left updating. */
  forced?: boolean;
  complete?: boolean;
  pausedBy?: string;
  /** Why it stopped. */
  failure?: string;
  /** Set while `failure` is due only to rejections and apply stalls: it clears once these clusters are Ready. */
  resumeAfter?: string[];
  /** Clusters whose failure an operator has accepted. */
  excused: string[];
  /** `proven`: it returns to a revision that once completed. */
  undo?: { proven: boolean };
}

export interface PlacementRecord {
  name: string;
  set: string;
  labels: Labels;
  annotations: Labels;
  /** Oldest first; never empty. */
  revisions: Revision[];
  /** The serial of the newest revision that has left `revisions`. */
  forgotten: number;
  /** The number of the last revision that completed. */
  stable?: number;
  rollout: Rollout;
  /** Deleted, and removed from every cluster. The record stays so that numbers never repeat. */
  gone?: boolean;
}

/** All that makes up one cluster's copy of a revision. */
export interface Delivery {
  digest: string;
  content: BlobId;
  /** The `since` of the cluster's settings. */
  settings: number;
  secrets?: Record<string, BlobId>;
}

export interface Assignment {
  serial: number;
  revision: number;
  /** Absent in a tombstone, which removes `serial`. */
  delivery?: Delivery;
  /** A tombstone leaves the objects, even on a cluster that skipped the revision that said so. */
  orphan?: boolean;
  /** The `since` of the settings under which the Placement gained the cluster. */
  joined: number;
  /** The first revision that was assigned since the Placement gained the cluster. */
  firstRevision?: number;
  at: number;
}

/** One Placement on one cluster. */
export interface Target {
  assigned?: Assignment;
  report?: PlacementState;
  /** When the report last turned to or from Ready, or first showed the assignment. */
  changedAt?: number;
  /** When it first showed the assignment, and its longest spell of Ready that has ended since. */
  trial?: { since: number; longestReadyMs: number };
  /** The hub's last serial when the agent first reported a tombstone for the assigned delivery, as after a restore. */
  removedAsOf?: number;
}

export type TokenRecord =
  & { id: string; name: string; createdAt: number; createdBy: string; expiresAt?: number; revoked?: boolean }
  & (
    | { type: "join"; usesLeft: number; labels: Labels; cluster?: string; replace?: boolean }
    | { type: "api"; role: Role; placements?: string[] }
  );

export interface ReplicaRecord {
  seenAt: number;
  intervalMs: number;
}

export interface Records {
  hub: HubRecord;
  clusters: ClusterRecord;
  /** By key id. */
  keys: KeyRecord;
  presences: Presence;
  placements: PlacementRecord;
  /** By Placement, in the scope of a cluster. */
  targets: Target;
  secrets: SecretRecord;
  /** By a keyed hash of the token's secret. */
  tokens: TokenRecord;
  replicas: ReplicaRecord;
}

export type Kind = keyof Records;
export type State = { readonly [K in Kind]: Table<Records[K]> };

export function newState(parent?: State): State {
  return {
    hub: new Table(parent?.hub),
    clusters: new Table(parent?.clusters),
    keys: new Table(parent?.keys),
    presences: new Table(parent?.presences),
    placements: new Table(parent?.placements),
    targets: new Table(parent?.targets),
    secrets: new Table(parent?.secrets),
    tokens: new Table(parent?.tokens),
    replicas: new Table(parent?.replicas),
  };
}

const NEW_HUB: HubRecord = { lastSerial: 0, lastEventId: 0, lastAuditId: 0 };
const UNHEARD: Presence = { offline: [], cursors: [], eventCount: 0 };

export function hubOf(state: State): HubRecord {
  return state.hub.get("") ?? NEW_HUB;
}

export function updateHub(state: State, change: Partial<HubRecord>): void {
  state.hub.set("", { ...hubOf(state), ...change });
}

export function presenceOf(state: State, cluster: string): Presence {
  return state.presences.get(cluster) ?? UNHEARD;
}

export function updatePresence(state: State, cluster: string, change: Partial<Presence>): void {
  state.presences.set(cluster, { ...presenceOf(state, cluster), ...change });
}

/** The cluster's settings at a serial, by default now. Before it existed, its first. */
export function settingsOf({ settings }: ClusterRecord, at: number = Infinity): Settings {
  return settings.findLast(({ since }) => since <= at) ?? settings[0]!;
}

export function newestOf({ revisions }: PlacementRecord): Revision {
  return revisions.at(-1)!;
}

export function isDeletion({ selectors }: Revision): boolean {
  return selectors.length === 0;
}
