/** The kinds that sequences are generated for. */
import type { LiveObject } from "../../support/site.ts";
import type { Fields } from "../fixtures.ts";
import { WIDGET_API_VERSION } from "../widget-crd.ts";
import {
  defineList,
  defineMap,
  defineUnion,
  defineValue,
  type Edit,
  type Field,
  markRequired,
} from "./edits.ts";
import { listPodTemplateFields, repairVolumeMounts } from "./pod-template.ts";

export interface KindModel {
  apiVersion: string;
  kind: string;
  /** The fields that every manifest starts with. */
  base: Fields;
  fields: Field[];
  /** Edits that are not derived from `fields`. */
  extraEdits?: Edit[];
  /** Restores the references between fields after an edit. */
  repair?(object: LiveObject): void;
  /** A defect of `kubectl apply` that these manifests trigger. See `oracle.ts`. */
  kubectlDefect?: "duplicateMergeKeys" | "staleStringData";
}

const RBAC_GROUP = "rbac.authorization.k8s.io";
const LABELS = { app: "shop" };
const WORKLOAD_SPEC = { selector: { matchLabels: LABELS }, template: { metadata: { labels: LABELS } } };

const defineInvalidEdit = (name: string, mutate: Edit["mutate"]): Edit => ({
  name,
  usage: ["invalid"],
  mutate,
});

function defineWorkload(kind: string, spec: Fields, fields: Field[]): KindModel {
  return {
    apiVersion: "apps/v1",
    kind,
    base: { spec: { ...WORKLOAD_SPEC, ...spec } },
    fields: [...fields, ...listPodTemplateFields("spec.template")],
    repair: (object) => repairVolumeMounts(object.spec.template.spec),
    extraEdits: [
      defineInvalidEdit(`change the immutable ${kind} selector`, ({ spec }) => {
        spec.selector.matchLabels.app = spec.template.metadata.labels.app = "other";
      }),
      defineInvalidEdit("misspell imagePullPolicy", ({ spec }) => {
        spec.template.spec.containers[0].imagePullPolicy = "Allways";
      }),
    ],
  };
}

const createIngressPath = (id: number): Fields => ({
  path: `/${id}`,
  pathType: "Prefix",
  backend: { service: { name: "shop", port: { number: 80 } } },
});

