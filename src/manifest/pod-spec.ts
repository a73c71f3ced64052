/** Reads the pod specs of built-in workloads. The input need not be valid. */
import { groupKindOf, isRecord, type ObjectType } from "../api/object.ts";
import { getPath, getRecords } from "../util/get-path.ts";

const TEMPLATE_PATH = ["spec", "template"];
const TEMPLATE_PATHS = new Map([
  ["Pod", []],
  ["ReplicationController", TEMPLATE_PATH],
  ["Deployment.apps", TEMPLATE_PATH],
  ["StatefulSet.apps", TEMPLATE_PATH],
  ["DaemonSet.apps", TEMPLATE_PATH],
  ["ReplicaSet.apps", TEMPLATE_PATH],
  ["Job.batch", TEMPLATE_PATH],
  ["CronJob.batch", ["spec", "jobTemplate", ...TEMPLATE_PATH]],
]);

/** A ConfigMap or Secret in the pod's namespace whose data its containers read. */
export interface ConfigReference {
  kind: "ConfigMap" | "Secret";
  name: string;
  /** Undefined if all keys are read. */
  keys?: string[];
  isOptional: boolean;
}

/** Reports whether objects of the kind are pods or create pods. */
export function isWorkload(type: ObjectType): boolean {
  return TEMPLATE_PATHS.has(groupKindOf(type));
}

/** Returns the pod template of a workload, or a Pod itself. */
export function getPodTemplate(object: ObjectType): Record<string, unknown> | undefined {
  const path = TEMPLATE_PATHS.get(groupKindOf(object));
  const template = path && getPath(object, ...path);
  return isRecord(template) ? template : undefined;
}

/** Returns the init containers and containers of a pod template. */
export function listContainers(template: unknown): Record<string, unknown>[] {
  return [...getRecords(template, "spec", "initContainers"), ...getRecords(template, "spec", "containers")];
}

/** Returns the references in `env`, `envFrom` and volumes of a pod template. */
export function listConfigReferences(template: unknown): ConfigReference[] {
  const references: ConfigReference[] = [];
  function addReference(kind: ConfigReference["kind"], selector: unknown): void {
    if (!isRecord(selector)) return;
    const name = selector.name ?? selector.secretName;
    const keys = [selector, ...getRecords(selector, "items")].flatMap(({ key }) =>
      typeof key === "string" ? key : []
    );
    if (typeof name === "string") {
      references.push({
        kind,
        name,
        keys: keys.length > 0 ? keys : undefined,
        isOptional: selector.optional === true,
      });
    }
  }
  for (const container of listContainers(template)) {
    for (const { valueFrom } of getRecords(container, "env")) {
      addReference("ConfigMap", getPath(valueFrom, "configMapKeyRef"));
      addReference("Secret", getPath(valueFrom, "secretKeyRef"));
    }
    for (const { configMapRef, secretRef } of getRecords(container, "envFrom")) {
      addReference("ConfigMap", configMapRef);
      addReference("Secret", secretRef);
    }
  }
  for (const volume of getRecords(template, "spec", "volumes")) {
    for (const { configMap, secret } of [volume, ...getRecords(volume, "projected", "sources")]) {
      addReference("ConfigMap", configMap);
      addReference("Secret", secret);
    }
  }
  return references;
}

/** Returns each ConfigMap, Secret and ServiceAccount without which a pod of the template cannot start. */
export function listPodDependencies(template: unknown): { kind: string; name: string }[] {
  const driverSecrets = getRecords(template, "spec", "volumes").flatMap((volume) => Object.values(volume))
    .map((source) => getPath(source, "secretRef") ?? getPath(source, "nodePublishSecretRef"));
  const secrets = [...getRecords(template, "spec", "imagePullSecrets"), ...driverSecrets.filter(isRecord)];
  return [
    ...listConfigReferences(template),
    ...secrets.map(({ name }) => ({ kind: "Secret", name: String(name) })),
    { kind: "ServiceAccount", name: String(getPath(template, "spec", "serviceAccountName") || "default") },
  ];
}
