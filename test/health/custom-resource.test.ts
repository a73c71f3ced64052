import assert from "node:assert/strict";
import { computeHealth, type Health, summarizeCrdVersion } from "../../src/health/mod.ts";
import { createCondition, createConditions, createObject, createSpecWriteMetadata } from "./fixtures.ts";

const QUEUE = "example.com/v1/Queue";
const END_TIME = "2030-01-01T10:00:00Z";

const conditionCases: Record<Health["state"], string[]> = {
  healthy: [
    "Ready=True",
    "Ready=true",
    "Ready=True BackupFailed=True MetricsAvailable=False",
    "Ready=True Progressing=True:Updating",
    "Available=True Degraded=False Progressing=False",
    "Available=True Progressing=True:NewReplicaSetAvailable",
    "NoErrors=True",
    "Active=False",
    "BackupReady=Unknown",
    "BackupReady=False:BackupDisabled",
    "ResizeFailed=True:ResizeSucceeded",
  ],
  progressing: [
    "Ready=False:Failed",
    "Ready=Unknown",
    "Ready=True Synced=False",
    "Ready=True Degraded=True",
    "Ready=True Reconciling=True",
    "Degraded=True:OneReplicaAvailable",
    "Available=True Progressing=True:ReplicaSetUpdated",
    "Available=True Progressing=False:Aborted",
    "Accepted=Unknown",
    "NotReady=True",
    "NoErrors=False",
    "Failed=True",
    "Completed=Unknown",
    "Complete=True:ImportFailed",
    "Upgrading=True",
    "example.com/brokers-ready=False",
    "Published=False:UploadFailed",
  ],
  failed: ["Ready=False Stalled=True", "Available=True Progressing=False:ProgressDeadlineExceeded"],
};

for (const [expected, texts] of Object.entries(conditionCases)) {
  for (const text of texts) {
    Deno.test(`a custom resource with ${text} is ${expected}`, () => {
      const status = { conditions: createConditions(...text.split(" ")) };
      assert.equal(computeHealth(createObject(QUEUE, { status })).state, expected);
    });
  }
}

function createObserved(text: string, observedGeneration: number): Record<string, unknown> {
  return createCondition(text, { observedGeneration });
}

const currentReady = [createObserved("Ready=True", 2)];

const statusCases: Record<Health["state"], unknown[]> = {
  healthy: [
    undefined,
    { phase: "Running" },
    { phase: "ScaledDown" },
    { phase: "ProvisioningComplete" },
    { state: "NoError", error: "" },
    { health: "yellow" },
    { state: 1 },
    { phase: "Suspended", brokerStatus: "Missing" },
    { history: [{ phase: "Failed" }], lastError: "timeout" },
    { replicas: 4, updatedReplicas: 1, expectedUpdatedReplicas: 1 },
    { observedGeneration: "5f7c9d" },
    { phase: "Pending", conditions: currentReady },
    { conditions: [createObserved("Ready=True", 0)] },
    { conditions: [...currentReady, createObserved("Stalled=True", 1)] },
    { parents: [{ conditions: [createObserved("Accepted=True", 2)] }] },
  ],
  progressing: [
    { phase: "Degraded" },
    { phase: "Degraded", conditions: currentReady },
    { phase: "Upgrading", conditions: currentReady },
    { phase: "Failed", observedGeneration: 2 },
    { phase: "Failed", completionTime: END_TIME },
    { phase: "Failed", completionTime: END_TIME, observedGeneration: 1 },
    { state: "CONFIG_ERROR" },
    { state: "TimedOut" },
    { state: "Warning" },
    { state: "Waiting until the brokers are ready" },
    { state: 2, reason: "unknown exchange" },
    { health: "red" },
    { syncStatus: "OutOfSync" },
    { ready: false },
    { failed: true },
    { brokersReady: "1/3" },
    { error: { message: "quota exceeded" } },
    { replicas: 3, readyReplicas: 2 },
    { desiredNumberScheduled: 3, numberReady: 2 },
    { brokers: { east: { state: "Offline" } } },
    { observedGeneration: "1" },
    { observedGeneration: 2, conditions: [createObserved("Ready=True", 1)] },
    { conditions: [createObserved("Accepted=True", 1)] },
    { conditions: [createObserved("Stalled=True", 1)] },
    { observedGeneration: 1, conditions: createConditions("Stalled=True") },
    { parents: [{ conditions: [createObserved("Accepted=True", 1)] }] },
    { parents: [{ conditions: createConditions("Accepted=True", "ResolvedRefs=False") }] },
  ],
  failed: [
    { phase: "Failed", completionTime: END_TIME, observedGeneration: 2 },
    { conditions: createConditions("Succeeded=False"), completionTime: END_TIME, observedGeneration: 2 },
    { observedGeneration: 1, conditions: [createObserved("Stalled=True", 2)] },
  ],
};

for (const [expected, statuses] of Object.entries(statusCases)) {
  for (const status of statuses) {
    Deno.test(`a custom resource at generation 2 with status ${JSON.stringify(status)} is ${expected}`, () => {
      assert.equal(computeHealth(createObject(QUEUE, { status })).state, expected);
    });
  }
}

