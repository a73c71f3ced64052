/** Detects a status that does not describe the current spec. */
import type { KubeObject } from "../api/object.ts";
import { type Condition, findCondition, parseConditions } from "./conditions.ts";
import { readNumber, readRecord } from "./json.ts";
import { createProgressing, type Health } from "./verdict.ts";

/** Returns `progressing` if `object` is terminating or its status describes an earlier generation. */
export function findStaleStatus(object: KubeObject): Health | undefined {
  const observedGeneration = readNumber(readRecord(object.status).observedGeneration) ??
    findCondition(parseConditions(object.status), "Ready")?.observedGeneration;
  return checkTermination(object) ?? checkGeneration(observedGeneration, object.metadata.generation);
}

/** Returns `progressing` if `object` has a `deletionTimestamp`. */
export function checkTermination(object: KubeObject): Health | undefined {
  if (!object.metadata.deletionTimestamp) return undefined;
  return createProgressing("the object is being deleted", "Terminating");
}

/** Returns `progressing` if both generations are known and `observedGeneration` is the lower one. */
export function checkGeneration(
  observedGeneration: number | undefined,
  generation: number | undefined,
): Health | undefined {
  if (observedGeneration === undefined || generation === undefined) return undefined;
  if (observedGeneration >= generation) return undefined;
  return createProgressing("the controller has not observed the latest generation yet");
}

/** Whether `condition` is older than the last write by a field manager of `object`'s spec. False if either time is unknown. */
export function predatesSpec(condition: Condition, object: KubeObject): boolean {
  const conditionTime = Date.parse(condition.timestamp ?? "");
  return (object.metadata.managedFields ?? []).some(({ subresource, fieldsV1, time }) =>
    !subresource && fieldsV1?.["f:spec"] !== undefined && Date.parse(time ?? "") > conditionTime
  );
}
