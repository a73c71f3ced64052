/** Managed objects that people, backups and the cluster itself also touch. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import {
  annotated,
  base64,
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  forcePass,
  holds,
  manifests,
  notReady,
  object,
  secret,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

async function copied(name, data) {
  const source = secret(`${name}-from/creds`, data);
  const owner = clusterFanout(name, {
    namespaceSelectors: [{ matchLabels: { wants: name } }],
    resources: [copyOf(source)],
  });
  await site.apply(namespace(`${name}-from`), namespace(name, { wants: name }), source, owner);
  const copy = secret(`${name}/creds`);
  await site.appears(copy);
  await site.ready(owner);
  return { source, owner, copy };
}

Deno.test("a copy overwritten by a server-side apply of stringData is repaired", async () => {
  const { source, owner, copy } = await copied("stringdata", { password: "right" });
  const edit = object("v1", "Secret", "stringdata/creds", { stringData: { password: "wrong" } });
  await site.plane.kubectl(["apply", "--server-side", "-f", "-"], JSON.stringify(edit));
  await holds(site, copy, { data: source.data });
  await forcePass(site, owner);
  assert.deepEqual((await site.get(copy)).data, source.data);
});

Deno.test("a key that leaves the source leaves a copy that was restored from a backup", async () => {
  const { owner, copy } = await copied("restored", { kept: "1", revoked: "2" });
  await site.patch(owner, { spec: { suspend: true } });
  await site.condition(owner, "Suspended");
  const { metadata: { name, namespace, labels, annotations }, ...body } = await site.get(copy);
  await site.delete(copy);
  const backup = { ...body, metadata: { name, namespace, labels, annotations } };
  await site.plane.kubectl(["create", "-f", "-"], JSON.stringify(backup));
  await site.patch(owner, { spec: { suspend: false } });
  await site.ready(owner);
  await site.apply(secret("restored-from/creds", { kept: "1" }));
  await forcePass(site, owner);
  assert.deepEqual((await site.get(copy)).data, { kept: base64("1") });
});

Deno.test("a CreateOnly object keeps its edits when its owner retakes it", async () => {
  const seed = annotated(configMap("default/seed", { setting: "initial" }), {
    "farspoke.io/mode": "CreateOnly",
  });
  const owner = bundle("seed", { deletionPolicy: "Orphan", resources: manifests(seed) });
  await site.apply(owner);
  await site.ready(owner);
  await site.patch(seed, { data: { setting: "edited" } });
  await site.delete(owner);
  await waitUntil(async () => !(await site.get(seed)).metadata.labels?.["farspoke.io/owner"]);
  await site.apply(owner);
  await site.ready(owner);
  assert.deepEqual((await site.get(seed)).data, { setting: "edited" });
});

Deno.test("a CreateOnly object keeps its content when it is adopted", async () => {
  const seed = annotated(configMap("default/found", { setting: "initial" }), {
    "farspoke.io/mode": "CreateOnly",
  });
  const owner = bundle("found", { adopt: "Own", forceConflicts: true, resources: manifests(seed) });
  await site.apply(configMap("default/found", { setting: "live" }), owner);
  await site.ready(owner);
  assert.deepEqual((await site.get(seed)).data, { setting: "live" });
});

Deno.test("an adopted object follows a change of adopt from Own to Share", async () => {
  const theirs = configMap("default/theirs");
  const owner = bundle("theirs", { adopt: "Own", resources: manifests(theirs) });
  await site.apply(theirs, owner);
  await site.ready(owner);
  await site.patch(owner, { spec: { adopt: "Share" } });
  await site.ready(owner);
  await site.patch(owner, { spec: { resources: manifests(configMap("default/other")) } });
  await site.ready(owner);
  assert.ok(await site.find(theirs), "it was deleted under adopt: Share");
});

Deno.test("a mistyped mode on a live copy does not leave it stale under Ready", async () => {
  const { owner, copy } = await copied("typo", { password: "old" });
  await site.patch(copy, { metadata: { annotations: { "farspoke.io/mode": "" } } });
  await site.apply(secret("typo-from/creds", { password: "new" }));
  const { status } = await forcePass(site, owner);
  const isCurrent = (await site.get(copy)).data.password === base64("new");
  assert.ok(isCurrent || status.summary.failed === 1, JSON.stringify(status.summary));
});

Deno.test("a value in a Secret-held manifest of another kind reaches no status or log", async () => {
  const held = (value) =>
    secret("farspoke-system/held", {
      "pod.json": JSON.stringify(
        object("v1", "Pod", "default/held", {
          spec: { containers: [{ name: "main", image: "app", env: [{ name: "PASSWORD", value }] }] },
        }),
      ),
    });
  const owner = bundle("held", { secretRefs: [{ name: "held" }] });
  await site.apply(held("first"), owner);
  await site.condition(owner, "Applied");
  await site.apply(held("canary-7731"));
  const { status } = await notReady(site, owner, "Invalid");
  const seen = {
    status: JSON.stringify(status).includes("canary-7731"),
    log: site.agent.logs.includes("canary-7731"),
  };
  assert.deepEqual(seen, { status: false, log: false });
});

Deno.test("an immutable copy is recreated in a namespace that is at its quota", async () => {
  const source = secret("quota-from/creds", { a: "1" }, { immutable: true });
  const owner = clusterFanout("quota", {
    namespaceSelectors: [{ matchLabels: { wants: "quota" } }],
    resources: [copyOf(source)],
  });
  await site.apply(namespace("quota-from"), namespace("quota", { wants: "quota" }), source, owner);
  await site.appears(secret("quota/creds"));
  await site.ready(owner);
  const quota = object("v1", "ResourceQuota", "quota/q", { spec: { hard: { secrets: "1" } } });
  await site.apply(quota);
  await site.patch(quota, { status: { hard: { secrets: "1" }, used: { secrets: "1" } } }, {
    subresource: "status",
  });
  await site.delete(source);
  await site.apply(secret("quota-from/creds", { a: "2" }, { immutable: true }));
  const { status } = await forcePass(site, owner);
  // No quota controller runs here, so the usage never falls: only the removal of the old copy can be seen.
  assert.notDeepEqual(
    (await site.find(secret("quota/creds")))?.data,
    { a: base64("1") },
    JSON.stringify(status.failures),
  );
});

Deno.test("a Service with a fixed node port is recreated when its annotation allows", async () => {
  const service = (clusterIP) =>
    annotated(
      object("v1", "Service", "default/fixed", {
        spec: { type: "LoadBalancer", loadBalancerClass: clusterIP, ports: [{ port: 80, nodePort: 30080 }] },
      }),
      { "farspoke.io/recreate": "true" },
    );
  const owner = bundle("fixed", { resources: manifests(service("a.example/a")) });
  await site.apply(owner);
  await site.ready(owner);
  await site.apply(bundle("fixed", { resources: manifests(service("a.example/b")) }));
  assert.equal((await forcePass(site, owner)).status.failures, undefined);
});

Deno.test("an object that kubectl replace stripped of our metadata is still ours", async () => {
  const { source, owner, copy } = await copied("replaced", { password: "right" });
  await site.plane.kubectl(
    ["replace", "-f", "-"],
    JSON.stringify(secret("replaced/creds", { password: "wrong" })),
  );
  await holds(site, copy, { data: source.data });
  assert.deepEqual((await forcePass(site, owner)).status.failures, undefined);
  assert.deepEqual((await site.get(copy)).data, source.data);
});
