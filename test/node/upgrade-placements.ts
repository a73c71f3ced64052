/** The Placements that the released hub and agent deliver before an upgrade. */
import { type PlacementInput, placementOf } from "../support/hub.ts";
import { createDeployment, createJob } from "../support/node/mod.ts";
import { clusterFanout, copyOf, manifests, object, secret } from "../support/objects.ts";
import { namespace } from "../support/site.ts";

export const HUB_SECRET = { name: "payment-key", value: "correct-horse-battery" };
export const CLUSTER_VALUES = { tillCount: 4 };
/** The namespaces that the Placements declare. */
export const MANAGED_NAMESPACES = ["shop", "chart", "platform", "team-a", "team-b"];

export const WEB_DEPLOYMENT = createDeployment("shop/web", {
  container: {
    command: ["sh", "-c", 'echo "$TILL_COUNT $(cat /payment/key)"; exec sleep 2147483647'],
    envFrom: [{ configMapRef: { name: "settings" } }],
    volumeMounts: [{ name: "payment", mountPath: "/payment" }],
  },
  podSpec: { volumes: [{ name: "payment", secret: { secretName: "payment" } }] },
});

/** The only object that differs between revisions of the Placement `shop`. No pod reads it. */
export const VERSION_SECRET = secret("shop/version");

export const FANOUT_SOURCE = secret("platform/regcred", { password: "registry-password" });
export const CLUSTER_FANOUT = clusterFanout("regcred", {
  namespaceSelectors: [{ matchLabels: { tier: "app" } }],
  resources: [copyOf(FANOUT_SOURCE)],
});

const PAYMENT_KEY_EXPRESSION = `\${{ secrets["${HUB_SECRET.name}"] }}`;
const TILL_COUNT_EXPRESSION = "${{ string(cluster.values.tillCount) }}";

/** A Deployment with its configuration and Service, a Job with a TTL, and `VERSION_SECRET` with `version`. */
export function createShopPlacement(version: string): PlacementInput {
  const templates = [
    object("v1", "ConfigMap", "shop/settings", { data: { TILL_COUNT: TILL_COUNT_EXPRESSION } }),
    object("v1", "Secret", "shop/payment", { stringData: { key: PAYMENT_KEY_EXPRESSION } }),
    {
      ...VERSION_SECRET,
      stringData: { version, key: PAYMENT_KEY_EXPRESSION, tillCount: TILL_COUNT_EXPRESSION },
    },
  ];
  return placementOf("shop", {
    secrets: [HUB_SECRET.name],
    resources: [
      ...templates.map((template): Record<string, unknown> => ({ template })),
      ...manifests(
        namespace("shop"),
        WEB_DEPLOYMENT,
        object("v1", "Service", "shop/web", { spec: { selector: { app: "web" }, ports: [{ port: 80 }] } }),
        createJob("shop/seed", "true", { spec: { ttlSecondsAfterFinished: 1 } }),
      ),
    ],
  });
}

/** Output as of `helm template`: `null` for each empty value, and hooks, which the release applies as ordinary Jobs. */
export function createChartPlacement(): PlacementInput {
  const deployment = createDeployment("chart/api", {
    container: { env: null, resources: null, securityContext: null, volumeMounts: null },
    podSpec: { affinity: null, imagePullSecrets: null, nodeSelector: null, tolerations: null, volumes: null },
    spec: { strategy: null },
  });
  Object.assign(deployment.metadata, { annotations: null, creationTimestamp: null });
  Object.assign(deployment.spec.template.metadata, { annotations: null, creationTimestamp: null });
  return placementOf("chart", {
    resources: manifests(
      namespace("chart"),
      deployment,
      object("v1", "ServiceAccount", "chart/api", {
        metadata: { annotations: null },
        imagePullSecrets: null,
      }),
      object("v1", "ConfigMap", "chart/empty", { metadata: { labels: null }, data: null }),
      object("v1", "Service", "chart/api", {
        spec: { clusterIP: null, selector: { app: "api" }, ports: [{ port: 80, nodePort: null }] },
      }),
      createJob("chart/migrate", "true", {
        annotations: {
          "helm.sh/hook": "pre-install,pre-upgrade",
          "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
        },
      }),
      createJob("chart/notify", "true", { annotations: { "helm.sh/hook": "post-install" } }),
    ),
  });
}

/** A ClusterFanout that copies `FANOUT_SOURCE` into two namespaces. */
export function createPlatformPlacement(): PlacementInput {
  return placementOf("platform", {
    resources: manifests(
      namespace("platform"),
      namespace("team-a", { tier: "app" }),
      namespace("team-b", { tier: "app" }),
      FANOUT_SOURCE,
      CLUSTER_FANOUT,
    ),
  });
}
