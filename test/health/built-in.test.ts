import assert from "node:assert/strict";
import { computeHealth, findStaleStatus, hasHealthRules, type Health } from "../../src/health/mod.ts";
import {
  createCondition,
  createConditions,
  createObject,
  createSpecWriteMetadata,
  type ObjectParts,
} from "./fixtures.ts";

const DEPLOYMENT = "apps/v1/Deployment";
const STATEFUL_SET = "apps/v1/StatefulSet";
const DAEMON_SET = "apps/v1/DaemonSet";
const REPLICA_SET = "apps/v1/ReplicaSet";
const JOB = "batch/v1/Job";
const CLAIM = "v1/PersistentVolumeClaim";
const CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition";
const AUTOSCALER = "autoscaling/v2/HorizontalPodAutoscaler";
const BUDGET = "policy/v1/PodDisruptionBudget";
const BUNDLE = "farspoke.io/v1alpha1/Bundle";

/** Three updated and available replicas, with `status` and `spec` as overrides. */
function createReplicas(status: object = {}, spec: object = {}): ObjectParts {
  const counts = { replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 3 };
  return { spec: { replicas: 3, ...spec }, status: { observedGeneration: 2, ...counts, ...status } };
}

/** Updated and available pods on two nodes, with `status` and `spec` as overrides. */
function createDaemons(status: object = {}, spec: object = {}): ObjectParts {
  const counts = { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberReady: 2, numberAvailable: 2 };
  return { spec, status: { observedGeneration: 2, ...counts, ...status } };
}

function createStatus(...conditions: string[]): ObjectParts {
  return { status: { conditions: createConditions(...conditions) } };
}

const timedOut = createConditions("Progressing=False:ProgressDeadlineExceeded");
const onDelete = { updateStrategy: { type: "OnDelete" } };
const partitioned = { updateStrategy: { rollingUpdate: { partition: 2 } } };
const twoRevisions = { currentRevision: "a", updateRevision: "b" };

const cases: [type: string, description: string, parts: ObjectParts, expected: Health["state"]][] = [
  [DEPLOYMENT, "all pods updated and available", createReplicas(), "healthy"],
  [DEPLOYMENT, "no status", {}, "progressing"],
  [DEPLOYMENT, "zero replicas", { spec: { replicas: 0 }, status: { observedGeneration: 2 } }, "healthy"],
  [DEPLOYMENT, "an outdated pod", createReplicas({ updatedReplicas: 2 }), "progressing"],
  [DEPLOYMENT, "an unavailable pod", createReplicas({ availableReplicas: 2 }), "progressing"],
  [DEPLOYMENT, "a surplus pod", createReplicas({ replicas: 4 }), "progressing"],
  [
    DEPLOYMENT,
    "Available=False",
    createReplicas({ conditions: createConditions("Available=False") }),
    "progressing",
  ],
  [DEPLOYMENT, "an exceeded deadline", createReplicas({ conditions: timedOut }), "failed"],
  [
    DEPLOYMENT,
    "an exceeded deadline of an earlier generation",
    createReplicas({ conditions: timedOut, observedGeneration: 1 }),
    "progressing",
  ],
  [
    DEPLOYMENT,
    "a pause after the rollout",
    createReplicas({ conditions: createConditions("Progressing=Unknown:DeploymentPaused") }, {
      paused: true,
    }),
    "healthy",
  ],
  [
    DEPLOYMENT,
    "a pause before the rollout",
    createReplicas({ updatedReplicas: 0 }, { paused: true }),
    "progressing",
  ],
  [STATEFUL_SET, "all pods updated and available", createReplicas({}, { minReadySeconds: 30 }), "healthy"],
  [
    STATEFUL_SET,
    "ready pods within minReadySeconds",
    createReplicas({ availableReplicas: 0 }, { minReadySeconds: 30 }),
    "progressing",
  ],
  [
    STATEFUL_SET,
    "all pods at the previous revision",
    createReplicas({ ...twoRevisions, updatedReplicas: undefined, currentReplicas: 3 }),
    "progressing",
  ],
  [
    STATEFUL_SET,
    "the pods above the partition updated",
    createReplicas({ ...twoRevisions, updatedReplicas: 1 }, partitioned),
    "healthy",
  ],
  [STATEFUL_SET, "outdated pods under OnDelete", createReplicas({ updatedReplicas: 0 }, onDelete), "healthy"],
  [STATEFUL_SET, "an unready pod", createReplicas({ readyReplicas: 2 }), "progressing"],
  [DAEMON_SET, "all pods updated and available", createDaemons(), "healthy"],
  [
    DAEMON_SET,
    "no eligible node",
    { status: { observedGeneration: 2, desiredNumberScheduled: 0 } },
    "healthy",
  ],
  [DAEMON_SET, "an outdated pod", createDaemons({ updatedNumberScheduled: 1 }), "progressing"],
  [
    DAEMON_SET,
    "outdated pods under OnDelete",
    createDaemons({ updatedNumberScheduled: 0 }, onDelete),
    "healthy",
  ],
  [DAEMON_SET, "an unavailable pod", createDaemons({ numberAvailable: 1 }), "progressing"],
  [REPLICA_SET, "all pods available", createReplicas(), "healthy"],
  [
    REPLICA_SET,
    "ReplicaFailure=True",
    createReplicas({ conditions: createConditions("ReplicaFailure=True") }),
    "progressing",
  ],
  [JOB, "an active pod", { status: { active: 1 } }, "progressing"],
  [JOB, "Complete=True", createStatus("Complete=True"), "healthy"],
  [JOB, "Failed=True", createStatus("Failed=True"), "failed"],
  [JOB, "FailureTarget=True", createStatus("FailureTarget=True"), "failed"],
  [JOB, "a completed suspension", { spec: { suspend: true }, ...createStatus("Suspended=True") }, "healthy"],
  [JOB, "an active pod during suspension", { spec: { suspend: true }, status: { active: 1 } }, "progressing"],
  [CLAIM, "phase Bound", { status: { phase: "Bound" } }, "healthy"],
  [CLAIM, "phase Pending", { status: { phase: "Pending" } }, "progressing"],
  [CLAIM, "phase Lost", { status: { phase: "Lost" } }, "failed"],
  ["v1/Service", "no load balancer address", {
    spec: { type: "LoadBalancer", clusterIP: "10.43.0.9" },
    status: { loadBalancer: {} },
  }, "healthy"],
  ["v1/Service", "no cluster IP", { spec: { type: "LoadBalancer" } }, "progressing"],
  [
    AUTOSCALER,
    "no metrics",
    createStatus("AbleToScale=True", "ScalingActive=False:FailedGetResourceMetric"),
    "healthy",
  ],
  [AUTOSCALER, "no target", createStatus("AbleToScale=False:FailedGetScale"), "progressing"],
  [BUDGET, "no disruption allowed", createStatus("DisruptionAllowed=False:InsufficientPods"), "healthy"],
  [BUDGET, "an earlier generation", { status: { observedGeneration: 1 } }, "progressing"],
  [CRD, "Established=True", createStatus("Established=True"), "healthy"],
  [CRD, "NamesAccepted=False", createStatus("NamesAccepted=False"), "failed"],
  ["apiregistration.k8s.io/v1/APIService", "Available=False", createStatus("Available=False"), "progressing"],
  ["batch/v1/CronJob", "no status", {}, "healthy"],
  [BUNDLE, "no status", {}, "progressing"],
  [BUNDLE, "Ready=True", createStatus("Ready=True", "Healthy=False"), "healthy"],
  [BUNDLE, "Reconciling=True", createStatus("Ready=True", "Reconciling=True"), "progressing"],
  [BUNDLE, "Stalled=True", createStatus("Ready=False", "Stalled=True"), "failed"],
  [BUNDLE, "Suspended=True", createStatus("Ready=False", "Stalled=True", "Suspended=True"), "healthy"],
];

