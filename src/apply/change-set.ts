/** The result of a phase, as data. Status, Events and `plan` render it. */
import { describeRef, type ObjectRef } from "../api/object.ts";
import type { ResolvedObject } from "./desired.ts";
import { classifyError, type Failure } from "./failure.ts";

export type Action =
  | "Created"
  | "Updated"
  | "Repaired"
  | "Recreated"
  | "Adopted"
  | "Deleted"
  | "Released"
  | "HookStarted"
  | "HookSucceeded";

export interface Change {
  action: Action;
  ref: ObjectRef;
  /** The event of a hook, such as `pre-upgrade`. */
  hookEvent?: string;
}

/** Something that keeps a group from being Ready: a failure, or a condition that a phase waits for. */
export interface GroupProblem extends Failure {
  groupKey: string;
}

export interface ApplyFailure extends GroupProblem {
  /** The object whose write threw `error`. */
  cause?: { object: ResolvedObject; error: unknown };
}

export interface UnhealthyObject extends Failure {
  /** False while it may still become healthy by itself. */
  hasFailed: boolean;
}

export class ChangeSet {
  /** What was written, in order. */
  readonly changes: Change[] = [];
  readonly failures: ApplyFailure[] = [];
  readonly waits: GroupProblem[] = [];
  readonly unhealthy: UnhealthyObject[] = [];
  /** The group key of each desired object that is not applied. */
  readonly unappliedGroupKeys: string[] = [];
  /** Remarks that do not affect readiness. */
  readonly notes: { groupKey: string; message: string }[] = [];
  /** The groups that have work left for the time when an object's status changes. */
  readonly unfinishedGroupKeys = new Set<string>();
  requeueAfterMs?: number;

  /** True if nothing failed and nothing is awaited. */
  get isComplete(): boolean {
    return this.failures.length === 0 && this.waits.length === 0;
  }

  /** Records that a request for `object` threw `error`. */
  addError(object: ResolvedObject, error: unknown): void {
    const { groupKey, ref, content } = object;
    const failure = classifyError(error, content.sensitive);
    this.failures.push({ groupKey, object: describeRef(ref), ...failure, cause: { object, error } });
  }

  /** Records that the group cannot proceed until `ref` changes. */
  addWait({ groupKey, ref }: { groupKey: string; ref: ObjectRef }, reason: string, message: string): void {
    this.waits.push({ groupKey, object: describeRef(ref), reason, message });
    this.unfinishedGroupKeys.add(groupKey);
  }

  requeueWithin(delayMs: number): void {
    this.requeueAfterMs = Math.min(this.requeueAfterMs ?? Infinity, delayMs);
  }

  /** Returns a copy in which the objects of `omitted` count as neither failed nor unapplied. */
  omitFailures(omitted: ReadonlySet<ApplyFailure>): ChangeSet {
    const copy = new ChangeSet();
    copy.merge(this);
    copy.failures.length = 0;
    for (const failure of this.failures) {
      if (!omitted.has(failure)) copy.failures.push(failure);
      else copy.unappliedGroupKeys.splice(copy.unappliedGroupKeys.lastIndexOf(failure.groupKey), 1);
    }
    return copy;
  }

  /** Appends the entries of `other`, and returns `other`. */
  merge(other: ChangeSet): ChangeSet {
    for (
      const list of ["changes", "failures", "waits", "unhealthy", "unappliedGroupKeys", "notes"] as const
    ) {
      for (const entry of other[list]) (this[list] as unknown[]).push(entry);
    }
    for (const groupKey of other.unfinishedGroupKeys) this.unfinishedGroupKeys.add(groupKey);
    if (other.requeueAfterMs !== undefined) this.requeueWithin(other.requeueAfterMs);
    return other;
  }
}
