/** Health rules for the built-in kinds that manage pods. */
import { type Condition, findCondition, reportCondition, requireCondition } from "./conditions.ts";
import { type JsonRecord, readNumber, readRecord } from "./json.ts";
import type { RuleInput } from "./rule.ts";
import { predatesSpec } from "./staleness.ts";
import { createProgressing, type Health, HEALTHY } from "./verdict.ts";

/** A Deployment is healthy when all its pods are updated and available, and fails at its progress deadline. */
export function assessDeployment({ object, spec, status, conditions }: RuleInput): Health {
  const stopped = findCondition(conditions, "Progressing", "False");
  // After a rollback the controller advances observedGeneration before it clears this condition.
  if (stopped?.reason === "ProgressDeadlineExceeded" && !predatesSpec(stopped, object)) {
    return reportCondition(stopped, "failed");
  }
  const desiredCount = readNumber(spec.replicas) ?? 1;
  const outdated = checkPodCounts(status, desiredCount, ["updatedReplicas"]);
  return checkObserved(status) ??
    reportIfPresent(findCondition(conditions, "ReplicaFailure", "True")) ??
    (outdated && spec.paused === true
      ? createProgressing("the rollout is paused before all pods are updated", "DeploymentPaused")
      : outdated) ??
    checkPodCounts(status, desiredCount, ["availableReplicas"]) ??
    checkSurplusPods(status, desiredCount) ??
    reportIfPresent(stopped ?? findCondition(conditions, "Available", "False")) ?? HEALTHY;
}

/** A ReplicaSet or ReplicationController is healthy when exactly its desired pods are ready and available. */
export function assessReplicaSet({ spec, status, conditions }: RuleInput): Health {
  const desiredCount = readNumber(spec.replicas) ?? 1;
  return checkObserved(status) ??
    reportIfPresent(findCondition(conditions, "ReplicaFailure", "True")) ??
    checkPodCounts(status, desiredCount, ["readyReplicas", "availableReplicas"]) ??
    checkSurplusPods(status, desiredCount) ?? HEALTHY;
}

/** A StatefulSet is healthy when all its pods are available, and those that its strategy replaces are updated. */
export function assessStatefulSet({ spec, status }: RuleInput): Health {
  const desiredCount = readNumber(spec.replicas) ?? 1;
  const strategy = readRecord(spec.updateStrategy);
  const partition = readNumber(readRecord(strategy.rollingUpdate).partition) ?? 0;
  const updateCount = strategy.type === "OnDelete" ? 0 : desiredCount - partition;
  // If the two revisions are equal, currentReplicas and updatedReplicas count the same pods.
  const updatedField =
    status.updatedReplicas === undefined && status.currentRevision === status.updateRevision
      ? "currentReplicas"
      : "updatedReplicas";
  return checkObserved(status) ??
    checkPodCounts(status, updateCount, [updatedField]) ??
    checkPodCounts(status, desiredCount, ["readyReplicas"]) ??
    checkPodCounts(status, readNumber(spec.minReadySeconds) ? desiredCount : 0, ["availableReplicas"]) ??
    checkSurplusPods(status, desiredCount) ?? HEALTHY;
}

/** A DaemonSet is healthy when every eligible node has an available pod, updated unless the strategy is `OnDelete`. */
export function assessDaemonSet({ spec, status }: RuleInput): Health {
  const desiredCount = readNumber(status.desiredNumberScheduled);
  if (desiredCount === undefined) return createProgressing("status has no desiredNumberScheduled yet");
  const updateCount = readRecord(spec.updateStrategy).type === "OnDelete" ? 0 : desiredCount;
  return checkObserved(status) ??
    checkPodCounts(status, updateCount, ["updatedNumberScheduled"]) ??
    checkPodCounts(status, desiredCount, ["numberReady", "numberAvailable"]) ?? HEALTHY;
}

/** A Job is healthy when it is complete, or suspended with no active pod. */
export function assessJob({ spec, status, conditions }: RuleInput): Health {
  // FailureTarget is irreversible, and precedes Failed by the pods' termination grace period.
  const failure = findCondition(conditions, "Failed", "True") ??
    findCondition(conditions, "FailureTarget", "True");
  if (failure) return reportCondition(failure, "failed");
  const isSuspended = spec.suspend === true && !readNumber(status.active) &&
    !findCondition(conditions, "Suspended", "False");
  return isSuspended ? HEALTHY : requireCondition(conditions, "Complete");
}

const POD_STATE_BY_FIELD = {
  availableReplicas: "available",
  currentReplicas: "updated",
  numberAvailable: "available",
  numberReady: "ready",
  readyReplicas: "ready",
  updatedNumberScheduled: "updated",
  updatedReplicas: "updated",
} as const;

function checkPodCounts(
  status: JsonRecord,
  minimumCount: number,
  fields: (keyof typeof POD_STATE_BY_FIELD)[],
): Health | undefined {
  for (const field of fields) {
    const count = readNumber(status[field]) ?? 0;
    if (count < minimumCount) {
      return createProgressing(`not all pods are ${POD_STATE_BY_FIELD[field]}: status.${field} is ${count}`);
    }
  }
  return undefined;
}

function checkSurplusPods(status: JsonRecord, desiredCount: number): Health | undefined {
  const count = readNumber(status.replicas) ?? 0;
  if (count <= desiredCount) return undefined;
  return createProgressing(`old or surplus pods remain: status.replicas is ${count}`);
}

function checkObserved(status: JsonRecord): Health | undefined {
  if (readNumber(status.observedGeneration) !== undefined) return undefined;
  return createProgressing("the controller has not observed the object yet");
}

function reportIfPresent(condition: Condition | undefined): Health | undefined {
  return condition && reportCondition(condition);
}
