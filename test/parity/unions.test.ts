/** Updates that switch between mutually exclusive fields, one of which the API server may have defaulted. */
import assert from "node:assert/strict";
import { ANNOTATION } from "../../src/api/names.ts";
import { annotated } from "../support/objects.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import {
  assertIdempotent,
  assertRejected,
  createService,
  createWorkload,
  deployBundle,
  type Fields,
  getContainer,
} from "./fixtures.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());

const RECREATE = { strategy: { type: "Recreate" } };

/** Applies `before` and then `after`, and asserts that the object was updated in place. */
async function updateInPlace(before: LiveObject, after: LiveObject): Promise<LiveObject> {
  await deployBundle(testCluster, before.metadata.name, [before]);
  const { uid } = (await testCluster.get(before)).metadata;
  const owner = await deployBundle(testCluster, before.metadata.name, [after]);
  await assertIdempotent(testCluster, owner, after);
  const live = await testCluster.get(after);
  assert.equal(live.metadata.uid, uid);
  return live;
}

const INITIAL_STRATEGIES: Record<string, Fields | undefined> = {
  "default": undefined,
  "type-only": { type: "RollingUpdate" },
  "max-surge-only": { rollingUpdate: { maxSurge: 2 } },
  "complete": { type: "RollingUpdate", rollingUpdate: { maxSurge: 2, maxUnavailable: 0 } },
};

for (const [name, strategy] of Object.entries(INITIAL_STRATEGIES)) {
  Deno.test(`a Deployment with the ${name} rolling update strategy changes to Recreate`, async () => {
    const live = await updateInPlace(
      createWorkload(name, { spec: { strategy } }),
      createWorkload(name, { spec: RECREATE }),
    );
    assert.deepEqual(live.spec.strategy, { type: "Recreate" });
  });
}

Deno.test("a Deployment that drops the Recreate strategy gets the default strategy", async () => {
  const live = await updateInPlace(createWorkload("dropped", { spec: RECREATE }), createWorkload("dropped"));
  assert.deepEqual(live.spec.strategy, {
    type: "RollingUpdate",
    rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" },
  });
});

Deno.test("a change of strategy does not recreate a Deployment that allows recreation", async () => {
  const annotations = { [ANNOTATION.recreate]: "true" };
  const live = await updateInPlace(
    annotated(createWorkload("recreatable"), annotations),
    annotated(createWorkload("recreatable", { spec: RECREATE }), annotations),
  );
  assert.deepEqual(live.spec.strategy, { type: "Recreate" });
});

Deno.test("a change of strategy keeps the fields of other managers", async () => {
  const deployment = createWorkload("scaled");
  await deployBundle(testCluster, "scaled", [deployment]);
  await testCluster.plane.kubectl(["scale", "deployment/scaled", "--replicas=7"]);
  await testCluster.plane.kubectl(["annotate", "deployment/scaled", "team=shop"]);
  await deployBundle(testCluster, "scaled", [createWorkload("scaled", { spec: RECREATE })]);
  const { metadata, spec } = await testCluster.get(deployment);
  assert.deepEqual([spec.strategy, spec.replicas, metadata.annotations?.team], [
    RECREATE.strategy,
    7,
    "shop",
  ]);
});

Deno.test("a manifest that sets both Recreate and rollingUpdate is rejected", async () => {
  const survivor = createWorkload("contradictory");
  await deployBundle(testCluster, "contradictory", [survivor]);
  const strategy = { type: "Recreate", rollingUpdate: { maxSurge: 1 } };
  const invalid = createWorkload("contradictory", { spec: { strategy } });
  assert.match(await assertRejected(testCluster, "contradictory", [invalid], { survivor }), /rollingUpdate/);
});

Deno.test("a volume whose source was defaulted to emptyDir changes to hostPath", async () => {
  const createManifest = (source: Fields): LiveObject =>
    createWorkload("volume", { podSpec: { volumes: [{ name: "data", ...source }] } });
  const live = await updateInPlace(createManifest({}), createManifest({ hostPath: { path: "/data" } }));
  assert.deepEqual(live.spec.template.spec.volumes, [{
    name: "data",
    hostPath: { path: "/data", type: "" },
  }]);
});

Deno.test("a probe changes its handler", async () => {
  const createManifest = (readinessProbe: Fields): LiveObject =>
    createWorkload("probe", { container: { readinessProbe } });
  const live = await updateInPlace(
    createManifest({ httpGet: { port: 80 } }),
    createManifest({ tcpSocket: { port: 80 } }),
  );
  const { httpGet, tcpSocket } = getContainer(live).readinessProbe;
  assert.deepEqual([httpGet, tcpSocket], [undefined, { port: 80 }]);
});

Deno.test("an env entry changes from valueFrom to value", async () => {
  const createManifest = (source: Fields): LiveObject =>
    createWorkload("env", { container: { env: [{ name: "NODE", ...source }] } });
  const live = await updateInPlace(
    createManifest({ valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }),
    createManifest({ value: "edge" }),
  );
  assert.deepEqual(getContainer(live).env, [{ name: "NODE", value: "edge" }]);
});

Deno.test("a LoadBalancer Service changes to ClusterIP, and releases its node ports", async () => {
  const { spec } = await updateInPlace(
    createService("balancer", { type: "LoadBalancer", externalTrafficPolicy: "Local" }),
    createService("balancer"),
  );
  assert.deepEqual([spec.type, spec.ports[0].nodePort, spec.healthCheckNodePort], [
    "ClusterIP",
    undefined,
    undefined,
  ]);
});

Deno.test("a ClusterIP Service changes to ExternalName, and releases its IP address", async () => {
  const { spec } = await updateInPlace(
    createService("external"),
    createService("external", { type: "ExternalName", externalName: "shop.example.com" }),
  );
  assert.deepEqual([spec.type, spec.clusterIP], ["ExternalName", undefined]);
});
