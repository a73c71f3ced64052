/** The fields of a pod template, which all workload kinds share. */
import type { Fields } from "../fixtures.ts";
import { defineList, defineMap, defineUnion, defineValue, type Field, markRequired } from "./edits.ts";

const createContainer = (id: number): Fields => ({ name: `container-${id}`, image: "example.com/app:1" });

const CONTAINER = "spec.containers.*";

const POD_TEMPLATE_FIELDS: Field[] = [
  markRequired(defineMap("metadata.labels")),
  defineMap("metadata.annotations"),
  defineMap("spec.nodeSelector"),
  defineValue("spec.serviceAccountName", "app", "worker"),
  defineValue("spec.terminationGracePeriodSeconds", 0, 30, 60),
  defineValue("spec.securityContext", { runAsUser: 1000, fsGroup: 1000 }, { runAsNonRoot: true }),
  defineList("spec.imagePullSecrets", (id) => ({ name: `registry-${id}` }), "name"),
  defineList("spec.tolerations", (id) => ({ key: `taint-${id}`, operator: "Exists" })),
  defineList("spec.initContainers", createContainer, "name"),
  defineList("spec.volumes", (id) => ({ name: `volume-${id}`, emptyDir: {} }), "name"),
  defineUnion("spec.volumes.*", "pod volume source", {
    implicit: {},
    emptyDir: { emptyDir: {} },
    configMap: { configMap: { name: "settings" } },
    hostPath: { hostPath: { path: "/data" } },
  }),
  markRequired(defineList("spec.containers", createContainer, "name")),
  markRequired(defineValue(`${CONTAINER}.image`, "example.com/app:1", "example.com/app:2")),
  defineValue(`${CONTAINER}.imagePullPolicy`, "Always", "IfNotPresent"),
  defineValue(`${CONTAINER}.command`, ["serve"], ["sh", "-c", "serve"]),
  defineValue(
    `${CONTAINER}.resources`,
    { requests: { cpu: "0.5", memory: "1024Mi" } },
    { requests: { cpu: "100m" }, limits: { cpu: 1 } },
  ),
  defineList(`${CONTAINER}.env`, (id) => ({ name: `VAR_${id}`, value: "text" }), "name"),
  defineUnion(`${CONTAINER}.env.*`, "pod env source", {
    value: { value: "text" },
    empty: { value: "" },
    null: { value: null },
    fieldRef: { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    secretKeyRef: { valueFrom: { secretKeyRef: { name: "credentials", key: "password" } } },
  }),
  defineList(
    `${CONTAINER}.ports`,
    (id) => ({ name: `port-${id}`, containerPort: 8000 + id }),
    "name",
    "containerPort",
  ),
  defineValue(`${CONTAINER}.ports.*.protocol`, "TCP", "UDP"),
  defineList(`${CONTAINER}.volumeMounts`, (id) => ({ name: "", mountPath: `/mnt/${id}` }), "mountPath"),
  defineUnion(CONTAINER, "pod readinessProbe", {
    none: {},
    httpGet: { readinessProbe: { httpGet: { path: "/ready", port: 8080 } } },
    tcpSocket: { readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 5 } },
    exec: { readinessProbe: { exec: { command: ["check"] } } },
  }),
];

/** Lists the pod template's fields for a kind that has the template at `templatePath`. */
export function listPodTemplateFields(templatePath: string): Field[] {
  return POD_TEMPLATE_FIELDS.map((field) => ({
    ...field,
    path: `${templatePath}.${field.path}`,
    label: field.label ?? `pod ${field.path}`,
  }));
}

/** Points each mount of a missing volume at another volume, or removes it if `podSpec` has none. */
export function repairVolumeMounts(podSpec: Fields): void {
  const names: string[] = (podSpec.volumes ?? []).map(({ name }: Fields) => name).sort();
  for (const container of podSpec.containers) {
    if (names.length === 0 && container.volumeMounts?.length) delete container.volumeMounts;
    for (const mount of container.volumeMounts ?? []) {
      if (!names.includes(mount.name)) mount.name = names[0];
    }
  }
}
