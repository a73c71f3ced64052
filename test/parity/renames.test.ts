/** Updates in which one object needs a port, an IP address or a share of a quota that another object holds. */
import assert from "node:assert/strict";
import { ANNOTATION } from "../../src/api/names.ts";
import { annotated, configMap, forcePass, object } from "../support/objects.ts";
import { startProcess } from "../support/process.ts";
import { findServer } from "../support/programs.ts";
import { type LiveObject, namespace, startSite } from "../support/site.ts";
import { assertRejected, createBundle, createService, deployBundle, type Fields } from "./fixtures.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());

function createNodePortService(name: string, nodePort: number, spec: Fields = {}): LiveObject {
  return createService(name, { type: "NodePort", ports: [{ port: 80, nodePort }], ...spec });
}

/** Applies `original` and then `renamed` in its place, and returns the live `renamed`. */
async function renameObject(
  bundleName: string,
  original: LiveObject,
  renamed: LiveObject,
): Promise<LiveObject> {
  await deployBundle(testCluster, bundleName, [original]);
  await deployBundle(testCluster, bundleName, [renamed]);
  assert.equal(await testCluster.find(original), undefined);
  return await testCluster.get(renamed);
}

/** Creates the namespace `name` with a quota of one ConfigMap, and runs the controller that tracks its usage. */
async function startConfigMapQuota(name: string): Promise<AsyncDisposable> {
  const quota = object("v1", "ResourceQuota", `${name}/quota`, {
    spec: { hard: { "count/configmaps": "1" } },
  });
  await testCluster.apply(namespace(name), quota);
  await using resources = new AsyncDisposableStack();
  const controller = resources.use(startProcess(await findServer("kube-controller-manager"), [
    `--kubeconfig=${testCluster.plane.kubeconfigPath}`,
    "--controllers=resourcequota",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=500",
    "--kube-api-burst=500",
  ]));
  await controller.until(async () => assert.ok((await testCluster.get(quota)).status?.used));
  return resources.move();
}

Deno.test("a Service with a fixed nodePort is renamed", async () => {
  const live = await renameObject(
    "node-port",
    createNodePortService("node-port-old", 30_001),
    createNodePortService("node-port-new", 30_001),
  );
  assert.equal(live.spec.ports[0].nodePort, 30_001);
});

Deno.test("a Service with a fixed clusterIP is renamed", async () => {
  const spec = { clusterIP: "10.96.0.10" };
  const live = await renameObject("cluster-ip", createService("ip-old", spec), createService("ip-new", spec));
  assert.equal(live.spec.clusterIP, spec.clusterIP);
});

Deno.test("a nodePort moves in either direction between two Services that both stay", async () => {
  const createServices = (...nodePorts: number[]): LiveObject[] =>
    nodePorts.map((nodePort, index) => createNodePortService(`moved-${index}`, nodePort));
  const readServices = (): Promise<LiveObject[]> => Promise.all(createServices(0, 0).map(testCluster.get));
  await deployBundle(testCluster, "moved", createServices(30_010, 30_011));
  const uids = (await readServices()).map(({ metadata }) => metadata.uid);
  for (const nodePorts of [[30_012, 30_010], [30_010, 30_013]]) {
    await deployBundle(testCluster, "moved", createServices(...nodePorts));
    const services = await readServices();
    assert.deepEqual(services.map(({ spec }) => spec.ports[0].nodePort), nodePorts);
    assert.deepEqual(services.map(({ metadata }) => metadata.uid), uids);
  }
});

Deno.test("a ConfigMap is renamed in a namespace that is at its count quota", async () => {
  await using _quota = await startConfigMapQuota("quota");
  const live = await renameObject("quota", configMap("quota/old"), configMap("quota/new"));
  assert.deepEqual(live.data, { a: "1" });
});

Deno.test("a rename with a typo keeps the old ConfigMap in a namespace that is at its count quota", async () => {
  await using _quota = await startConfigMapQuota("quota-typo");
  const survivor = configMap("quota-typo/old");
  await deployBundle(testCluster, "quota-typo", [survivor]);
  const invalid = configMap("quota-typo/new", { "bad key": "1" });
  assert.match(await assertRejected(testCluster, "quota-typo", [invalid], { survivor }), /bad key/);
});

// The API server allocates ports and addresses before it validates, so the allocation error hides the typo.
const FIXED_ALLOCATIONS: Record<string, Fields> = {
  "nothing": {},
  "nodePort": { type: "NodePort", ports: [{ port: 80, nodePort: 30_020 }] },
  "clusterIP": { clusterIP: "10.96.0.20" },
};

for (const [allocation, spec] of Object.entries(FIXED_ALLOCATIONS)) {
  Deno.test(`a rename with a typo keeps the old Service, with ${allocation} fixed`, async () => {
    const name = `typo-${allocation.toLowerCase()}`;
    const survivor = createService(`${name}-old`, spec);
    await deployBundle(testCluster, name, [survivor]);
    const invalid = createService(`${name}-new`, { ...spec, sessionAffinity: "ClientIp" });
    assert.match(await assertRejected(testCluster, name, [invalid], { survivor }), /is invalid/);
  });
}

Deno.test("a rename keeps the old Service if the new nodePort belongs to a foreign Service", async () => {
  const foreign = createNodePortService("foreign", 30_030);
  const survivor = createNodePortService("blocked-old", 30_031);
  await testCluster.apply(foreign);
  await deployBundle(testCluster, "blocked", [survivor]);
  const renamed = createNodePortService("blocked-new", 30_030);
  assert.match(await assertRejected(testCluster, "blocked", [renamed], { survivor }), /already allocated/);
  await testCluster.get(foreign);
});

Deno.test("a rename keeps the old Service with prune: false", async () => {
  const spec = { prune: false };
  const survivor = createNodePortService("unpruned-old", 30_040);
  await deployBundle(testCluster, "unpruned", [survivor], spec);
  const renamed = createNodePortService("unpruned-new", 30_040);
  assert.match(
    await assertRejected(testCluster, "unpruned", [renamed], { survivor, spec }),
    /already allocated/,
  );
});

Deno.test("a rename does not delete an old Service with the deletion policy Orphan", async () => {
  const original = annotated(createNodePortService("orphan-old", 30_050), {
    [ANNOTATION.deletionPolicy]: "Orphan",
  });
  await deployBundle(testCluster, "orphan", [original]);
  const { uid } = (await testCluster.get(original)).metadata;
  const owner = createBundle("orphan", [createNodePortService("orphan-new", 30_050)]);
  await testCluster.apply(owner);
  await testCluster.condition(owner, "Applied", { status: "False" });
  await forcePass(testCluster, owner);
  assert.equal((await testCluster.get(original)).metadata.uid, uid);
});
