/** A Farspoke resource's status, reduced to what a hub shows. */
import * as v from "valibot";
import { ANNOTATION } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import {
  type Condition,
  findCondition,
  type ObjectProblem,
  objectProblem,
  statusFields,
} from "../../api/status.ts";
import {
  type Health,
  MAX_MESSAGE_LENGTH,
  MAX_REPORTED_PROBLEMS,
  natural,
  type Problem,
} from "../../api/wire.ts";

const anyStatus = v.fallback(
  v.object({
    ...statusFields,
    summary: v.optional(v.object({ desired: natural, applied: natural, failed: natural })),
    failures: v.optional(v.array(objectProblem)),
    unhealthy: v.optional(v.array(objectProblem)),
    deletionPolicy: v.optional(v.string()),
  }),
  {},
);

export interface Standing {
  health: Health;
  /** The status describes the resource as it is now. */
  current: boolean;
  /** Every object of the current spec has been applied. */
  applied: boolean;
  /** The policy that a deletion would follow now. */
  deletionPolicy?: string;
}

export function standingOf(resource: KubeObject): Standing {
  const status = v.parse(anyStatus, resource.status);
  const { deletionPolicy } = status;
  const holding = (type: string): Condition | undefined => {
    const condition = findCondition(status, type);
    return condition?.status === "True" ? condition : undefined;
  };
  const suspended = holding("Suspended");
  const requested = resource.metadata.annotations?.[ANNOTATION.reconcileAt];
  const current = status.observedGeneration === resource.metadata.generation &&
    (suspended !== undefined || requested === undefined || requested === status.lastHandledReconcileAt);
  if (!current) {
    const health = {
      state: "Reconciling",
      reason: "Pending",
      message: "The latest change awaits its pass",
    } as const;
    return { health, current, applied: false, deletionPolicy };
  }
  const [stalled, ready] = [holding("Stalled"), holding("Ready")];
  const state = suspended ? "Suspended" : stalled ? "Stalled" : ready ? "Ready" : "Reconciling";
  const why = suspended ?? stalled ?? findCondition(status, "Ready") ?? { reason: "Pending", message: "" };
  return {
    health: {
      state,
      ...bounded(why),
      summary: status.summary,
      failures: someOf(status.failures),
      unhealthy: someOf(status.unhealthy),
    },
    current,
    applied: !suspended && (ready ?? holding("Applied")) !== undefined,
    deletionPolicy,
  };
}

/** A problem cut to what the wire takes. */
export function bounded({ reason, message }: Problem): Problem {
  return { reason: reason.slice(0, 253), message: message.slice(0, MAX_MESSAGE_LENGTH) };
}

function someOf(problems: ObjectProblem[] | undefined): ObjectProblem[] | undefined {
  if (!problems?.length) return undefined;
  return problems.slice(0, MAX_REPORTED_PROBLEMS)
    .map((problem) => ({ object: problem.object.slice(0, MAX_MESSAGE_LENGTH), ...bounded(problem) }));
}