Deno.test("the verdict has the reason and message of Ready, even if status.observedGeneration lags", () => {
  const conditions = [
    createObserved("Reconciling=True", 2),
    createCondition("Ready=False:DiskFull", { message: "no space left", observedGeneration: 2 }),
  ];
  assert.deepEqual(computeHealth(createObject(QUEUE, { status: { observedGeneration: -1, conditions } })), {
    state: "progressing",
    reason: "DiskFull",
    message: "no space left",
  });
});

Deno.test("a Stalled condition without a generation is not terminal if it is older than the spec", () => {
  const status = { conditions: [createCondition("Stalled=True", { lastTransitionTime: END_TIME })] };
  const metadata = createSpecWriteMetadata("2030-01-01T11:00:00Z");
  assert.equal(computeHealth(createObject(QUEUE, { metadata, status })).state, "progressing");
});

Deno.test("Available=False is ignored for a resource that is scaled to zero", () => {
  const status = { conditions: createConditions("Available=False") };
  assert.equal(computeHealth(createObject(QUEUE, { spec: { replicas: 0 }, status })).state, "healthy");
});

function createCrd(columns: Record<string, string>, subresources: object = { status: {} }) {
  const additionalPrinterColumns = Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath }));
  const versions = [
    { name: "v1alpha1", served: false },
    { name: "v1beta1", served: true },
    { name: "v1", served: true, subresources, additionalPrinterColumns },
  ];
  return createObject("apiextensions.k8s.io/v1/CustomResourceDefinition", {
    spec: { group: "example.com", versions },
  });
}

function computeState(crd: ReturnType<typeof createCrd>, status?: unknown): Health["state"] {
  const crdVersion = summarizeCrdVersion(crd, "example.com/v1");
  return computeHealth(createObject(QUEUE, { status }), { crdVersion }).state;
}

const READY_PATH = '.status.conditions[?(@.type=="Ready")].status';

Deno.test("a resource without status is progressing if its CRD prints its readiness", () => {
  assert.equal(computeState(createCrd({ READY: READY_PATH })), "progressing");
  assert.equal(computeState(createCrd({ Phase: ".status.phase" })), "progressing");
  assert.equal(computeState(createCrd({ Phase: ".status.phase" }), { phase: "Up" }), "healthy");
});

Deno.test("a resource without status is healthy if its CRD prints no readiness", () => {
  const columns = {
    Age: ".metadata.creationTimestamp",
    State: ".spec.state",
    "Backup Status": ".status.backup",
  };
  assert.equal(computeState(createCrd(columns)), "healthy");
});

Deno.test("the condition that a Ready column prints must be true", () => {
  const crd = createCrd({
    Synced: ".status.conditions[?(@.type=='Synced')].status",
    Ready: ".status.conditions[?(@.type == 'Serving')].status",
  });
  assert.equal(computeState(crd, { conditions: createConditions("Synced=True") }), "progressing");
  assert.equal(computeState(crd, { conditions: createConditions("Serving=False") }), "progressing");
  assert.equal(computeState(crd, { conditions: createConditions("Serving=True") }), "healthy");
});

Deno.test("observedGeneration may lag by one only without a status subresource", () => {
  assert.equal(computeState(createCrd({}, {}), { observedGeneration: 1 }), "healthy");
  assert.equal(computeState(createCrd({}, {}), { observedGeneration: 0 }), "progressing");
  assert.equal(computeState(createCrd({}), { observedGeneration: 1 }), "progressing");
});

Deno.test("summarizeCrdVersion describes only the served version that apiVersion names", () => {
  const crd = createCrd({ Ready: READY_PATH });
  assert.deepEqual(summarizeCrdVersion(crd, "example.com/v1"), {
    hasStatusSubresource: true,
    hasReadinessColumn: true,
    readinessConditionType: "Ready",
  });
  assert.deepEqual(summarizeCrdVersion(crd, "example.com/v1beta1"), {
    hasStatusSubresource: false,
    hasReadinessColumn: false,
  });
  assert.equal(summarizeCrdVersion(crd, "example.com/v1alpha1"), undefined);
  assert.equal(summarizeCrdVersion(crd, "example.org/v1"), undefined);
});

Deno.test("a state that the spec asks for, and a next version that is not due, are no problem", () => {
  const getState = (parts) => computeHealth(createObject(QUEUE, parts)).state;
  const awaitingApproval = {
    state: "UpgradePending",
    conditions: createConditions("PlanPending=True:RequiresApproval"),
  };
  const planMissing = { currentVersion: "2", conditions: createConditions("PlanMissing=True") };
  assert.deepEqual([
    getState({ spec: { state: "Unavailable" }, status: { state: "Unavailable" } }),
    getState({ status: { ...awaitingApproval, installedVersion: "1" } }),
    getState({ status: { ...planMissing, installedVersion: "2" } }),
  ], ["healthy", "healthy", "healthy"]);
  assert.deepEqual([
    getState({ spec: { state: "Online" }, status: { state: "Unavailable" } }),
    getState({ status: awaitingApproval }),
    getState({ status: { ...planMissing, installedVersion: "1" } }),
  ], ["progressing", "progressing", "progressing"]);
});
