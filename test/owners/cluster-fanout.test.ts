import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import {
  base64,
  clusterFanout,
  configMap,
  copyOf,
  crd,
  eventsAbout,
  forcePass,
  holds,
  manifests,
  notReady,
  object,
  readyMessage,
  secret,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: ["--name", "shop-1"] });
Deno.test.afterAll(() => site.stop());
await site.apply(namespace("platform"));

/** Namespaces `NAME-a` and `NAME-b`, a source Secret, and a ClusterFanout that selects them. Only the last is not applied. */
async function scene(name, spec = {}, copy = {}) {
  const source = secret(`platform/${name}`, { key: "one" });
  await site.apply(source, namespace(`${name}-a`, { for: name }), namespace(`${name}-b`, { for: name }));
  const owner = clusterFanout(name, {
    namespaceSelectors: [{ matchLabels: { for: name } }],
    resources: [copyOf(source, copy)],
    ...spec,
  });
  return { source, owner, a: secret(`${name}-a/${name}`), b: secret(`${name}-b/${name}`) };
}

/** Namespaces have a watch of their own, so a fan-out's first status may not count the newest. */
function provisioned(owner, ...namespaces) {
  return waitUntil(async () =>
    assert.deepEqual((await site.get(owner)).status.provisionedNamespaces, namespaces)
  );
}

async function running(name, spec = {}, copy = {}) {
  const parts = await scene(name, spec, copy);
  await site.apply(parts.owner);
  await provisioned(parts.owner, `${name}-a`, `${name}-b`);
  await site.ready(parts.owner);
  return parts;
}

const withSpec = (owner, spec) => ({ ...owner, spec: { ...owner.spec, ...spec } });

Deno.test("copies follow their source and new namespaces, and go with their owner", async () => {
  const { source, owner, a, b } = await running("basic");
  const { status, metadata } = await site.get(owner);
  assert.deepEqual(status.summary, { desired: 2, applied: 2, failed: 0 });
  assert.deepEqual(status.provisionedNamespaces, ["basic-a", "basic-b"]);
  assert.equal(status.deletionPolicy, "Delete");
  assert.equal(metadata.finalizers, undefined);
  assert.equal((await site.get(a)).metadata.ownerReferences, undefined);

  await site.apply(secret("platform/basic", { other: "two" }));
  await holds(site, b, { data: { other: base64("two") } });
  await forcePass(site, owner);
  const before = (await site.writes({ resource: "secrets", name: "basic" })).length;
  await site.apply(namespace("basic-c", { for: "basic" }));
  await site.appears(secret("basic-c/basic"));
  await forcePass(site, owner);
  assert.equal((await site.writes({ resource: "secrets", name: "basic" })).length, before + 1);
  assert.deepEqual((await eventsAbout(site, "basic")).map(({ reason }) => reason), ["Applied"]);

  await site.delete(owner);
  for (const copy of [a, b]) await site.gone(copy);
  assert.ok(await site.find(source));
});

Deno.test("a copy that someone empties, edits, unlabels or deletes is repaired, and what they add stays (case 16)", async () => {
  const { source, a, b } = await running("drift");
  await site.patch(a, { data: null });
  await holds(site, a, { data: source.data });
  await site.patch(a, { data: { key: base64("wrong"), added: base64("theirs") } });
  await holds(site, a, { data: { ...source.data, added: base64("theirs") } });
  await site.patch(b, { metadata: { labels: null } });
  await waitUntil(async () => assert.ok((await site.get(b)).metadata.labels?.["farspoke.io/owner"]));
  await site.delete(b);
  await holds(site, b, { data: source.data });
});

Deno.test("an object copied elsewhere with all of our labels and annotations survives pruning (case 9)", async () => {
  const { owner, a } = await running("mimic");
  const { labels, annotations } = (await site.get(a)).metadata;
  const mimics = ["platform/mimic-2", "mimic-a/mimic-2", "default/mimic"]
    .map((path) => secret(path, { key: "theirs" }, { metadata: { labels, annotations } }));
  await site.apply(...mimics);
  await forcePass(site, owner);
  await site.delete(owner);
  await site.gone(a);
  await waitUntil(async () =>
    assert.ok(!await site.find(configMap(`farspoke-system/ledger-${labels["farspoke.io/owner"]}`)))
  );
  for (const mimic of mimics) assert.deepEqual((await site.get(mimic)).data, mimic.data);
});

