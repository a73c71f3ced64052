/** Adoption of objects that kubectl or Helm created, with a manifest that differs from theirs. */
import assert from "node:assert/strict";
import { type LiveObject, startSite } from "../support/site.ts";
import {
  assertIdempotent,
  createContainerPatch,
  createWorkload,
  deployBundle,
  getContainer,
  patchWithKubectl,
} from "./fixtures.ts";
import { type ApplyErrors, runHelm, runKubectl } from "./tools.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());

const OWN = { adopt: "Own" };
const FORCE = { ...OWN, forceConflicts: true };
const PORT = { name: "PORT", value: "80" };
const DEBUG = { name: "DEBUG", value: "1" };

const CREATORS: Record<string, (manifest: LiveObject) => Promise<ApplyErrors>> = {
  "kubectl apply": (manifest) => runKubectl(testCluster, "default", ["apply"], [manifest]),
  "kubectl apply --server-side": (manifest) =>
    runKubectl(testCluster, "default", ["apply", "--server-side"], [manifest]),
  "helm install --server-side=false": (manifest) =>
    runHelm(testCluster, "default", [manifest], { serverSide: false, release: manifest.metadata.name }),
  "helm install --server-side=true": (manifest) =>
    runHelm(testCluster, "default", [manifest], { serverSide: true, release: manifest.metadata.name }),
};

const createWithEnv = (name: string, ...env: object[]): LiveObject =>
  createWorkload(name, { container: { env } });

for (const [index, [command, runCreator]] of Object.entries(CREATORS).entries()) {
  /** Creates `manifest` with `command`, and returns the live object. */
  const createObject = async (manifest: LiveObject): Promise<LiveObject> => {
    assert.deepEqual([...await runCreator(manifest)], []);
    return await testCluster.get(manifest);
  };

  Deno.test(`adopt: Own removes a field of ${command} that the manifest lacks`, async () => {
    const name = `removed-${index}`;
    const original = await createObject(createWithEnv(name, PORT, DEBUG));
    const owner = await deployBundle(testCluster, name, [createWithEnv(name, PORT)], OWN);
    const live = await testCluster.get(original);
    assert.deepEqual([getContainer(live).env, live.metadata.uid], [[PORT], original.metadata.uid]);
    await assertIdempotent(testCluster, owner, original);
  });

  Deno.test(`adopt: Own keeps the pod template of ${command}, and removes a field that is dropped later`, async () => {
    const name = `later-${index}`;
    const original = await createObject(createWithEnv(name, PORT, DEBUG));
    await deployBundle(testCluster, name, [createWithEnv(name, PORT, DEBUG)], OWN);
    assert.deepEqual((await testCluster.get(original)).spec, original.spec);
    await deployBundle(testCluster, name, [createWithEnv(name, PORT)], OWN);
    assert.deepEqual(getContainer(await testCluster.get(original)).env, [PORT]);
  });

  Deno.test(`adopt: Own switches a probe handler and a strategy that ${command} set`, async () => {
    const name = `switched-${index}`;
    await createObject(createWorkload(name, { container: { readinessProbe: { httpGet: { port: 80 } } } }));
    const manifest = createWorkload(name, {
      spec: { strategy: { type: "Recreate" } },
      container: { readinessProbe: { tcpSocket: { port: 80 } } },
    });
    await deployBundle(testCluster, name, [manifest], FORCE);
    const live = await testCluster.get(manifest);
    const { httpGet, tcpSocket } = getContainer(live).readinessProbe;
    assert.deepEqual([live.spec.strategy, httpGet, tcpSocket], [{ type: "Recreate" }, undefined, {
      port: 80,
    }]);
  });

  Deno.test(`adopt: Own keeps what other managers added after ${command}`, async () => {
    const name = `foreign-${index}`;
    const original = await createObject(createWithEnv(name, PORT));
    await patchWithKubectl(testCluster, original, createContainerPatch({ command: ["sleep"] }));
    await testCluster.plane.kubectl(["scale", `deployment/${name}`, "--replicas=7"]);
    await deployBundle(testCluster, name, [createWithEnv(name, PORT)], FORCE);
    const live = await testCluster.get(original);
    assert.deepEqual([getContainer(live).command, live.spec.replicas], [["sleep"], 7]);
  });

  Deno.test(`adopt: Share keeps a field of ${command} that the manifest lacks`, async () => {
    const name = `shared-${index}`;
    const original = await createObject(createWithEnv(name, PORT, DEBUG));
    await deployBundle(testCluster, name, [createWithEnv(name, PORT)], { adopt: "Share" });
    assert.deepEqual(getContainer(await testCluster.get(original)).env, [PORT, DEBUG]);
  });
}
