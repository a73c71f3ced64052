/** The status that every edge kind reports. */
import * as v from "valibot";
import { described } from "./fields.ts";

export const condition = v.object({
  type: v.string(),
  status: v.picklist(["True", "False", "Unknown"]),
  reason: v.string(),
  message: v.string(),
  observedGeneration: v.optional(v.pipe(v.number(), v.integer())),
  lastTransitionTime: v.string(),
});

export const count = v.pipe(v.number(), v.integer());

/** An object, as `Kind/namespace/name`, and what is wrong with it. */
export const objectProblem = v.object({ object: v.string(), reason: v.string(), message: v.string() });

export const statusFields = {
  observedGeneration: v.optional(described(count, "The generation that this status describes.")),
  conditions: v.optional(described(v.array(condition), "Ready, Reconciling, Stalled, and the kind's own.")),
  lastHandledReconcileAt: v.optional(described(v.string(), "The last farspoke.io/reconcile-at handled.")),
};

const commonStatus = v.object(statusFields);

export type Condition = v.InferOutput<typeof condition>;
export type ObjectProblem = v.InferOutput<typeof objectProblem>;
export type CommonStatus = v.InferOutput<typeof commonStatus>;

export function findCondition(status: CommonStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((candidate) => candidate.type === type);
}

const LAST_TIMESTAMP = Date.UTC(9999, 11, 31);

/** A time as Kubernetes writes it, in whole seconds. */
export function timestamp(ms: number): string {
  return new Date(Math.min(ms, LAST_TIMESTAMP)).toISOString().replace(/\.\d+/, "");
}
