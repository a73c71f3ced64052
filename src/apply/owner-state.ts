import type { ChangeSet, GroupProblem, UnhealthyObject } from "./change-set.ts";
import type { ResolvedObject } from "./desired.ts";
import { DriftBackoff } from "./drift-backoff.ts";
import { type Failure, isOwnershipConflict } from "./failure.ts";
import type { KindWatches } from "./inventory/kind-watches.ts";
import type { OwnedObject } from "./inventory/owned-object.ts";
import { WatchSubscriptions } from "./inventory/subscriptions.ts";
import type { Owner } from "./ownership.ts";

const MIN_POLL_INTERVAL_MS = 250;
const MAX_POLL_INTERVAL_MS = 60_000;

/** The result of the last reconcile of one group. */
export interface GroupStatus {
  desiredCount: number;
  unappliedCount: number;
  failures?: Failure[];
  waits?: Failure[];
  notes?: string[];
  /** It has work left for the time when an object's status changes. */
  isUnfinished?: boolean;
}

/** An object whose health is checked. */
export interface HealthTarget extends Pick<ResolvedObject, "id" | "key" | "ref"> {
  /** Its manifest may hold secret values. */
  isSensitive: boolean;
  /** For a Job: its key in the ledger's `jobRuns`. */
  jobRunKey?: string;
}

export interface OwnerStateOptions {
  /** A fan-out has a group for each namespace; a Bundle has one, with the empty key. */
  groupsByNamespace: boolean;
  /** Called when another writer has changed an object. `affectsStatus` is false if only its own status changed. */
  onChange(affectsStatus: boolean): void;
}

/** What the engine keeps of one owner between reconciles, so that work is proportional to the change. */
export class OwnerState {
  readonly owner: Owner;
  readonly groupsByNamespace: boolean;
  readonly subscriptions: WatchSubscriptions;
  readonly groups = new Map<string, GroupStatus>();
  readonly driftBackoff = new DriftBackoff();
  /** By id: the last known state of objects that another writer deleted or unlabelled. */
  readonly lostObjects = new Map<string, OwnedObject>();
  /** By id: the group key of each desired object that exists and is not ours. Such objects are watched. */
  readonly foreignObjects = new Map<string, string>();
  /** By id: when an object that we deleted was first seen terminating. */
  readonly terminatingSince = new Map<string, number>();
  /** The ids of objects that drifted during the current reconcile, which repairs them first. */
  readonly driftedIds = new Set<string>();
  healthTargets: HealthTarget[] = [];
  /** By id: the last health verdict, and the resource version that it is for. */
  healthCache = new Map<string, { version: string; unhealthy?: UnhealthyObject }>();
  /** By name: when each current wait began. */
  readonly #waitStartTimes = new Map<string, number>();
  /** The groups that need a reconcile; undefined for all of them. */
  #staleGroupKeys?: Set<string>;

  constructor(owner: Owner, watches: KindWatches, { groupsByNamespace, onChange }: OwnerStateOptions) {
    this.owner = owner;
    this.groupsByNamespace = groupsByNamespace;
    this.subscriptions = new WatchSubscriptions(watches, owner.id, {
      onOwnedChange: ({ id, namespace, hasDrifted, hasForeignFields, lost }) => {
        if (lost && !this.terminatingSince.delete(id)) this.lostObjects.set(id, lost);
        if (hasDrifted) {
          this.driftedIds.add(id);
          this.markStale(this.getGroupKey(namespace));
        }
        onChange(hasDrifted || hasForeignFields);
      },
      onForeignChange: (id) => {
        const groupKey = this.foreignObjects.get(id);
        if (groupKey === undefined) return;
        this.markStale(groupKey);
        onChange(true);
      },
      onResync: () => {
        this.markStale();
        onChange(true);
      },
    });
  }

  getGroupKey(namespace: string | undefined): string {
    return this.groupsByNamespace ? namespace ?? "" : "";
  }

  /** Marks one group, or without `groupKey` all groups, as in need of a reconcile. */
  markStale(groupKey?: string): void {
    if (groupKey === undefined) this.#staleGroupKeys = undefined;
    else this.#staleGroupKeys?.add(groupKey);
  }

  /** Marks the groups that a retry may advance. */
  markRetryableGroupsStale(): void {
    for (const [groupKey, { failures, isUnfinished }] of this.groups) {
      if (isUnfinished || failures?.some((failure) => !isOwnershipConflict(failure))) {
        this.markStale(groupKey);
      }
    }
  }

  /** Returns and clears the groups that the next reconcile must cover; undefined for all of them. */
  takeStaleGroupKeys(): ReadonlySet<string> | undefined {
    const groupKeys = this.#staleGroupKeys;
    this.#staleGroupKeys = new Set();
    this.driftedIds.clear();
    return groupKeys;
  }

  /** Returns how long the wait called `name` has lasted. The first call starts it, and `endWait` ends it. */
  getWaitDurationMs(name: string): number {
    if (!this.#waitStartTimes.has(name)) this.#waitStartTimes.set(name, performance.now());
    return performance.now() - this.#waitStartTimes.get(name)!;
  }

  /** Returns when to poll again for a condition that no watch reports. The interval grows with the wait. */
  getPollIntervalMs(name: string): number {
    return Math.min(Math.max(this.getWaitDurationMs(name) / 2, MIN_POLL_INTERVAL_MS), MAX_POLL_INTERVAL_MS);
  }

  endWait(name: string): void {
    this.#waitStartTimes.delete(name);
  }

  /**
   * Replaces the status of the groups that a reconcile covered.
   * @param groupKeys Undefined for all groups.
   * @param desiredCounts By group key.
   */
  updateGroups(
    groupKeys: ReadonlySet<string> | undefined,
    desiredCounts: ReadonlyMap<string, number>,
    changeSet: ChangeSet,
  ): void {
    // The empty key also holds what concerns no single namespace, which every reconcile finds again.
    for (const groupKey of ["", ...groupKeys ?? this.groups.keys()]) this.groups.delete(groupKey);
    const getGroup = (groupKey: string): GroupStatus => {
      if (!this.groups.has(groupKey)) this.groups.set(groupKey, { desiredCount: 0, unappliedCount: 0 });
      return this.groups.get(groupKey)!;
    };
    const toFailure = ({ object, reason, message }: GroupProblem): Failure => ({ object, reason, message });
    for (const [groupKey, count] of desiredCounts) getGroup(groupKey).desiredCount = count;
    for (const groupKey of changeSet.unappliedGroupKeys) getGroup(groupKey).unappliedCount++;
    for (const groupKey of changeSet.unfinishedGroupKeys) getGroup(groupKey).isUnfinished = true;
    for (const failure of changeSet.failures) {
      (getGroup(failure.groupKey).failures ??= []).push(toFailure(failure));
    }
    for (const wait of changeSet.waits) (getGroup(wait.groupKey).waits ??= []).push(toFailure(wait));
    for (const { groupKey, message } of changeSet.notes) (getGroup(groupKey).notes ??= []).push(message);
  }

  close(): void {
    this.subscriptions.retainKinds([]);
  }
}