for (const [type, description, parts, expected] of cases) {
  Deno.test(`${type} with ${description} is ${expected}`, () => {
    assert.equal(computeHealth(createObject(type, parts)).state, expected);
  });
}

Deno.test("an exceeded deadline is terminal only if it is not older than the spec", () => {
  const conditions = [
    createCondition("Progressing=False:ProgressDeadlineExceeded", { lastUpdateTime: "2030-01-01T10:00:00Z" }),
  ];
  const computeState = (specTime: string) =>
    computeHealth(
      createObject(DEPLOYMENT, {
        ...createReplicas({ conditions }),
        metadata: createSpecWriteMetadata(specTime),
      }),
    ).state;
  assert.equal(computeState("2030-01-01T09:50:00Z"), "failed");
  assert.equal(computeState("2030-01-01T10:05:00Z"), "progressing");
});

Deno.test("a WaitForFirstConsumer claim is healthy until a node or a volume is selected", () => {
  const computeState = (parts: ObjectParts, volumeBindingMode = "WaitForFirstConsumer") =>
    computeHealth(createObject(CLAIM, { status: { phase: "Pending" }, ...parts }), { volumeBindingMode })
      .state;
  const annotations = { "volume.kubernetes.io/selected-node": "node-1" };
  assert.equal(computeState({}), "healthy");
  assert.equal(computeState({}, "Immediate"), "progressing");
  assert.equal(computeState({ metadata: { annotations } }), "progressing");
  assert.equal(computeState({ spec: { volumeName: "disk-1" } }), "progressing");
});

Deno.test("a workload's message quotes the count from status and not the one from spec", () => {
  assert.deepEqual(computeHealth(createObject(DEPLOYMENT, createReplicas({}, { replicas: 4821 }))), {
    state: "progressing",
    reason: "InProgress",
    message: "not all pods are updated: status.updatedReplicas is 3",
  });
});

Deno.test("hasHealthRules is false only for built-in kinds that are healthy by existing", () => {
  const withoutRules = [
    "v1/ConfigMap",
    "v1/Secret",
    "rbac.authorization.k8s.io/v1/Role",
    "networking.k8s.io/v1/Ingress",
  ];
  const withRules = [
    DEPLOYMENT,
    BUNDLE,
    "gateway.networking.k8s.io/v1/HTTPRoute",
    "autoscaling.k8s.io/v1/VerticalPodAutoscaler",
    "example.com/v1/ConfigMap",
  ];
  assert.deepEqual(
    [...withoutRules, ...withRules].filter((type) => hasHealthRules(createObject(type))),
    withRules,
  );
});

Deno.test("findStaleStatus reports deletion and an earlier generation, and ignores the rest of status", () => {
  const findState = (parts: ObjectParts) =>
    findStaleStatus(createObject("example.com/v1/Queue", parts))?.state;
  const staleReady = createCondition("Ready=True", { observedGeneration: 1 });
  assert.equal(findState({ metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } }), "progressing");
  assert.equal(findState({ status: { observedGeneration: 1 } }), "progressing");
  assert.equal(findState({ status: { conditions: [staleReady] } }), "progressing");
  assert.equal(findState({ status: { observedGeneration: 2, phase: "Failed" } }), undefined);
  assert.equal(findState({}), undefined);
});
