import assert from "node:assert/strict";
import type { KubeObject } from "../../src/api/object.ts";
import { computeHealth, diagnosePod } from "../../src/health/mod.ts";
import { createCondition, createConditions, createObject } from "./fixtures.ts";

const crash = { exitCode: 42, reason: "Error", message: "no database\n" };
const CRASH_MESSAGE = 'container "app" exited with code 42 (Error): no database';
const running = { running: {} };

function createPod(status: object, spec?: object): KubeObject {
  return createObject("v1/Pod", { spec, status: { phase: "Running", ...status } });
}

function createWaiting(reason: string, message?: string) {
  return { name: "app", state: { waiting: { reason, message } } };
}

function createRestarted(state: object, restartCount = 3) {
  return { name: "app", state, restartCount, lastState: { terminated: crash } };
}

Deno.test("a ready pod is healthy and has no diagnosis, even after a crash", () => {
  const containerStatuses = [{ ...createRestarted(running), ready: true }];
  const pod = createPod({ conditions: createConditions("Ready=True"), containerStatuses });
  assert.deepEqual([computeHealth(pod).state, diagnosePod(pod)], ["healthy", undefined]);
});

Deno.test("a pod that is starting is progressing and has no diagnosis", () => {
  const pod = createPod({ phase: "Pending", containerStatuses: [createWaiting("ContainerCreating")] });
  assert.deepEqual([computeHealth(pod).state, diagnosePod(pod)], ["progressing", undefined]);
});

Deno.test("a succeeded pod is healthy", () => {
  assert.equal(computeHealth(createPod({ phase: "Succeeded" })).state, "healthy");
});

Deno.test("a crash-looping pod is failed, with the exit code and termination message", () => {
  for (const state of [{ waiting: { reason: "CrashLoopBackOff" } }, { terminated: crash }]) {
    assert.deepEqual(computeHealth(createPod({ containerStatuses: [createRestarted(state)] })), {
      state: "failed",
      reason: "CrashLoopBackOff",
      message: CRASH_MESSAGE,
    });
  }
});

Deno.test("the reason and message are the same in every state of a crash loop", () => {
  const states = [
    [{ waiting: { reason: "CrashLoopBackOff", message: "back-off 10s" } }, true],
    [running, false],
    [{ terminated: crash }, true],
    [{ waiting: { reason: "CrashLoopBackOff", message: "back-off 20s" } }, true],
  ] as const;
  for (const [index, [state, blocked]] of states.entries()) {
    const pod = createPod({ containerStatuses: [createRestarted(state, index + 1)] });
    assert.deepEqual(diagnosePod(pod), { reason: "CrashLoopBackOff", message: CRASH_MESSAGE, blocked });
  }
});

Deno.test("a first crash is diagnosed but is not terminal", () => {
  const pod = createPod({ containerStatuses: [{ name: "app", state: { terminated: crash } }] });
  assert.deepEqual(diagnosePod(pod), { reason: "Error", message: CRASH_MESSAGE, blocked: false });
  assert.equal(computeHealth(pod).state, "progressing");
});

Deno.test("a restart after a reboot of the node is not a crash loop", () => {
  const lastState = { terminated: { exitCode: 255, reason: "Unknown" } };
  assert.equal(
    diagnosePod(createPod({ containerStatuses: [{ ...createRestarted(running), lastState }] })),
    undefined,
  );
});

Deno.test("an init container that is killed for memory blocks the pod", () => {
  const lastState = { terminated: { exitCode: 137, reason: "OOMKilled" } };
  const pod = createPod({
    phase: "Pending",
    initContainerStatuses: [{ ...createWaiting("CrashLoopBackOff"), name: "migrate", lastState }],
    containerStatuses: [createWaiting("PodInitializing")],
  });
  assert.deepEqual(diagnosePod(pod), {
    reason: "CrashLoopBackOff",
    message: 'init container "migrate" exited with code 137 (OOMKilled)',
    blocked: true,
  });
});

Deno.test("an image pull error has the same diagnosis during back-off, and is not terminal", () => {
  const containers = [
    createWaiting("ErrImagePull", "not found"),
    createWaiting("ImagePullBackOff", 'Back-off pulling image "app:2": ErrImagePull: not found'),
  ];
  for (const container of containers) {
    const pod = createPod({ phase: "Pending", containerStatuses: [container] });
    const message = 'container "app" cannot start: not found';
    assert.deepEqual(diagnosePod(pod), { reason: "ImagePullBackOff", message, blocked: true });
    assert.equal(computeHealth(pod).state, "progressing");
  }
});

Deno.test("a running container unblocks the pod unless it is a sidecar", () => {
  const misconfigured = createWaiting("CreateContainerConfigError");
  const proxy = { name: "proxy", state: running };
  assert.equal(diagnosePod(createPod({ containerStatuses: [misconfigured, proxy] }))?.blocked, false);
  const withSidecar = createPod({ initContainerStatuses: [proxy], containerStatuses: [misconfigured] }, {
    initContainers: [{ name: "proxy", restartPolicy: "Always" }],
  });
  assert.equal(diagnosePod(withSidecar)?.blocked, true);
});

Deno.test("an unschedulable pod is blocked and progressing", () => {
  const message = "no node has enough memory";
  const conditions = [createCondition("PodScheduled=False:Unschedulable", { message })];
  const pod = createPod({ phase: "Pending", conditions });
  assert.deepEqual(diagnosePod(pod), { reason: "Unschedulable", message, blocked: true });
  assert.deepEqual(computeHealth(pod), { state: "progressing", reason: "Unschedulable", message });
});

Deno.test("a failed pod is failed and not blocked", () => {
  const pod = createPod({
    phase: "Failed",
    containerStatuses: [{ name: "app", state: { terminated: crash } }],
  });
  assert.deepEqual(diagnosePod(pod), { reason: "Error", message: CRASH_MESSAGE, blocked: false });
  assert.deepEqual(computeHealth(pod), { state: "failed", reason: "PodFailed", message: CRASH_MESSAGE });
});

Deno.test("an evicted pod has the reason and message of the eviction", () => {
  const eviction = { reason: "Evicted", message: "the node is low on disk space" };
  assert.deepEqual(diagnosePod(createPod({ phase: "Failed", ...eviction })), { ...eviction, blocked: false });
});
