/** The objects that run an agent inside its cluster. */
import { crds } from "../api/crd.ts";
import { type KubeObject, NAMESPACE } from "../api/object.ts";
import { IMAGE_STATE_DIR, IMAGE_USER } from "./image.ts";
import { ROLES } from "./roles.ts";

export interface InstallOptions {
  namespace: string;
  image: string;
  replicas: number;
  /** A Secret in `namespace` whose key `token` holds a join token. */
  joinSecret?: string;
  /** The cluster's name. */
  name?: string;
}

const AGENT = "farspoke-agent";
const PORT = 9440;
const RBAC = "rbac.authorization.k8s.io";
const labels = { "app.kubernetes.io/name": "farspoke", "app.kubernetes.io/component": "agent" };

export function installManifests(options: InstallOptions): KubeObject[] {
  const { namespace } = options;
  const aggregated = { [`${RBAC}/aggregate-to-admin`]: "true", [`${RBAC}/aggregate-to-edit`]: "true" };
  const clusterRole = { apiVersion: `${RBAC}/v1`, kind: "ClusterRole" };
  return [
    { ...NAMESPACE, metadata: { name: namespace } },
    ...crds(),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: AGENT, namespace, labels } },
    { ...clusterRole, metadata: { name: AGENT, labels }, rules: ROLES.agent },
    {
      ...clusterRole,
      metadata: { name: "farspoke-tenant", labels: { ...labels, ...aggregated } },
      rules: ROLES.tenant,
    },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: AGENT, labels },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: AGENT },
      subjects: [{ kind: "ServiceAccount", name: AGENT, namespace }],
    },
    deployment(options),
  ];
}

function deployment(options: InstallOptions): KubeObject {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: AGENT, namespace: options.namespace, labels },
    spec: {
      replicas: options.replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: AGENT,
          // A Service named farspoke would set FARSPOKE_* variables, which are flags.
          enableServiceLinks: false,
          securityContext: {
            runAsNonRoot: true,
            runAsUser: IMAGE_USER,
            runAsGroup: IMAGE_USER,
            fsGroup: IMAGE_USER,
            fsGroupChangePolicy: "OnRootMismatch",
            seccompProfile: { type: "RuntimeDefault" },
          },
          containers: [container(options)],
          volumes: [{ name: "state", emptyDir: {} }],
        },
      },
    },
  };
}

function container({ namespace, image, joinSecret, name }: InstallOptions): Record<string, unknown> {
  const join = { name: "FARSPOKE_JOIN", valueFrom: { secretKeyRef: { name: joinSecret, key: "token" } } };
  return {
    name: "agent",
    image,
    imagePullPolicy: "IfNotPresent",
    args: [
      "agent",
      `--namespace=${namespace}`,
      `--state-dir=${IMAGE_STATE_DIR}`,
      `--listen=:${PORT}`,
      ...(name ? [`--name=${name}`] : []),
    ],
    ...(joinSecret && { env: [join] }),
    ports: [{ name: "http", containerPort: PORT }],
    livenessProbe: { httpGet: { path: "/healthz", port: "http" }, timeoutSeconds: 5, failureThreshold: 6 },
    readinessProbe: { httpGet: { path: "/readyz", port: "http" }, timeoutSeconds: 5 },
    resources: { requests: { cpu: "10m", memory: "96Mi" }, limits: { memory: "1Gi" } },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"] },
    },
    volumeMounts: [{ name: "state", mountPath: IMAGE_STATE_DIR }],
  };
}
