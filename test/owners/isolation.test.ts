/** One resource, or one tenant, must not harm the others. */
import assert from "node:assert/strict";
import { createServer } from "node:https";
import { API_VERSION } from "../../src/api/names.ts";
import { computeMark, createOwner } from "../../src/apply/ownership.ts";
import { waitUntil } from "../support/wait-until.ts";
import {
  base64,
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  fanout,
  forcePass,
  grant,
  manifests,
  notReady,
  object,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

Deno.test("an object marked by one tenant does not hold up another tenant's Fanout", async () => {
  const owner = fanout("blue/share", { allNamespaces: true, resources: manifests(configMap("site")) });
  await site.apply(
    namespace("blue", { "farspoke.io/tenant": "blue" }),
    namespace("green", { "farspoke.io/tenant": "green" }),
    serviceAccount("blue/default"),
    ...grant("blue", "blue/default"),
    owner,
  );
  await site.ready(owner);
  const { id } = createOwner({ apiVersion: API_VERSION, kind: "Fanout", namespace: "blue", name: "share" });
  const mark = computeMark(id, { apiVersion: "v1", kind: "ConfigMap", namespace: "green", name: "x" });
  await site.apply(
    configMap("green/x", {}, {
      metadata: {
        labels: { "farspoke.io/owner": id },
        annotations: { "farspoke.io/owned-by": `Fanout/blue/share mark=${mark}` },
      },
    }),
  );
  await forcePass(site, owner);
  const { status } = await forcePass(site, owner);
  assert.equal(status.failures, undefined);
});

Deno.test("a template that reads its own output is slowed to a write a second", async () => {
  const owner = bundle("echo", {
    lookups: [{
      as: "all",
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace: "default",
      selector: { matchLabels: { echo: "yes" } },
    }],
    resources: [{
      template: configMap("default/echo", {
        index: "${{ toJson(lookups.all.map(c, c.metadata.resourceVersion)) }}",
      }, { metadata: { labels: { echo: "yes" } } }),
    }],
  });
  const started = performance.now();
  await site.apply(owner);
  const writes = async () => (await site.writes({ name: "echo", resource: "configmaps" })).length;
  await waitUntil(async () => await writes() >= 35);
  const count = await writes();
  await site.delete(owner);
  assert.ok(count <= 34 + (performance.now() - started) / 1000, `${count} writes`);
});

Deno.test("passes that wait on a webhook that hangs do not hold up a small one", async () => {
  const { authority } = site.plane;
  const sockets = new Set();
  let hangs = false;
  // It hangs after the TLS handshake, which the API server would give up after only 10 seconds.
  const server = createServer(
    await authority.issue({ commonName: "hangs", hosts: ["127.0.0.1"] }),
    ({ socket }, response) => hangs ? sockets.add(socket) : response.writeHead(500).end(),
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const hook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hangs", {
    webhooks: [{
      name: "hangs.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      timeoutSeconds: 30,
      clientConfig: { url: `https://127.0.0.1:${server.address().port}/`, caBundle: base64(authority.cert) },
      objectSelector: { matchLabels: { hangs: "yes" } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
    }],
  });
  const large = (name) =>
    bundle(name, {
      resources: manifests(...Array.from({ length: 300 }, (_, i) =>
        configMap(`default/${name}-${i}`, {}, { metadata: { labels: { hangs: "yes" } } }))),
    });
  const small = (name) => bundle(name, { resources: manifests(configMap(`default/${name}`)) });
  try {
    await site.apply(hook);
    const probe = configMap("default/probe", {}, { metadata: { labels: { hangs: "yes" } } });
    await waitUntil(() => assert.rejects(site.client.with({ dryRun: true }).create(probe), /hangs\.example/));
    hangs = true;
    await site.apply(large("large-a"), large("large-b"));
    await waitUntil(() => sockets.size >= 36);
    await site.apply(small("small"));
    await site.ready(small("small"));
    const answered = (await site.writes({ resource: "configmaps" })).filter(({ name }) =>
      name?.startsWith("large-")
    );
    assert.equal(answered.length, 0, "the small pass ended only after the webhook timed out");
  } finally {
    await site.delete(large("large-a"));
    await site.delete(large("large-b"));
    await site.delete(hook);
    hangs = false;
    for (const socket of sockets) socket.destroy();
    server.close();
  }
});

Deno.test("a namespace that changes tenant loses its copies while another source is missing", async () => {
  await site.apply(
    namespace("t", { "farspoke.io/tenant": "t" }),
    namespace("t-dev", { "farspoke.io/tenant": "t" }),
    serviceAccount("t/default"),
    ...grant("t", "t/default"),
    ...grant("t-dev", "t/default"),
    secret("t/a", { a: "1" }),
  );
  const owner = fanout("t/f", {
    allNamespaces: true,
    resources: [copyOf(secret("t/a")), copyOf(secret("t/missing"))],
  });
  await site.apply(owner);
  await site.appears(secret("t-dev/a"));
  await site.apply(namespace("t-dev", { "farspoke.io/tenant": "other" }));
  await site.gone(secret("t-dev/a"));
});

Deno.test("a ClusterFanout's templates see the tenant of each namespace", async () => {
  const owner = clusterFanout("named", {
    namespaceSelectors: [{ matchLabels: { "farspoke.io/tenant": "named" } }],
    resources: [{ template: configMap("named", { tenant: "${{ tenant.name }}" }) }],
  });
  await site.apply(namespace("named", { "farspoke.io/tenant": "named" }), owner);
  await site.appears(configMap("named/named"));
  assert.equal((await forcePass(site, owner)).status.failures, undefined);
  assert.deepEqual((await site.get(configMap("named/named"))).data, { tenant: "named" });
});

Deno.test("copies that add up to hundreds of megabytes, or thousands of kinds, are LimitExceeded", async () => {
  const labels = { "farspoke.io/tenant": "hoard" };
  const big = secret("hoard/big", { a: "x".repeat(700_000) });
  await site.apply(
    namespace("hoard", labels),
    namespace("hoard-dev", labels),
    serviceAccount("hoard/default"),
    big,
  );
  await site.apply(...grant("hoard", "hoard/default", ["get", "list"]));
  const copies = Array.from({ length: 300 }, (_, i) => copyOf(big, { as: `c${i}` }));
  const kinds = Array.from({ length: 3000 }, (_, i) => object(`g${i}.example.com/v1`, "K", "a"));
  const owners = [
    fanout("hoard/many", { allNamespaces: true, resources: copies }),
    bundle("hoard/kinds", { resources: manifests(...kinds) }),
  ];
  for (const owner of owners) {
    await site.apply(owner);
    await notReady(site, owner, "LimitExceeded");
    await site.delete(owner);
  }
});
