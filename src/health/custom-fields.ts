/** Interprets the status fields of a custom resource other than its conditions. */
import { isRecord } from "../api/object.ts";
import { isEmpty, type JsonRecord, readNumber, readRecord, readString } from "./json.ts";
import { createProgressing, type Health } from "./verdict.ts";
import { classifyIdentifier, splitWords } from "./vocabulary.ts";

/** An object in a status, with its path for messages. */
export interface StatusNode {
  path: string;
  fields: JsonRecord;
}

const MAX_NESTING_DEPTH = 2;
const STATE_FIELDS = new Set(["phase", "state", "status", "health"]);
const STATE_FIELD_SUFFIXES = new Set([...STATE_FIELDS, "result", "compliant"]);
const ROLLOUT_STATE = /updat|upgrad|rolling|restart|deploying|migrat/i;
const BOOLEAN_FIELD = /^(?:ready|readyToUse|isReady|available|healthy|valid|synced|pass(?:ed)?)$/;
const FAILURE_FLAG = /^(?:failed|degraded|error|hasErrors?)$/;
const ERROR_FIELD = /^(?:err(?:ors?)?|failure)(?:Message|Msg|Description|Reason)?$/;
/** Words in the names of fields that hold past results, copies of a spec, or the state of an external system. */
const IGNORED_SUBTREE_WORDS = new Set(["history", "last", "previous", "spec", "template", "provider"]);

/** Lists the objects nested in `node`, to a depth of two fields. An array does not count as a level. */
export function listNestedNodes({ path, fields }: StatusNode, depth = 1): StatusNode[] {
  return Object.entries(fields).flatMap(([key, value]) => {
    if (typeof value !== "object" || key === "conditions") return [];
    if (splitWords(key).some((word) => IGNORED_SUBTREE_WORDS.has(word))) return [];
    const children: StatusNode[] = Array.isArray(value)
      ? value.flatMap((item, index) =>
        isRecord(item) ? { path: `${path}.${key}[${index}]`, fields: item } : []
      )
      : [{ path: `${path}.${key}`, fields: readRecord(value) }];
    if (depth === MAX_NESTING_DEPTH) return children;
    return children.flatMap((child) => [child, ...listNestedNodes(child, depth + 1)]);
  });
}

/**
 * Checks the fields that describe the whole of `node`: `phase`, `state`, `status` and `health`.
 * @param options.isReady Whether the object is known to be ready at its current generation. A transition is then
 * ignored, unless it is a rollout.
 */
export function checkStateFields(node: StatusNode, { isReady = false } = {}): Health | undefined {
  return checkFields(
    node,
    (key, value) =>
      STATE_FIELDS.has(key) &&
      (!isReady || classifyIdentifier(value) !== "transition" || ROLLOUT_STATE.test(value)),
  );
}

/** Checks the fields that describe a component of `node`, such as `updateStatus`. */
export function checkComponentFields(node: StatusNode): Health | undefined {
  return checkFields(node, (key) => STATE_FIELD_SUFFIXES.has(splitWords(key).at(-1) ?? ""));
}

/** Checks the flags, error fields and replica counts of `node`. */
export function checkDetailFields(node: StatusNode): Health | undefined {
  return checkBooleanFields(node) ?? checkErrorFields(node) ?? checkReplicaCounts(node);
}

/** Whether a state field of `node` reports that the workload was stopped on request. */
export function isSuspended({ fields }: StatusNode): boolean {
  return STATE_FIELDS.values().some((key) =>
    /^(?:suspended|hibernated)$/i.test(readString(fields[key]) ?? "")
  );
}

function checkFields(
  node: StatusNode,
  isSelected: (key: string, value: string) => boolean,
): Health | undefined {
  for (const [key, value] of Object.entries(node.fields)) {
    if (typeof value !== "string" || !isSelected(key, value)) continue;
    // A warning as the state means that part of the spec was rejected. As the health it means reduced redundancy.
    const meaning = key !== "health" && /^warning$/i.test(value) ? "failure" : classifyIdentifier(value);
    if (meaning === "failure") return reportField(node, key, value, "Degraded");
    if (meaning === "transition") return reportField(node, key, value);
  }
  return undefined;
}

function checkBooleanFields(node: StatusNode): Health | undefined {
  for (const [key, value] of Object.entries(node.fields)) {
    if (value === false && BOOLEAN_FIELD.test(key)) return reportField(node, key, "false");
    if (value === true && FAILURE_FLAG.test(key)) {
      return reportField(node, key, "true", "Degraded");
    }
    const ratio = typeof value === "string" && /ready/i.test(key) ? /^(\d+)\/(\d+)$/.exec(value) : null;
    if (ratio && Number(ratio[1]) < Number(ratio[2])) return reportField(node, key, ratio[0]);
  }
  return undefined;
}

function checkErrorFields({ path, fields }: StatusNode): Health | undefined {
  for (const [key, value] of Object.entries(fields)) {
    // A numeric state cannot be classified, but a controller sets a reason beside it only to explain a problem.
    const isErrorField = ERROR_FIELD.test(key) || (key === "reason" && typeof fields.state === "number");
    if (!isErrorField) continue;
    const error: unknown = Array.isArray(value) ? value[0] : value;
    const message = readString(error) ?? readString(readRecord(error).message);
    if (message && !/^(?:none|ok|success|<nil>)$/i.test(message)) {
      return createProgressing(`${path}.${key}: ${message}`, "Degraded");
    }
  }
  return undefined;
}

function checkReplicaCounts({ path, fields }: StatusNode): Health | undefined {
  const totalCount = readNumber(fields.replicas) ?? 0;
  const nodeCount = readNumber(fields.desiredNumberScheduled) ?? 0;
  const expectedCounts = {
    updatedReplicas: readNumber(fields.expectedUpdatedReplicas) ?? totalCount,
    readyReplicas: totalCount,
    availableReplicas: totalCount,
    updatedNumberScheduled: nodeCount,
    numberReady: nodeCount,
  };
  for (const [key, expectedCount] of Object.entries(expectedCounts)) {
    const count = readNumber(fields[key]);
    if (count !== undefined && count < expectedCount) {
      return createProgressing(`${path}.${key} is ${count} of ${expectedCount}`);
    }
  }
  return undefined;
}

function reportField({ path, fields }: StatusNode, key: string, value: string, reason?: string): Health {
  const detail = [
    fields.message,
    fields.errorMessage,
    fields.error,
    readRecord(fields.error).message,
    fields.reason,
  ]
    .map(readString).find(Boolean);
  return createProgressing(`${path}.${key} is ${value}${detail ? `: ${detail}` : ""}`, reason);
}

/** Whether `status` has no content other than `observedGeneration`. */
export function isStatusEmpty(status: JsonRecord): boolean {
  return Object.entries(status).every(([key, value]) => key === "observedGeneration" || isEmpty(value));
}