const REGULAR_MODELS: KindModel[] = [
  defineWorkload("Deployment", {}, [
    defineValue("spec.replicas", 0, 1, 3),
    defineUnion("spec", "Deployment strategy", {
      default: {},
      Recreate: { strategy: { type: "Recreate" } },
      RollingUpdate: { strategy: { type: "RollingUpdate" } },
      maxSurge: { strategy: { rollingUpdate: { maxSurge: 2 } } },
    }),
  ]),
  defineWorkload("StatefulSet", {
    serviceName: "shop",
    volumeClaimTemplates: [{
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    }],
  }, [
    defineUnion("spec", "StatefulSet updateStrategy", {
      default: {},
      OnDelete: { updateStrategy: { type: "OnDelete" } },
      partition: { updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 1 } } },
    }),
  ]),
  defineWorkload("DaemonSet", {}, [
    defineUnion("spec", "DaemonSet updateStrategy", {
      default: {},
      OnDelete: { updateStrategy: { type: "OnDelete" } },
      maxUnavailable: { updateStrategy: { rollingUpdate: { maxUnavailable: 2 } } },
    }),
  ]),
  {
    apiVersion: "batch/v1",
    kind: "CronJob",
    base: { spec: { jobTemplate: { spec: { template: { spec: { restartPolicy: "Never" } } } } } },
    fields: [
      markRequired(defineValue("spec.schedule", "0 * * * *", "@daily")),
      defineValue("spec.suspend", true, false),
      defineValue("spec.jobTemplate.spec.ttlSecondsAfterFinished", 0, 600),
      ...listPodTemplateFields("spec.jobTemplate.spec.template"),
    ],
    repair: (object) => repairVolumeMounts(object.spec.jobTemplate.spec.template.spec),
  },
  {
    apiVersion: "v1",
    kind: "Service",
    base: { spec: {} },
    fields: [
      defineMap("spec.selector"),
      markRequired(
        defineList("spec.ports", (id) => ({ name: `port-${id}`, port: 8000 + id }), "name", "port"),
      ),
      defineValue("spec.ports.*.targetPort", 9000, "http"),
      defineValue("spec.ports.*.protocol", "TCP", "UDP"),
      defineUnion("spec", "Service type", {
        default: {},
        ClusterIP: { type: "ClusterIP", clusterIP: "" },
        NodePort: { type: "NodePort" },
        LoadBalancer: { type: "LoadBalancer", externalTrafficPolicy: "Local" },
        ExternalName: { type: "ExternalName", externalName: "shop.example.com" },
      }),
      defineUnion("spec", "Service sessionAffinity", {
        default: {},
        None: { sessionAffinity: "None" },
        ClientIP: { sessionAffinity: "ClientIP" },
      }),
    ],
    extraEdits: [
      defineInvalidEdit("set a Service port out of range", ({ spec }) => spec.ports[0].port = 70_000),
    ],
  },
  {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    base: {},
    fields: [
      defineValue("spec.ingressClassName", "nginx", "traefik"),
      markRequired(defineList(
        "spec.rules",
        (id) => ({ host: `host-${id}.example.com`, http: { paths: [createIngressPath(id)] } }),
        "host",
      )),
      defineList("spec.tls", (id) => ({ hosts: [`host-${id}.example.com`], secretName: `tls-${id}` })),
      defineUnion("spec", "Ingress defaultBackend", {
        portNumber: { defaultBackend: { service: { name: "shop", port: { number: 80 } } } },
        portName: { defaultBackend: { service: { name: "shop", port: { name: "http" } } } },
        resource: {
          defaultBackend: { resource: { apiGroup: "example.com", kind: "Bucket", name: "assets" } },
        },
      }),
    ],
  },
  {
    apiVersion: "v1",
    kind: "ConfigMap",
    base: {},
    fields: [
      defineMap("metadata.labels"),
      defineMap("metadata.annotations"),
      defineMap("data"),
    ],
    extraEdits: [{
      name: "move ConfigMap data to binaryData",
      usage: ["manifest"],
      mutate(object) {
        if (!object.data || object.binaryData) return;
        object.binaryData = object.data;
        delete object.data;
      },
    }],
  },
  {
    apiVersion: "v1",
    kind: "Secret",
    base: {},
    fields: [defineMap("data"), defineValue("type", "Opaque")],
    extraEdits: [
      defineInvalidEdit("change the immutable Secret type", (object) => object.type = "example.com/x"),
    ],
  },
  {
    apiVersion: "v1",
    kind: "ServiceAccount",
    base: {},
    fields: [
      defineValue("automountServiceAccountToken", true, false),
      defineList("secrets", (id) => ({ name: `token-${id}` }), "name"),
      defineList("imagePullSecrets", (id) => ({ name: `registry-${id}` })),
    ],
  },
  {
    apiVersion: `${RBAC_GROUP}/v1`,
    kind: "Role",
    base: {},
    fields: [
      defineList("rules", (id) => ({ apiGroups: [""], resources: [`resource${id}`], verbs: ["get"] })),
      markRequired(defineValue("rules.*.verbs", ["get"], ["get", "list", "watch"])),
    ],
  },
  {
    apiVersion: `${RBAC_GROUP}/v1`,
    kind: "RoleBinding",
    base: { roleRef: { apiGroup: RBAC_GROUP, kind: "Role", name: "reader" } },
    fields: [
      defineList("subjects", (id) => ({ kind: "User", name: `subject-${id}` }), "name"),
      defineUnion("subjects.*", "RoleBinding subject", {
        User: { kind: "User" },
        ServiceAccount: { kind: "ServiceAccount", namespace: "default" },
      }),
    ],
    extraEdits: [defineInvalidEdit("change the immutable roleRef", ({ roleRef }) => roleRef.name = "writer")],
  },
  {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    base: { spec: { podSelector: {} } },
    fields: [
      defineValue("spec.podSelector", { matchLabels: LABELS }, {
        matchExpressions: [{ key: "app", operator: "Exists" }],
      }),
      defineValue("spec.policyTypes", ["Ingress"], ["Ingress", "Egress"]),
      defineList("spec.egress", (id) => ({ ports: [{ port: 8000 + id }], to: [{ podSelector: {} }] })),
    ],
  },
  {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    base: {
      spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "shop" }, maxReplicas: 9 },
    },
    fields: [
      defineValue("spec.minReplicas", 1, 2),
      defineList("spec.metrics", (id) => ({
        type: "Pods",
        pods: { metric: { name: `metric-${id}` }, target: { type: "AverageValue", averageValue: "1000m" } },
      })),
      defineValue("spec.behavior", { scaleDown: { stabilizationWindowSeconds: 60 } }, {
        scaleUp: { policies: [{ type: "Pods", value: 2, periodSeconds: 30 }] },
      }),
    ],
  },
  {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    base: { spec: {} },
    fields: [
      defineValue("spec.selector", { matchLabels: LABELS }, { matchLabels: { tier: "web" } }),
      defineUnion("spec", "PodDisruptionBudget limit", {
        minAvailable: { minAvailable: 1 },
        maxUnavailable: { maxUnavailable: "25%" },
        nullMinAvailable: { minAvailable: null, maxUnavailable: 1 },
      }),
    ],
  },
  {
    apiVersion: WIDGET_API_VERSION,
    kind: "Widget",
    base: { spec: { region: "north" } },
    fields: [
      defineValue("spec.size", 0, 5),
      defineValue("spec.mode", "auto", "manual"),
      defineValue("spec.note", "first", "second"),
      defineMap("spec.settings"),
      defineMap("spec.selector"),
      defineValue("spec.retry", { limit: 5 }, { delay: "1s" }),
      defineValue("spec.values", { nested: { a: 1, list: [1, 2] } }, { nested: { b: true } }, {
        nested: "text",
      }),
      defineValue("spec.values.extra", { a: 1 }, [{ name: "a" }], "text"),
      defineList("spec.tags", (id) => `tag-${id}`),
      defineList("spec.extraEnv", (id) => ({ name: `VAR_${id}`, value: "text" }), "name"),
      defineValue("spec.extraEnv.*.value", "text", "other"),
      defineList("spec.endpoints", (id) => ({ name: `endpoint-${id}`, port: 8000 + id }), "name", "port"),
      defineValue("spec.endpoints.*.protocol", "TCP", "UDP"),
      defineValue("spec.endpoints.*.path", "/a", "/b"),
      defineUnion("spec", "Widget source", {
        none: {},
        git: { source: { git: { url: "https://example.com/shop.git" } } },
        image: { source: { image: { reference: "example.com/shop:1" } } },
      }),
    ],
    extraEdits: [
      defineInvalidEdit("change the immutable Widget region", ({ spec }) => spec.region = "south"),
    ],
  },
];

