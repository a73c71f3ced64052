/** The order in which kinds are applied. */
import { BUNDLE, CLUSTER_FANOUT, FANOUT } from "../api/kinds.ts";
import { groupKindOf, groupOf, type ObjectType } from "../api/object.ts";

/**
 * Objects are applied in ascending stages and removed in descending ones. Custom resources follow the workloads, so
 * that their operator still runs when they are finalized. Nested owners follow the ClusterProviders that they use.
 */
export const STAGE = {
  definitions: 0,
  configuration: 1,
  bindings: 2,
  workloads: 3,
  customResources: 4,
  owners: 5,
  registration: 6,
} as const;

export const CRD_GROUP_KIND = "CustomResourceDefinition.apiextensions.k8s.io";
const CONFIGURATION_KINDS = new Set(["ConfigMap", "LimitRange", "ResourceQuota", "Secret", "ServiceAccount"]);
const OWNER_KINDS = new Set([BUNDLE, CLUSTER_FANOUT, FANOUT].map(groupKindOf));

/** Reports whether Kubernetes itself serves the kind, based on its group. */
export function isBuiltIn({ apiVersion }: ObjectType): boolean {
  return /^([a-z]*|(rbac\.authorization|flowcontrol\.apiserver|[a-z]+)\.k8s\.io)$/.test(groupOf(apiVersion));
}

/** Returns a value of `STAGE`. */
export function getStage(type: ObjectType): number {
  const groupKind = groupKindOf(type);
  const group = groupOf(type.apiVersion);
  if (groupKind === CRD_GROUP_KIND || groupKind === "Namespace") return STAGE.definitions;
  if (CONFIGURATION_KINDS.has(groupKind) || type.kind.endsWith("Class")) return STAGE.configuration;
  // The server lets a tenant bind only a role that exists.
  if (group === "rbac.authorization.k8s.io") {
    return type.kind.endsWith("Binding") ? STAGE.bindings : STAGE.configuration;
  }
  if (group === "admissionregistration.k8s.io" || group === "apiregistration.k8s.io") {
    return STAGE.registration;
  }
  if (OWNER_KINDS.has(groupKind)) return STAGE.owners;
  return isBuiltIn(type) ? STAGE.workloads : STAGE.customResources;
}

/** Returns one array for each stage, indexed by `STAGE`. */
export function groupByStage<T extends { ref: ObjectType }>(items: Iterable<T>): T[][] {
  const stages = Object.values(STAGE).map((): T[] => []);
  for (const group of Map.groupBy(items, ({ ref }) => groupKindOf(ref)).values()) {
    const stage = getStage(group[0]!.ref);
    stages[stage] = stages[stage]!.concat(group);
  }
  return stages;
}