Deno.test("when a namespace loses its label or a copy is renamed, the old copies go, and only they (case 12)", async () => {
  const { source, owner, a, b } = await running("move");
  const bystander = secret("move-b/bystander", { key: "x" });
  await site.apply(bystander);
  await site.patch(namespace("move-b"), { metadata: { labels: { for: null } } });
  await site.gone(b);
  await site.apply(withSpec(owner, { resources: [copyOf(source, { as: "renamed" })] }));
  await site.gone(a);
  assert.deepEqual((await site.get(secret("move-a/renamed"))).data, source.data);
  await site.ready(owner);
  assert.ok(await site.find(bystander));
  const deleted = await site.writes({ verb: "delete", resource: "secrets", name: "move" });
  assert.deepEqual(deleted.map(({ namespace }) => namespace), ["move-b", "move-a"]);
});

Deno.test("a foreign namesake is untouched and reported, and when it goes the copy appears (case 15)", async () => {
  const { source, owner, a, b } = await scene("namesake");
  const [theirs] = await site.apply(secret("namesake-a/namesake", { key: "theirs" }), owner);
  await provisioned(owner, "namesake-b");
  const { status } = await notReady(site, owner, "AlreadyExists");
  assert.deepEqual(status.summary, { desired: 2, applied: 1, failed: 1 });
  assert.deepEqual(status.failedNamespaces.map(({ namespace, reason }) => [namespace, reason]), [[
    "namesake-a",
    "AlreadyExists",
  ]]);
  assert.deepEqual(await site.get(a), theirs);
  assert.deepEqual((await site.get(b)).data, source.data);
  await site.delete(a);
  await holds(site, a, { data: source.data });
  await site.ready(owner);
});

Deno.test("a namespace stuck in Terminating is skipped, and the rest are Ready (case 19)", async () => {
  const { owner, b } = await scene("stuck");
  await site.delete(namespace("stuck-b"));
  await site.apply(owner);
  await provisioned(owner, "stuck-a");
  await site.ready(owner);
  assert.equal(await site.find(b), undefined);
});

Deno.test("a selector that is mistyped, empty or holds a null is refused (case 36)", async () => {
  const selectors = [{ matchLables: { a: "b" } }, {}, { matchLabels: null }, { matchLabels: { a: null } }, {
    matchExpressions: [],
  }];
  const resources = manifests(configMap("typo"));
  for (const selector of selectors) {
    const owner = clusterFanout("typo", { namespaceSelectors: [selector], resources });
    // A create with no strict validation, in which the server drops what it does not know.
    await assert.rejects(site.client.create(owner), { code: 422 }, JSON.stringify(selector));
  }
  const half = { matchLabels: { "kubernetes.io/metadata.name": "default", tier: null } };
  await assert.rejects(
    site.client.create(clusterFanout("typo", { namespaceSelectors: [half], resources })),
    /a label needs a value/,
  );
  for (const choice of [{}, { namespaceSelectors: [] }, { allNamespaces: false }]) {
    await assert.rejects(site.client.create(clusterFanout("typo", { ...choice, resources })), { code: 422 });
  }
  assert.deepEqual(await site.writes({ name: "typo" }), []);
});

