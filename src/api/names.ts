/** The public names that Farspoke puts on, and reads from, a cluster. */

export const GROUP = "farspoke.io";
export const API_VERSION = "farspoke.io/v1alpha1";
export const DEFAULT_AGENT_NAMESPACE = "farspoke-system";
export const DEFAULT_TENANT_LABEL = "farspoke.io/tenant";

export const ANNOTATION = {
  reconcileAt: "farspoke.io/reconcile-at",
  rotateAt: "farspoke.io/rotate-at",
  mode: "farspoke.io/mode",
  deletionPolicy: "farspoke.io/deletion-policy",
  recreate: "farspoke.io/recreate",
  skipHealthCheck: "farspoke.io/skip-health-check",
  restartOnConfigChange: "farspoke.io/restart-on-config-change",
  /** On a pod template: a keyed digest of the ConfigMaps and Secrets that the pods read. */
  configDigest: "farspoke.io/config-digest",
  helmHook: "helm.sh/hook",
  helmHookWeight: "helm.sh/hook-weight",
  helmHookDeletePolicy: "helm.sh/hook-delete-policy",
  helmResourcePolicy: "helm.sh/resource-policy",
  /** On a Bundle in the agent's namespace: the Secret that holds its template scope. */
  scope: "farspoke.io/scope",
  /** On a CRD: the version of Farspoke that it came from. */
  version: "farspoke.io/version",
  lastApplied: "kubectl.kubernetes.io/last-applied-configuration",
} as const;
