/** Parsing and formatting of status conditions. */
import { readNumber, readRecord, readRecords, readString } from "./json.ts";
import { createProgressing, type Health, HEALTHY } from "./verdict.ts";

/** A status condition with validated field types. */
export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  /** Absent if the controller does not set it. */
  observedGeneration?: number;
  /** `lastUpdateTime`, or else `lastTransitionTime`. */
  timestamp?: string;
}

/** Parses `status.conditions`, omitting entries without a type. Accepts booleans and any letter case as a status. */
export function parseConditions(status: unknown): Condition[] {
  return readRecords(readRecord(status).conditions).flatMap((entry) => {
    const type = readString(entry.type);
    if (!type) return [];
    return {
      type,
      status: parseConditionStatus(entry.status),
      reason: readString(entry.reason),
      message: readString(entry.message),
      // Generations start at 1, so 0 is the zero value of a field that the controller never sets.
      observedGeneration: readNumber(entry.observedGeneration) || undefined,
      timestamp: readString(entry.lastUpdateTime) ?? readString(entry.lastTransitionTime),
    };
  });
}

function parseConditionStatus(value: unknown): Condition["status"] {
  const normalized = typeof value === "string" ? value.toLowerCase() : value;
  if (normalized === true || normalized === "true") return "True";
  return normalized === false || normalized === "false" ? "False" : "Unknown";
}

/** Finds the first condition of `type`, and of `status` if that is given. */
export function findCondition(
  conditions: Condition[],
  type: string,
  status?: Condition["status"],
): Condition | undefined {
  return conditions.find((condition) => condition.type === type && (!status || condition.status === status));
}

/** Creates a verdict of `state` with the reason and message of `condition`. */
export function reportCondition(
  condition: Condition,
  state: "progressing" | "failed" = "progressing",
): Health {
  const { type, status, reason, message } = condition;
  return { state, reason: reason ?? type, message: message ?? `${type} is ${status}` };
}

/** Returns `healthy` if the condition of `type` is `True`, else `progressing`. */
export function requireCondition(conditions: Condition[], type: string): Health {
  const condition = findCondition(conditions, type);
  if (!condition) return createProgressing(`status has no ${type} condition yet`);
  return condition.status === "True" ? HEALTHY : reportCondition(condition);
}