Deno.test("the CRDs refuse what a schema can tell", async () => {
  const refused = [
    [{ manifest: secret("s") }, /use copy or secretRefs/],
    [{}, /exactly one of/],
    [{ manifest: configMap("c"), template: configMap("c") }, /exactly one of/],
    [{ manifest: configMap("c"), forEach: "[1]" }, /forEach needs a template/],
    [{ copy: { apiVersion: "v1", kind: "Secret", name: "s" } }, /source's namespace/],
    [
      copyOf(secret("a/s"), { name: undefined, selector: { matchLabels: { a: "b" } }, as: "x" }),
      /as needs name/,
    ],
    [copyOf(object("v1", "Service", "a/s"), { keys: ["k"] }), /keys applies only/],
  ];
  for (const [item, message] of refused) {
    await assert.rejects(
      site.apply(clusterFanout("refused", { allNamespaces: true, resources: [item] })),
      message,
    );
  }
});

Deno.test("a missing source keeps its copies, unless it is optional", async () => {
  const { source, owner, a } = await running("missing");
  await site.delete(source);
  await site.condition(owner, "Stalled", { reason: "SourceNotFound" });
  assert.deepEqual((await site.get(a)).data, source.data);
  await site.apply(source);
  await site.ready(owner);
  await site.apply(withSpec(owner, { resources: [copyOf(source, { optional: true })] }));
  await site.delete(source);
  await site.gone(a);
  await site.ready(owner);
});

Deno.test("a copy takes only the keys, labels and annotations asked for", async () => {
  const { owner, a, source } = await scene("parts", { commonMetadata: { labels: { common: "yes" } } });
  const metadata = {
    labels: { "team/x": "1", other: "2" },
    annotations: {
      keep: "1",
      "kubectl.kubernetes.io/last-applied-configuration": "{}",
      "farspoke.io/mode": "CreateOnly",
    },
  };
  await site.apply(
    secret("platform/parts", { "ca.crt": "c", "tls.crt": "t", "tls.key": "k" }, { metadata }),
    owner,
  );
  await provisioned(owner, "parts-a", "parts-b");
  await site.ready(owner);
  const ours = (entries) => Object.keys(entries).filter((key) => !/^farspoke.io\/own/.test(key));
  assert.deepEqual([
    ours((await site.get(a)).metadata.labels),
    ours((await site.get(a)).metadata.annotations),
  ], [["common"], []]);

  await site.apply(
    withSpec(owner, {
      resources: [copyOf(source, { keys: ["*.crt"], keepLabels: ["team/*"], keepAnnotations: ["*"] })],
    }),
  );
  const copy = await holds(site, a, { data: { "ca.crt": base64("c"), "tls.crt": base64("t") } });
  assert.deepEqual([ours(copy.metadata.labels), ours(copy.metadata.annotations)], [["common", "team/x"], [
    "keep",
  ]]);

  await site.apply(withSpec(owner, { resources: [copyOf(source, { keys: ["ca.cert"] })] }));
  assert.match(readyMessage(await notReady(site, owner, "SourceKeyNotFound")), /no key ca.cert/);
  assert.deepEqual((await site.get(a)).data, copy.data);
});

Deno.test("a selector copies what matches, never a copy, and skips the source's namespace", async () => {
  const labels = { share: "chosen" };
  const { owner } = await scene("chosen", {}, {
    namespace: "chosen-a",
    name: undefined,
    selector: { matchLabels: labels },
    keepLabels: ["*"],
  });
  const back = clusterFanout("chosen-back", {
    namespaceSelectors: [{ matchLabels: { "kubernetes.io/metadata.name": "platform" } }],
    resources: [copyOf(secret("chosen-b/x"), { name: undefined, selector: { matchLabels: labels } })],
  });
  await site.apply(secret("chosen-a/first", { k: "1" }, { metadata: { labels } }), owner, back);
  await site.appears(secret("chosen-b/first"));
  await site.apply(secret("chosen-a/second", { k: "2" }, { metadata: { labels } }));
  await site.appears(secret("chosen-b/second"));
  await site.patch(secret("chosen-a/first"), { metadata: { labels: null } });
  await site.gone(secret("chosen-b/first"));
  assert.equal((await forcePass(site, back)).status.summary.desired, 0);
  assert.deepEqual((await site.ready(owner)).status.provisionedNamespaces, ["chosen-b"]);
});

Deno.test("a service account's token is never copied", async () => {
  const { owner, a } = await scene("token", {}, { name: "sa-token", as: "token" });
  const metadata = { annotations: { "kubernetes.io/service-account.name": "default" } };
  await site.apply(
    secret("platform/sa-token", { token: "t" }, { type: "kubernetes.io/service-account-token", metadata }),
    owner,
  );
  await notReady(site, owner, "SourceRefused");
  assert.equal(await site.find(a), undefined);
});

Deno.test("copies of a source that changes type, or is immutable and replaced, are recreated once (case 18)", async () => {
  const { source, owner, a } = await running("recreate");
  for (
    const [value, fields] of [["two", { type: "example.com/new", immutable: true }], ["three", {
      type: "example.com/new",
      immutable: true,
    }]]
  ) {
    const before = await site.get(a);
    await site.delete(source);
    await site.apply(secret("platform/recreate", { key: value }, fields));
    const after = await holds(site, a, { data: { key: base64(value) }, ...fields });
    assert.notEqual(after.metadata.uid, before.metadata.uid);
  }
  await forcePass(site, owner);
  assert.equal((await site.writes({ verb: "delete", namespace: "recreate-a" })).length, 2);
});

Deno.test("templates see the namespace, the cluster and watched lookups, and namespaces fail independently", async () => {
  const settings = configMap("platform/settings", { colour: "red" });
  const { owner } = await scene("tpl", {
    lookups: [{
      as: "settings",
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace: "platform",
      name: "settings",
    }],
    resources: [
      {
        template: configMap("site", {
          where: "${{ namespace.name }}@${{ cluster.name }}",
          colour: "${{ lookups.settings.data.colour }}",
        }),
      },
      {
        forEach: "['x', 'y']",
        template: configMap("each-${{ item }}", { size: "${{ namespace.labels.size }}" }),
      },
      {
        namespaceSelector: { matchLabels: { size: "small" } },
        manifest: object("v1", "ResourceQuota", "q", { spec: { hard: { memory: "1024Mi" } } }),
      },
    ],
  });
  await site.apply(owner);
  await site.condition(owner, "Stalled", { reason: "LookupNotFound" });
  await site.apply(namespace("tpl-a", { for: "tpl", size: "small" }), settings);
  await provisioned(owner, "tpl-a");
  const failed = await notReady(site, owner, "TemplateError");
  assert.match(failed.status.failedNamespaces[0].message, /spec\.resources\[1\]\.template\.data\.size/);
  assert.deepEqual(failed.status.provisionedNamespaces, ["tpl-a"]);
  await holds(site, configMap("tpl-a/each-y"), { data: { size: "small" } });

  await site.patch(namespace("tpl-b"), { metadata: { labels: { size: "large" } } });
  await site.patch(settings, { data: { colour: "blue" } });
  await holds(site, configMap("tpl-b/site"), { data: { where: "tpl-b@shop-1", colour: "blue" } });
  await site.ready(owner);
  await forcePass(site, owner);
  assert.deepEqual((await site.writes({ resource: "resourcequotas" })).map(({ namespace }) => namespace), [
    "tpl-a",
  ]);
});

Deno.test("custom resources fan out once their CRD arrives, and a namesake among them is left alone", async () => {
  const widget = (path, size) => object("test.example.com/v1", "Widget", path, { spec: { size } });
  const { owner } = await scene("late", { resources: manifests(widget("w", 1)) });
  await site.apply(owner);
  await notReady(site, owner, "KindNotFound");
  await site.apply(crd("Widget"));
  await site.ready(owner);
  await site.patch(widget("late-a/w"), { spec: { size: null } });
  await holds(site, widget("late-a/w"), { spec: { size: 1 } });
  await site.apply(namespace("late-c"), widget("late-c/w", 9), namespace("late-c", { for: "late" }));
  await notReady(site, owner, "AlreadyExists");
  assert.deepEqual((await site.get(widget("late-c/w"))).spec, { size: 9 });
});

Deno.test("a Service is copied without what the cluster allocated to it", async () => {
  const service = object("v1", "Service", "platform/web", {
    spec: { type: "NodePort", ports: [{ port: 80 }] },
  });
  const { owner } = await scene("svc", { resources: [copyOf(service)] });
  const [source] = await site.apply(service, owner);
  await site.ready(owner);
  assert.notEqual(
    (await site.appears(object("v1", "Service", "svc-a/web"))).spec.clusterIP,
    source.spec.clusterIP,
  );
});

Deno.test("a cluster-scoped object, or one that names its namespace, stalls the fan-out and deletes nothing", async () => {
  const { owner, a } = await running("scoped");
  await site.apply(withSpec(owner, { resources: manifests(namespace("nope")) }));
  await site.condition(owner, "Stalled", { reason: "ClusterScoped" });
  await site.apply(withSpec(owner, { resources: manifests(configMap("default/nope")) }));
  assert.match(
    readyMessage(await notReady(site, owner, "InvalidManifest")),
    /resources\[0\]\.manifest\.metadata\.namespace/,
  );
  assert.ok(await site.find(a));
});

Deno.test("2,000 failed objects give a bounded status with exact totals (case 22)", async () => {
  const resources = [{
    forEach: JSON.stringify([...Array(1000).keys()]),
    template: configMap("Bad_${{ item }}"),
  }];
  const { owner } = await scene("many", { resources });
  await site.apply(owner);
  await waitUntil(async () => (await site.get(owner)).status.namespaces.failed === 2);
  const { status } = await notReady(site, owner, "Invalid");
  await site.delete(owner);
  assert.deepEqual(status.summary, { desired: 2000, applied: 0, failed: 2000 });
  assert.equal(status.failures.length, 25);
  assert.ok(JSON.stringify(status).length < 32_000);
});
