/** What a kind's controller implements. The runner does the rest: watching, queueing, backoff and status. */
import type { EdgeKind } from "../../api/kinds.ts";
import type { Logger } from "../../api/logger.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import type { Occurrence } from "../../api/report.ts";
import type { CommonStatus, Condition } from "../../api/status.ts";
import type { KubeClient } from "../../kube/client.ts";

export interface Resource<Spec = unknown, Status extends CommonStatus = CommonStatus> extends KubeObject {
  spec: Spec;
  status?: Status;
}

export type ConditionValue = Pick<Condition, "type" | "status" | "reason" | "message">;

export interface Outcome<Status extends CommonStatus = CommonStatus> {
  /**
   * `progressing` waits to be woken. `failed` is tried again with backoff. So is `stalled`, which needs someone
   * to change something. `suspended` leaves the other conditions as they were.
   */
  state: "ready" | "progressing" | "failed" | "stalled" | "suspended";
  reason: string;
  message: string;
  /** Conditions beside Ready, Reconciling, Stalled and Suspended. Those left out are removed. */
  conditions?: ConditionValue[];
  /** The kind's own status fields. Those left out keep their values; `undefined` removes one. */
  status?: Partial<Status>;
  /** For `stalled`: all that could mend it is watched, so do not try again until woken. */
  watched?: boolean;
  /** Run again after this long at the latest. */
  againAfterMs?: number;
}

export interface Pass {
  /** The agent's own client, until this pass's deadline. */
  client: KubeClient;
  deadline: AbortSignal;
  /** Aborts when the resource is edited or deleted: start no more writes. */
  superseded: AbortSignal;
  /** The first pass, a new generation, `reconcile-at` or a resync: trust nothing remembered. */
  full: boolean;
  /** A time that an earlier pass asked for, or its backoff, has come. */
  due: boolean;
}

/** One resource's reconciler. It lives as long as the resource's name is in use, and runs one pass at a time. */
export interface Reconciler<Spec, Status extends CommonStatus = CommonStatus> {
  /** Rereads state and acts. A throw means that no outcome was reached, and is retried with backoff. */
  reconcile(resource: Resource<Spec, Status>, pass: Pass): Promise<Outcome<Status>>;
  /** Sees each version of the resource as it arrives, unvalidated, and the last one when it is deleted. */
  observe?(resource: KubeObject): void;
  /** Runs before each pass, even if the spec is invalid. Returns false to leave the resource to another agent. */
  prepare?(resource: KubeObject, pass: Pass): Promise<boolean>;
  /** The resource is not there. Returns when to be called again, or nothing once done. */
  absent?(pass: Pass): Promise<{ againAfterMs: number } | undefined>;
  close?(): void;
}

export interface ReconcilerContext {
  ref: ObjectRef;
  log: Logger;
  /** Asks for a pass. */
  wake(): void;
  /** Puts something that was done in the log and the journal. */
  record(occurrence: Omit<Occurrence, "resource">): void;
}

export interface Controller<Spec, Status extends CommonStatus = CommonStatus> {
  kind: EdgeKind<Spec>;
  open(context: ReconcilerContext): Reconciler<Spec, Status>;
  /** @default 10 minutes */
  resyncMs?(spec: Spec): number;
}
