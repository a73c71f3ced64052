/** Lists with repeated merge keys, which kubectl creates and server-side apply rejects. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import {
  assertIdempotent,
  createService,
  createWorkload,
  deployBundle,
  getContainer,
  patchWithKubectl,
} from "./fixtures.ts";
import { type EnvVar, listPullSecretNames, resolveEnvironment } from "./pod-effects.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());

/** Applies `manifest` with a Bundle of the same name, and returns the live object. */
async function deployObject(manifest: LiveObject): Promise<LiveObject> {
  await assertIdempotent(
    testCluster,
    await deployBundle(testCluster, manifest.metadata.name, [manifest]),
    manifest,
  );
  return await testCluster.get(manifest);
}

/** Applies a Deployment with the `NAME=value` entries in `assignments`, and returns its effective environment. */
async function deployEnvironment(name: string, ...assignments: string[]): Promise<Record<string, string>> {
  const env = assignments.map((text): EnvVar => ({ name: text.split("=")[0]!, value: text.split("=")[1] }));
  return resolveEnvironment(
    getContainer(await deployObject(createWorkload(name, { container: { env } }))).env,
  );
}

Deno.test("the last of two env entries with one name takes effect", async () => {
  assert.deepEqual(await deployEnvironment("last", "LOG=info", "PORT=80", "LOG=debug"), {
    LOG: "debug",
    PORT: "80",
  });
});

Deno.test("an env reference between two entries with one name reads the first", async () => {
  const environment = await deployEnvironment("reference", "HOST=a", "URL=//$(HOST)", "HOST=b");
  assert.deepEqual(environment, { HOST: "b", URL: "//a" });
});

Deno.test("an env entry extends an earlier entry with the same name", async () => {
  assert.deepEqual(await deployEnvironment("extended", "OPTS=-a", "OPTS=$(OPTS) -b"), { OPTS: "-a -b" });
});

Deno.test("a duplicate env entry is added, changed and removed", async () => {
  await deployEnvironment("edited", "LOG=info");
  assert.deepEqual(await deployEnvironment("edited", "LOG=info", "LOG=debug"), { LOG: "debug" });
  assert.deepEqual(await deployEnvironment("edited", "LOG=info", "LOG=trace"), { LOG: "trace" });
  assert.deepEqual(await deployEnvironment("edited", "LOG=info"), { LOG: "info" });
});

Deno.test("a manual change to a duplicated env entry is repaired", async () => {
  await deployEnvironment("repaired", "LOG=info", "LOG=debug");
  const deployment = createWorkload("repaired");
  const lastIndex = getContainer(await testCluster.get(deployment)).env.length - 1;
  const path = `/spec/template/spec/containers/0/env/${lastIndex}/value`;
  await patchWithKubectl(testCluster, deployment, [{ op: "replace", path, value: "off" }]);
  await waitUntil(async () =>
    assert.deepEqual(resolveEnvironment(getContainer(await testCluster.get(deployment)).env), {
      LOG: "debug",
    })
  );
});

Deno.test("a repeated imagePullSecret is applied", async () => {
  const imagePullSecrets = [{ name: "registry" }, { name: "mirror" }, { name: "registry" }];
  const live = await deployObject(createWorkload("pull-secrets", { podSpec: { imagePullSecrets } }));
  assert.deepEqual(listPullSecretNames(live.spec.template.spec.imagePullSecrets), ["registry", "mirror"]);
});

Deno.test("a containerPort with two names keeps both, since a Service may target either", async () => {
  const ports = ["http", "metrics"].map((name) => ({ name, containerPort: 8080, protocol: "TCP" }));
  const live = await deployObject(createWorkload("named-ports", { container: { ports } }));
  assert.deepEqual(getContainer(live).ports, ports);
});

Deno.test("a Service gains and loses a UDP port with the number of its TCP port", async () => {
  const ports = ["TCP", "UDP"].map((protocol) => ({
    name: protocol.toLowerCase(),
    port: 53,
    targetPort: 53,
    protocol,
  }));
  for (const expected of [ports.slice(0, 1), ports, ports.slice(1)]) {
    assert.deepEqual((await deployObject(createService("dns", { ports: expected }))).spec.ports, expected);
  }
});
