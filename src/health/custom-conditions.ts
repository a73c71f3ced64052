/** Interprets the conditions of a custom resource by the polarity of their types. */
import type { Condition } from "./conditions.ts";
import { classifyIdentifier, splitWords } from "./vocabulary.ts";

/** Types that describe the whole object, and indicate a problem unless they are `True`. */
const POSITIVE_TYPES = new Set([
  "Accepted",
  "Admitted",
  "Available",
  "Established",
  "Healthy",
  "Programmed",
  "Ready",
  "Reconciled",
  "ResolvedRefs",
  "Succeeded",
  "Synced",
  "Valid",
]);

/** Whether `condition` describes the whole object (`Synced`, `Degraded`) and not a part of it (`BackupFailed`). */
export function isObjectCondition({ type }: Condition): boolean {
  return POSITIVE_TYPES.has(type) || type === "Reconciling" ||
    (splitWords(type).length === 1 && classifyIdentifier(type) === "failure");
}

/** Whether `condition` reports an error or unfinished work. */
export function indicatesProblem(condition: Condition): boolean {
  const { type, status, reason = "" } = condition;
  if (POSITIVE_TYPES.has(type)) return status !== "True";
  const reasonMeaning = classifyIdentifier(reason);
  if (type === "Complete" || type === "Completed") return status !== "True" || reasonMeaning === "failure";
  if (status === "Unknown") return false;
  if (type === "Progressing") {
    // In the Deployment convention this stays True after a rollout, with a reason such as NewReplicaSetAvailable.
    if (status === "False") return reasonMeaning === "failure";
    return reasonMeaning === "transition" || reason.endsWith("Updated");
  }
  switch (classifyIdentifier(type.slice(type.lastIndexOf("/") + 1))) {
    case "failure":
      return status === "True" && (isObjectCondition(condition) || reasonMeaning !== "success");
    case "transition":
      return status === "True" && reasonMeaning !== "success";
    case "success":
      return status === "False" && !isFeatureDisabled(reason);
    case "unknown":
      return status === "False" && splitWords(reason).some((word) => word === "failed" || word === "error") &&
        reasonMeaning === "failure";
  }
}

function isFeatureDisabled(reason: string): boolean {
  return /disabled|skipped|unused|not (applicable|configured|enabled|needed|requested|required)/
    .test(splitWords(reason).join(" "));
}
