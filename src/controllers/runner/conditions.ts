import { ANNOTATION } from "../../api/names.ts";
import { type CommonStatus, type Condition, findCondition, timestamp } from "../../api/status.ts";
import { classifyError, isTransient } from "../../apply/failure.ts";
import { ManifestError } from "../../manifest/errors.ts";
import type { ConditionValue, Outcome, Resource } from "./controller.ts";

const LONGEST_MESSAGE = 1000;

export function shorten(message: string): string {
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE).toWellFormed()}…` : message;
}

export function isFailure({ state }: Pick<Outcome, "state">): boolean {
  return state === "failed" || state === "stalled";
}

export function outcomeOfError(error: unknown): Omit<Outcome, "status"> {
  const failure = classifyError(error);
  return {
    state: isTransient(failure) ? "failed" : "stalled",
    watched: error instanceof ManifestError,
    ...failure,
  };
}

/** The status of `resource` after a pass, with kstatus conditions. */
export function statusAfter(resource: Resource, outcome: Outcome): CommonStatus {
  const { status: previous, metadata: { generation, annotations } } = resource;
  const stamp = (value: ConditionValue): Condition => {
    const before = findCondition(previous, value.type);
    return {
      ...value,
      message: shorten(value.message),
      observedGeneration: generation,
      lastTransitionTime: before?.status === value.status ? before.lastTransitionTime : timestamp(Date.now()),
    };
  };
  const { state, reason, message } = outcome;
  const is = (type: string, holds: boolean): Condition =>
    stamp({ type, status: holds ? "True" : "False", reason, message });
  const conditions = state === "suspended"
    ? [
      findCondition(previous, "Ready") ?? is("Ready", false),
      ...(previous?.conditions ?? []).filter(({ type }) =>
        !["Ready", "Reconciling", "Suspended"].includes(type)
      ),
      is("Suspended", true),
    ]
    : [
      is("Ready", state === "ready"),
      ...(state === "ready" ? [] : [is(state === "stalled" ? "Stalled" : "Reconciling", true)]),
      ...(outcome.conditions ?? []).map(stamp),
    ];
  const status = {
    ...previous,
    ...outcome.status,
    observedGeneration: generation,
    lastHandledReconcileAt: annotations?.[ANNOTATION.reconcileAt] ?? previous?.lastHandledReconcileAt,
    conditions,
  };
  // As the server will return it, so that the two compare equal.
  return JSON.parse(JSON.stringify(status));
}

/** The Ready condition of `after`, if its status or reason differs from that of `before`. */
export function readyTransition(
  before: CommonStatus | undefined,
  after: CommonStatus,
): Condition | undefined {
  const [was, is] = [findCondition(before, "Ready"), findCondition(after, "Ready")];
  return was?.status === is?.status && was?.reason === is?.reason ? undefined : is;
}
