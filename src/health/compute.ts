/** Selects the health rule for an object's kind. */
import { GROUP } from "../api/names.ts";
import { groupKindOf, groupOf, type KubeObject, type ObjectType } from "../api/object.ts";
import { BUILT_IN_GROUPS, BUILT_IN_RULES } from "./built-in.ts";
import { findCondition, parseConditions, reportCondition, requireCondition } from "./conditions.ts";
import type { CrdVersionSummary } from "./crd.ts";
import { assessCustomResource } from "./custom-resource.ts";
import { readRecord } from "./json.ts";
import { findStaleStatus } from "./staleness.ts";
import { type Health, HEALTHY } from "./verdict.ts";

/** Facts from other objects that the verdict depends on. */
export interface HealthContext {
  /** Of the served version of a custom resource's CRD. */
  crdVersion?: CrdVersionSummary;
  /** For a PersistentVolumeClaim: `volumeBindingMode` of its StorageClass. */
  volumeBindingMode?: string;
}

/** False for a built-in kind that is healthy by existing, so that its objects need not be read. */
export function hasHealthRules(type: ObjectType): boolean {
  return BUILT_IN_RULES.has(groupKindOf(type)) || !BUILT_IN_GROUPS.has(groupOf(type.apiVersion));
}

/**
 * Computes whether `object` has reached the state that its spec declares. Accepts any JSON as `spec` and `status`.
 * @returns A verdict whose message quotes only `status`. The message is not redacted.
 */
export function computeHealth(object: KubeObject, context: HealthContext = {}): Health {
  const group = groupOf(object.apiVersion);
  if (group === GROUP) return findStaleStatus(object) ?? assessFarspokeResource(object);
  if (!BUILT_IN_GROUPS.has(group)) return assessCustomResource(object, context.crdVersion);
  return findStaleStatus(object) ?? BUILT_IN_RULES.get(groupKindOf(object))?.({
    object,
    spec: readRecord(object.spec),
    status: readRecord(object.status),
    conditions: parseConditions(object.status),
    volumeBindingMode: context.volumeBindingMode,
  }) ?? HEALTHY;
}

function assessFarspokeResource(object: KubeObject): Health {
  const conditions = parseConditions(object.status);
  if (findCondition(conditions, "Suspended", "True")) return HEALTHY;
  const stalled = findCondition(conditions, "Stalled", "True");
  if (stalled) return reportCondition(stalled, "failed");
  const reconciling = findCondition(conditions, "Reconciling", "True");
  return reconciling ? reportCondition(reconciling) : requireCondition(conditions, "Ready");
}
