/** The health rule for custom resources. It relies on API conventions, and knows no specific kind. */
import type { KubeObject } from "../api/object.ts";
import {
  type Condition,
  findCondition,
  parseConditions,
  reportCondition,
  requireCondition,
} from "./conditions.ts";
import type { CrdVersionSummary } from "./crd.ts";
import { indicatesProblem, isObjectCondition } from "./custom-conditions.ts";
import { omitIntendedStates } from "./custom-exemptions.ts";
import {
  checkComponentFields,
  checkDetailFields,
  checkStateFields,
  isStatusEmpty,
  isSuspended,
  listNestedNodes,
  type StatusNode,
} from "./custom-fields.ts";
import { type JsonRecord, readNumber, readRecord, readString } from "./json.ts";
import { checkGeneration, checkTermination, predatesSpec } from "./staleness.ts";
import { createFailed, createProgressing, type Health, HEALTHY } from "./verdict.ts";

const END_TIME_FIELDS = ["completionTime", "completionTimestamp", "finishedAt", "endTime"];

/** Computes the health of a custom resource. Without `crdVersion`, an object that has no status is healthy. */
export function assessCustomResource(object: KubeObject, crdVersion?: CrdVersionSummary): Health {
  const terminating = checkTermination(object);
  if (terminating) return terminating;

  const status = omitIntendedStates(object);
  const generation = getExpectedGeneration(object, crdVersion);
  const isCurrent = (condition: Condition): boolean =>
    !checkGeneration(condition.observedGeneration, generation);
  const allConditions = parseConditions(status);
  const stale = checkGeneration(readNumber(status.observedGeneration), generation) ??
    checkGeneration(getConditionGeneration(status, allConditions), generation);
  const conditions = allConditions.filter(isCurrent);
  if (stale) {
    // Some controllers advance status.observedGeneration only on success, but report errors in current conditions.
    const explicitlyCurrent = conditions.filter(({ observedGeneration }) => observedGeneration !== undefined);
    return checkTerminalConditions(object, explicitlyCurrent) ??
      checkConditions(explicitlyCurrent.filter(isObjectCondition)) ?? stale;
  }

  const root = { path: "status", fields: status };
  const isScaledToZero = readRecord(object.spec).replicas === 0;
  const applicable = conditions.filter(({ type }) => !(isScaledToZero && type === "Available"));
  const ready = findCondition(conditions, "Ready", "True");
  const problem = checkTerminalConditions(object, conditions) ?? checkFailedRun(object, status, conditions) ??
    checkConditions(applicable.filter(isObjectCondition)) ??
    checkStateFields(root, { isReady: ready?.observedGeneration !== undefined });
  if (problem) return problem;
  // Ready aggregates the components, and the controller knows which of them are optional.
  if (ready) return HEALTHY;

  const nestedNodes = listNestedNodes(root);
  const nestedConditions = nestedNodes.flatMap(({ fields }) => parseConditions(fields));
  return checkConditions(applicable) ?? checkComponentStates(root, nestedNodes) ?? checkDetailFields(root) ??
    checkConditions(nestedConditions.filter(isCurrent).filter(isObjectCondition)) ??
    checkGeneration(getLatestGeneration(status, [...allConditions, ...nestedConditions]), generation) ??
    (crdVersion && !isScaledToZero
      ? checkPrinterColumns(crdVersion, readRecord(object.status), conditions)
      : undefined) ??
    HEALTHY;
}

/** The components of a suspended workload are reported as missing or stopped, which is its desired state. */
function checkComponentStates(root: StatusNode, nestedNodes: StatusNode[]): Health | undefined {
  const componentProblem = [root, ...nestedNodes].some(isSuspended) ? undefined : checkComponentFields(root);
  return componentProblem ?? nestedNodes.values().map((node) => checkStateFields(node)).find(Boolean);
}

/** Without a status subresource, writing `observedGeneration` increments the generation, so it lags by one. */
function getExpectedGeneration({ metadata }: KubeObject, crdVersion?: CrdVersionSummary): number | undefined {
  if (metadata.generation === undefined) return undefined;
  return crdVersion?.hasStatusSubresource === false ? metadata.generation - 1 : metadata.generation;
}

function getConditionGeneration(status: JsonRecord, conditions: Condition[]): number | undefined {
  return findCondition(conditions, "Ready")?.observedGeneration ?? getLatestGeneration(status, conditions);
}

function getLatestGeneration(status: JsonRecord, conditions: Condition[]): number | undefined {
  const generations = [status, ...conditions].flatMap((source) =>
    readNumber(source.observedGeneration) ?? []
  );
  return generations.length > 0 ? generations.reduce((left, right) => Math.max(left, right)) : undefined;
}

function checkTerminalConditions(object: KubeObject, conditions: Condition[]): Health | undefined {
  const terminal = conditions.find(({ type, status, reason }) =>
    (type === "Stalled" && status === "True") ||
    (type === "Progressing" && status === "False" && reason === "ProgressDeadlineExceeded")
  );
  if (!terminal) return undefined;
  const isGenerationKnown = terminal.observedGeneration !== undefined ||
    (terminal.type === "Stalled" && readNumber(readRecord(object.status).observedGeneration) !== undefined);
  return reportCondition(
    terminal,
    isGenerationKnown || !predatesSpec(terminal, object) ? "failed" : "progressing",
  );
}

/** Many controllers retry from a `Failed` phase, so it is terminal only with an end time, for the current spec. */
function checkFailedRun(object: KubeObject, status: JsonRecord, conditions: Condition[]): Health | undefined {
  const isCurrent = object.metadata.generation === 1 || readNumber(status.observedGeneration) !== undefined;
  if (!isCurrent || !END_TIME_FIELDS.some((field) => readString(status[field]))) return undefined;
  const failure = findCondition(conditions, "Failed", "True") ??
    findCondition(conditions, "Succeeded", "False");
  if (failure) return reportCondition(failure, "failed");
  const field = ["phase", "state", "status"].find((key) =>
    readString(status[key])?.toLowerCase() === "failed"
  );
  if (!field) return undefined;
  return createFailed(readString(status.message) ?? `status.${field} is Failed`, "RunFailed");
}

/** Prefers `Ready`, whose message usually states the cause, to any other condition that indicates a problem. */
function checkConditions(conditions: Condition[]): Health | undefined {
  const problems = conditions.filter(indicatesProblem);
  const problem = findCondition(problems, "Ready", "False") ?? problems[0];
  return problem && reportCondition(problem);
}

function checkPrinterColumns(
  { hasReadinessColumn, readinessConditionType }: CrdVersionSummary,
  status: JsonRecord,
  conditions: Condition[],
): Health | undefined {
  if (readinessConditionType) return requireCondition(conditions, readinessConditionType);
  if (!hasReadinessColumn || !isStatusEmpty(status)) return undefined;
  return createProgressing("the controller has not written a status yet");
}
