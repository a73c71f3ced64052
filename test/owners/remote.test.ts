/** `clusterRef`, with a second API server. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { API_VERSION } from "../../src/api/names.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  forcePass,
  grant,
  holds,
  manifests,
  notReady,
  object,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const [site, far] = await Promise.all([startSite(), startSite({ agent: false })]);
Deno.test.afterAll(() => Promise.all([site.stop(), far.stop()]));

async function provide(name, to = far, spec = {}) {
  await site.apply(
    secret(`farspoke-system/${name}`, { value: await readFile(to.plane.kubeconfigPath) }),
    object(API_VERSION, "ClusterProvider", name, { spec: { kubeConfig: { secretRef: { name } }, ...spec } }),
  );
  return { name };
}

Deno.test("a Bundle applies to, repairs and cleans up a provider's cluster, and its clusterRef is immutable", async () => {
  const target = configMap("default/remote");
  const owner = bundle("remote", { clusterRef: { name: "far" }, resources: manifests(target) });
  await site.apply(owner);
  await notReady(site, owner, "ProviderNotFound");
  await provide("far");
  await site.ready(owner);
  assert.equal(await site.find(target), undefined);
  await far.delete(target);
  await holds(far, target, { data: target.data });
  for (const clusterRef of [null, { name: "other" }]) {
    await assert.rejects(site.patch(owner, { spec: { clusterRef } }), /clusterRef is immutable/);
  }
  await site.delete(owner);
  await far.gone(target);
});

Deno.test("a ClusterFanout pushes a local Secret, beside that cluster's own ClusterFanout of the same name", async () => {
  const source = secret("default/pushed", { a: "1" });
  const namespaceSelectors = [{ matchLabels: { "kubernetes.io/metadata.name": "default" } }, {
    matchLabels: { push: "yes" },
  }];
  const owner = clusterFanout("push", {
    clusterRef: await provide("push"),
    namespaceSelectors,
    resources: [copyOf(source)],
  });
  const theirs = clusterFanout("push", { namespaceSelectors, resources: manifests(configMap("theirs")) });
  await using _farAgent = await far.startAgent();
  await far.apply(theirs);
  await site.apply(source, owner);
  await far.apply(namespace("joined", { push: "yes" }));
  for (const name of ["default", "joined"]) await holds(far, secret(`${name}/pushed`), { data: source.data });
  const { labels } = (await far.get(source)).metadata;
  assert.notDeepEqual((await far.appears(configMap("default/theirs"))).metadata.labels, labels);
  await site.delete(owner);
  await far.gone(secret("joined/pushed"));
  assert.ok(await site.find(source));
});

Deno.test("a provider that comes to lead to another cluster stalls its users, and nothing is written there", async () => {
  const target = configMap("default/pinned");
  const owner = bundle("pinned", { clusterRef: await provide("moving"), resources: manifests(target) });
  await site.apply(owner);
  await site.ready(owner);
  await provide("moving", site);
  await site.condition(owner, "Stalled", { reason: "ClusterChanged" });
  await forcePass(site, owner);
  assert.equal(await site.find(target), undefined);
  await provide("moving");
  await site.ready(owner);
});

Deno.test("a tenant's Bundle uses a provider only if allowed, and as the account that the provider names", async () => {
  await site.apply(namespace("team"), serviceAccount("team/default"));
  await far.apply(namespace("team"), serviceAccount("team/deployer"), ...grant("team", "team/deployer"));
  const owner = bundle("team/app", {
    clusterRef: await provide("shared"),
    resources: manifests(configMap("app"), configMap("default/beyond")),
  });
  await site.apply(owner);
  await notReady(site, owner, "ProviderNotAllowed");
  await provide("shared", far, { allowedNamespaces: [{ name: "team", serviceAccount: "deployer" }] });
  const { status } = await notReady(site, owner, "Forbidden");
  assert.deepEqual([status.serviceAccount, status.summary.applied], ["team/deployer", 1]);
  assert.ok(await far.find(configMap("team/app")) && !await far.find(configMap("default/beyond")));
});

Deno.test("an owner recreated for another cluster cleans up the first", async () => {
  const target = configMap("default/moved");
  const owner = bundle("moved", { clusterRef: await provide("first"), resources: manifests(target) });
  await site.apply(owner);
  await site.ready(owner);
  await site.delete(owner);
  await site.apply(bundle("moved", { resources: manifests(target) }));
  await far.gone(target);
  await site.ready(owner);
  assert.ok(await site.find(target));
});

Deno.test("deleting a Bundle that holds a ClusterProvider and its Bundle deletes the remote objects first", async () => {
  const remote = configMap("default/nested", { a: "1" }, { metadata: { finalizers: ["example.com/hold"] } });
  const name = "nested";
  const kubeconfig = secret(`farspoke-system/${name}`, { value: await readFile(far.plane.kubeconfigPath) });
  const provider = object(API_VERSION, "ClusterProvider", name, {
    spec: { kubeConfig: { secretRef: { name } } },
  });
  const objects = [
    kubeconfig,
    provider,
    bundle("nested-inner", { clusterRef: { name }, resources: manifests(remote) }),
  ];
  const owner = bundle("nested-outer", { secretRefs: [{ name: "nested-outer" }] });
  const text = objects.map((item) => JSON.stringify(item)).join("\n");
  await site.apply(secret("farspoke-system/nested-outer", { "all.json": text }), owner);
  await site.ready(owner);

  await site.delete(owner);
  await waitUntil(async () => assert.ok((await far.get(remote)).metadata.deletionTimestamp));
  assert.ok(await site.find(provider) && await site.find(kubeconfig));
  await far.patch(remote, { metadata: { finalizers: null } });
  for (const local of objects) await site.gone(local);
});
