/** Manual edits after which the manifest, merged into the live object, is invalid. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import {
  assertIdempotent,
  createContainerPatch,
  createService,
  createWorkload,
  deployBundle,
  getContainer,
  patchWithKubectl,
  waitUntilApplied,
} from "./fixtures.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());

const CONTAINER_PATH = "/spec/template/spec/containers/0";
const PORTS = [{ name: "http", containerPort: 8080 }, { name: "metrics", containerPort: 9090 }];

const createReplaceOperation = (path: string, value: unknown): object => ({ op: "replace", path, value });

/** Waits until the spec of `original` is restored, and asserts that the object was not recreated. */
async function waitUntilRestored(owner: LiveObject, original: LiveObject): Promise<void> {
  await waitUntil(async () => {
    const [live, { status }] = await Promise.all([testCluster.get(original), testCluster.get(owner)]);
    assert.deepEqual({ spec: live.spec, failures: status.failures }, {
      spec: original.spec,
      failures: undefined,
    });
  });
  await waitUntilApplied(testCluster, owner);
  await assertIdempotent(testCluster, owner, original);
  assert.equal((await testCluster.get(original)).metadata.uid, original.metadata.uid);
}

const MANUAL_EDITS: Record<string, { manifest: LiveObject; patch: object[] }> = {
  "a containerPort": {
    manifest: createWorkload("container-port", { container: { ports: PORTS } }),
    patch: [createReplaceOperation(`${CONTAINER_PATH}/ports/0/containerPort`, 8081)],
  },
  "a container port's protocol": {
    manifest: createWorkload("protocol", { container: { ports: PORTS } }),
    patch: [createReplaceOperation(`${CONTAINER_PATH}/ports/0/protocol`, "UDP")],
  },
  "a container port's name": {
    manifest: createWorkload("port-name", { container: { ports: PORTS } }),
    patch: [createReplaceOperation(`${CONTAINER_PATH}/ports/0/name`, "web")],
  },
  "a named Service port": {
    manifest: createService("named"),
    patch: [createReplaceOperation("/spec/ports/0/port", 81)],
  },
  "a Service's only, unnamed port": {
    manifest: createService("unnamed", { ports: [{ port: 80 }] }),
    patch: [createReplaceOperation("/spec/ports/0/port", 81)],
  },
  "a Service port with a fixed nodePort": {
    manifest: createService("node-port", {
      type: "NodePort",
      ports: [{ name: "http", port: 80, nodePort: 30_010 }],
    }),
    patch: [createReplaceOperation("/spec/ports/0/port", 81)],
  },
  "the source of an environment variable": {
    manifest: createWorkload("env-source", {
      container: { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "credentials", key: "a" } } }] },
    }),
    patch: [
      createReplaceOperation(`${CONTAINER_PATH}/env/0/valueFrom`, {
        fieldRef: { fieldPath: "metadata.name" },
      }),
    ],
  },
  "a probe's handler": {
    manifest: createWorkload("probe", { container: { readinessProbe: { httpGet: { port: 80 } } } }),
    patch: [createReplaceOperation(`${CONTAINER_PATH}/readinessProbe`, { tcpSocket: { port: 80 } })],
  },
  "the Recreate strategy": {
    manifest: createWorkload("strategy", { spec: { strategy: { type: "Recreate" } } }),
    patch: [createReplaceOperation("/spec/strategy/type", "RollingUpdate")],
  },
};

for (const [subject, { manifest, patch }] of Object.entries(MANUAL_EDITS)) {
  Deno.test(`a manual edit of ${subject} is repaired`, async () => {
    const owner = await deployBundle(testCluster, manifest.metadata.name, [manifest]);
    const original = await testCluster.get(manifest);
    await patchWithKubectl(testCluster, manifest, patch);
    await waitUntilRestored(owner, original);
  });
}

Deno.test("the repair of a containerPort keeps an unrelated port that another manager added", async () => {
  const manifest = createWorkload("debug-port", { container: { ports: PORTS } });
  await deployBundle(testCluster, "debug-port", [manifest]);
  const debugPort = { name: "debug", containerPort: 5005 };
  await patchWithKubectl(testCluster, manifest, createContainerPatch({ ports: [debugPort] }));
  const listPorts = async (): Promise<string[]> =>
    getContainer(await testCluster.get(manifest)).ports.map((port: typeof debugPort) =>
      `${port.name}=${port.containerPort}`
    );
  const path = `${CONTAINER_PATH}/ports/${(await listPorts()).indexOf("http=8080")}/containerPort`;
  await patchWithKubectl(testCluster, manifest, [createReplaceOperation(path, 8081)]);
  await waitUntil(async () =>
    assert.deepEqual((await listPorts()).sort(), ["debug=5005", "http=8080", "metrics=9090"])
  );
});

Deno.test("a containerPort that was edited while the agent was down is repaired", async () => {
  const manifest = createWorkload("restarted", { container: { ports: PORTS } });
  const owner = await deployBundle(testCluster, "restarted", [manifest]);
  const original = await testCluster.get(manifest);
  await testCluster.agent.kill("SIGTERM");
  try {
    await patchWithKubectl(testCluster, manifest, MANUAL_EDITS["a containerPort"]!.patch);
  } finally {
    await testCluster.startAgent();
  }
  await waitUntilRestored(owner, original);
});
