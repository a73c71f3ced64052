/** The built-in API groups, and the health rules of their kinds. */
import { findCondition, reportCondition, requireCondition } from "./conditions.ts";
import { readString } from "./json.ts";
import { assessPod } from "./pod.ts";
import type { HealthRule, RuleInput } from "./rule.ts";
import { createFailed, createProgressing, type Health, HEALTHY } from "./verdict.ts";
import {
  assessDaemonSet,
  assessDeployment,
  assessJob,
  assessReplicaSet,
  assessStatefulSet,
} from "./workloads.ts";

const SELECTED_NODE_ANNOTATION = "volume.kubernetes.io/selected-node";

/** The API groups that Kubernetes itself serves. CRDs define other `*.k8s.io` groups, so no pattern identifies them. */
export const BUILT_IN_GROUPS: ReadonlySet<string> = new Set([
  "",
  "admissionregistration.k8s.io",
  "apiextensions.k8s.io",
  "apiregistration.k8s.io",
  "apps",
  "authentication.k8s.io",
  "authorization.k8s.io",
  "autoscaling",
  "batch",
  "certificates.k8s.io",
  "coordination.k8s.io",
  "discovery.k8s.io",
  "events.k8s.io",
  "flowcontrol.apiserver.k8s.io",
  "internal.apiserver.k8s.io",
  "networking.k8s.io",
  "node.k8s.io",
  "policy",
  "rbac.authorization.k8s.io",
  "resource.k8s.io",
  "scheduling.k8s.io",
  "storage.k8s.io",
  "storagemigration.k8s.io",
]);

/** Rules by group and kind. A built-in kind without an entry is healthy by existing. */
export const BUILT_IN_RULES: ReadonlyMap<string, HealthRule> = new Map<string, HealthRule>([
  ["APIService.apiregistration.k8s.io", ({ conditions }) => requireCondition(conditions, "Available")],
  ["CustomResourceDefinition.apiextensions.k8s.io", assessCrd],
  ["DaemonSet.apps", assessDaemonSet],
  ["Deployment.apps", assessDeployment],
  ["HorizontalPodAutoscaler.autoscaling", assessAutoscaler],
  ["Job.batch", assessJob],
  ["PersistentVolumeClaim", assessClaim],
  ["Pod", assessPod],
  // Only the generation is checked: a budget that allows no disruption is normal on a single node.
  ["PodDisruptionBudget.policy", () => HEALTHY],
  ["ReplicaSet.apps", assessReplicaSet],
  ["ReplicationController", assessReplicaSet],
  ["Service", assessService],
  ["StatefulSet.apps", assessStatefulSet],
]);

function assessCrd({ conditions }: RuleInput): Health {
  const nameConflict = findCondition(conditions, "NamesAccepted", "False");
  return nameConflict ? reportCondition(nameConflict, "failed") : requireCondition(conditions, "Established");
}

/** Ignores `ScalingActive`: without a metrics server it is never true, and the target still runs. */
function assessAutoscaler({ conditions }: RuleInput): Health {
  const condition = findCondition(conditions, "AbleToScale", "False");
  return condition?.reason === "FailedGetScale" ? reportCondition(condition) : HEALTHY;
}

function assessClaim({ object, spec, status, volumeBindingMode }: RuleInput): Health {
  if (status.phase === "Bound") return HEALTHY;
  if (status.phase === "Lost") return createFailed("status.phase is Lost", "ClaimLost");
  // A claim that names its volume binds immediately, whatever the mode of its StorageClass.
  const isBindingDeferred = volumeBindingMode === "WaitForFirstConsumer" && !readString(spec.volumeName) &&
    !object.metadata.annotations?.[SELECTED_NODE_ANNOTATION];
  return isBindingDeferred ? HEALTHY : createProgressing("the claim is not bound yet");
}

/** Ignores `status.loadBalancer`: a cluster without a load balancer controller never sets it. */
function assessService({ spec }: RuleInput): Health {
  const isAllocating = spec.type === "LoadBalancer" && !readString(spec.clusterIP);
  return isAllocating ? createProgressing("the Service has no cluster IP yet") : HEALTHY;
}