/** Defines the edits that add, change and remove an item with a repeated merge key in `getItems(object)`. */
function defineDuplicateEdits(
  label: string,
  getItems: (object: LiveObject) => Fields[],
  keyField: string,
  createOverrides: (id: number) => Fields,
): Edit[] {
  const onDuplicate = (mutate: (items: Fields[], index: number, id: number) => void): Edit["mutate"] => {
    return (object, { random, allocateId }) => {
      const items = getItems(object);
      const indexes = [...items.keys()]
        .filter((index) => items.filter((item) => item[keyField] === items[index]![keyField]).length > 1);
      if (indexes.length > 0) mutate(items, random.pick(indexes), allocateId());
    };
  };
  return [
    {
      name: `duplicate ${label}`,
      usage: ["manifest", "blank"],
      mutate(object, { random, allocateId }) {
        const items = getItems(object);
        // A port can have at most two names.
        if (keyField === "containerPort" && items.length > 1) return;
        items.push({ ...random.pick(items), ...createOverrides(allocateId()) });
      },
    },
    {
      name: `remove a duplicate ${label}`,
      usage: ["manifest"],
      mutate: onDuplicate((items, index) => items.splice(index, 1)),
    },
  ];
}

const getContainer = (object: LiveObject): Fields => object.spec.template.spec.containers[0];

const DEFECT_MODELS: KindModel[] = [
  {
    apiVersion: "apps/v1",
    kind: "Deployment",
    kubectlDefect: "duplicateMergeKeys",
    base: {
      spec: {
        ...WORKLOAD_SPEC,
        template: {
          ...WORKLOAD_SPEC.template,
          spec: {
            imagePullSecrets: [{ name: "registry" }, { name: "mirror" }],
            containers: [{
              name: "main",
              image: "example.com/app:1",
              env: [{ name: "HOST", value: "db" }, { name: "URL", value: "https://$(HOST)" }],
              ports: [{ name: "http", containerPort: 8080 }],
            }],
          },
        },
      },
    },
    fields: [],
    extraEdits: [
      ...defineDuplicateEdits("env name", (object) => getContainer(object).env, "name", (id) => ({
        value: `value-${id}`,
      })),
      ...defineDuplicateEdits(
        "containerPort",
        (object) => getContainer(object).ports,
        "containerPort",
        (id) => ({
          name: `port-${id}`,
        }),
      ),
      ...defineDuplicateEdits(
        "imagePullSecret",
        (object) => object.spec.template.spec.imagePullSecrets,
        "name",
        () => ({}),
      ),
    ],
  },
  {
    apiVersion: "v1",
    kind: "Service",
    kubectlDefect: "duplicateMergeKeys",
    base: { spec: { ports: [{ name: "dns", port: 53 }] } },
    fields: [],
    extraEdits: [{
      name: "add or remove a Service port with the same number and another protocol",
      usage: ["manifest", "blank"],
      mutate({ spec: { ports } }) {
        if (ports.length > 1) ports.pop();
        else ports.push({ name: "dns-udp", port: 53, protocol: "UDP" });
      },
    }],
  },
  {
    apiVersion: "v1",
    kind: "Secret",
    kubectlDefect: "staleStringData",
    base: {},
    fields: [defineMap("stringData")],
  },
];

export const KIND_MODELS: KindModel[] = [...REGULAR_MODELS, ...DEFECT_MODELS];
