import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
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
  holds,
  manifests,
  notReady,
  object,
  readyMessage,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());
const TENANT = "farspoke.io/tenant";

/** A tenant with the namespaces `NAME` and `NAME-dev`, in which its default ServiceAccount may do anything. */
async function tenant(name) {
  const source = secret(`${name}/shared`, { key: name });
  await site.apply(
    namespace(name, { [TENANT]: name }),
    namespace(`${name}-dev`, { [TENANT]: name }),
    serviceAccount(`${name}/default`),
    source,
  );
  await site.apply(...grant(name, `${name}/default`), ...grant(`${name}-dev`, `${name}/default`));
  const owner = fanout(`${name}/share`, {
    allNamespaces: true,
    resources: [copyOf(source, { namespace: undefined })],
  });
  return { source, owner, copy: secret(`${name}-dev/shared`) };
}

Deno.test("a Fanout acts as its ServiceAccount, and namespaces gain and lose copies with the tenant label", async () => {
  const { owner, source, copy } = await tenant("red");
  await site.apply(
    namespace("red-new"),
    ...grant("red-new", "red/default"),
    namespace("stranger", { [TENANT]: "other" }),
    owner,
  );
  const { status } = await site.ready(owner);
  assert.deepEqual([status.serviceAccount, status.provisionedNamespaces], ["red/default", ["red-dev"]]);
  await site.apply(namespace("red-new", { [TENANT]: "red" }));
  await holds(site, secret("red-new/shared"), { data: source.data });
  await site.apply(namespace("red-new", { [TENANT]: "other" }));
  await site.gone(secret("red-new/shared"));

  await site.apply(namespace("red", { [TENANT]: "" }));
  await site.condition(owner, "Stalled", { reason: "NoTenant" });
  assert.ok(await site.find(copy));
  await site.delete(owner);
  await site.gone(copy);
  const actors = (await site.writes({ resource: "secrets", name: "shared" })).map(({ as }) => as);
  assert.deepEqual(new Set(actors), new Set(["system:serviceaccount:red:default"]));
});

Deno.test("a tenant cannot reach another's Secret, a cluster-scoped object, or past its ServiceAccount (case 23)", async () => {
  const { source: theirs } = await tenant("victim");
  const { source } = await tenant("nosy");
  // Even where RBAC would let it, a Fanout stays inside its tenant.
  await site.apply(
    serviceAccount("nosy/weak"),
    ...grant("victim-dev", "nosy/default"),
    secret("victim-dev/shared", { key: "victim" }),
  );
  const lookups = [{ as: "s", apiVersion: "v1", kind: "Secret", namespace: "victim", name: "shared" }];
  const loot = [{ template: configMap("loot", { key: "${{ lookups.s.data.key }}" }) }];
  const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "loot");
  const all = { allNamespaces: true };
  const attempts = [
    [fanout, "OutsideTenant", { ...all, resources: [copyOf(theirs, { as: "loot" })] }],
    [fanout, "OutsideTenant", { ...all, resources: [copyOf(secret("victim-dev/shared"), { as: "loot" })] }],
    [fanout, "OutsideTenant", { ...all, lookups, resources: loot }],
    [fanout, "ClusterScoped", { ...all, resources: manifests(role, configMap("loot")) }],
    [fanout, "ClusterScoped", {
      ...all,
      lookups: [{ as: "s", apiVersion: "v1", kind: "Namespace", name: "victim" }],
      resources: loot,
    }],
    [fanout, "Forbidden", {
      ...all,
      serviceAccount: { name: "weak" },
      resources: [copyOf(source, { as: "loot" })],
    }],
    [fanout, "ServiceAccountNotFound", {
      ...all,
      serviceAccount: { name: "ghost" },
      resources: manifests(configMap("loot")),
    }],
    [bundle, "Forbidden", { lookups, resources: loot }],
    [bundle, "Forbidden", { resources: manifests(role, configMap("victim/loot")) }],
    [bundle, "Forbidden", { serviceAccount: { name: "weak" }, secretRefs: [{ name: "shared" }] }],
    [bundle, "InvalidSpec", {
      serviceAccount: { name: "default", namespace: "victim" },
      resources: manifests(configMap("victim/loot")),
    }],
  ];
  for (const [index, [kind, reason, spec]] of attempts.entries()) {
    const owner = kind(`nosy/attempt-${index}`, spec);
    await site.apply(owner);
    await notReady(site, owner, reason);
    await site.delete(owner);
  }
  assert.deepEqual((await site.writes({ name: "loot" })).filter(({ code }) => code !== 403), []);
});

Deno.test("once a tenant's RoleBinding is removed, a new value reaches no copy (case 38)", async () => {
  const { owner, source, copy } = await tenant("revoked");
  await site.apply(owner);
  await site.appears(copy);
  await site.ready(owner);
  await site.delete(grant("revoked", "revoked/default")[1]);
  const asTenant = site.client.with({ impersonate: "system:serviceaccount:revoked:default" });
  await waitUntil(() => assert.rejects(asTenant.get({ ...source, ...source.metadata }), { code: 403 }));
  await site.patch(source, { data: { key: base64("new") } });
  await notReady(site, owner, "Forbidden");
  assert.deepEqual((await site.get(copy)).data, source.data);
});

Deno.test("tenants' templates see the tenant and the cluster's labels, but not its values", async () => {
  await tenant("blind");
  const scope = { version: 1, cluster: { name: "shop-9", labels: { region: "eu" }, values: { tills: 4 } } };
  await site.apply(secret("farspoke-system/farspoke-cluster", { "scope.json": JSON.stringify(scope) }));
  const resources = (name, text) => [{ template: configMap(name, { a: text }) }];
  const borrower = bundle("blind/borrower", {
    resources: resources("borrowed", "x${{ cluster.values.tills }}"),
  });
  borrower.metadata.annotations = { "farspoke.io/scope": "farspoke-cluster" };
  const owners = await site.apply(
    fanout("blind/values", {
      allNamespaces: true,
      resources: resources("values", "x${{ cluster.values.tills }}"),
    }),
    borrower,
    fanout("blind/labels", {
      allNamespaces: true,
      resources: resources("labels", "${{ tenant.name }} ${{ cluster.labels.region }}"),
    }),
    bundle("admin", { resources: resources("values", "x${{ cluster.values.tills }}") }),
  );
  for (const owner of owners.slice(0, 2)) await notReady(site, owner, "TemplateError");
  await holds(site, configMap("blind-dev/labels"), { data: { a: "blind eu" } });
  await holds(site, configMap("farspoke-system/values"), { data: { a: "x4" } });
});

Deno.test("a ClusterFanout with a serviceAccount goes no further than that account may", async () => {
  const labels = { limited: "yes" };
  await site.apply(
    namespace("allowed", labels),
    namespace("barred", labels),
    ...grant("allowed", "default/limited"),
  );
  const owner = clusterFanout("limited", {
    namespaceSelectors: [{ matchLabels: labels }],
    serviceAccount: { namespace: "default", name: "limited" },
    resources: manifests(configMap("limited")),
  });
  await site.apply(owner);
  await site.condition(owner, "Stalled", { reason: "ServiceAccountNotFound" });
  await site.apply(serviceAccount("default/limited"));
  await waitUntil(async () => (await site.get(owner)).status.summary.applied === 1);
  const { status } = await notReady(site, owner, "Forbidden");
  assert.deepEqual([status.provisionedNamespaces, status.failedNamespaces[0].namespace], [
    ["allowed"],
    "barred",
  ]);
  await site.delete(owner);
});

Deno.test("a template that would loop for minutes, or a Secret that inflates to gigabytes, is LimitExceeded (case 40)", async () => {
  const { owner: bystander, copy } = await tenant("greedy");
  const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace: "farspoke-system" };
  const holder = async () =>
    (await site.client.list(lease)).map(({ spec }) => [spec.holderIdentity, spec.leaseTransitions]);
  const before = await holder();
  const list = JSON.stringify([...Array(100).keys()]);
  const loop = [..."abcde"].reduce((inner, name) => `${list}.all(${name}, ${inner})`, "true");
  const member = gzipSync(Buffer.alloc(2 ** 26));
  const owners = [
    fanout("greedy/loop", {
      allNamespaces: true,
      resources: [{ template: configMap("loop", { a: `x\${{ ${loop} }}` }) }],
    }),
    bundle("greedy/bomb", { secretRefs: [{ name: "bomb" }] }),
  ];
  await site.apply(
    secret("greedy/bomb", { "a.yaml.gz": Buffer.concat(Array(15).fill(member)) }),
    ...owners,
    bystander,
  );
  for (const owner of owners) {
    assert.match(
      readyMessage(await site.condition(owner, "Stalled", { reason: "LimitExceeded" })),
      /limit|more than/,
    );
  }
  await site.appears(copy);
  await forcePass(site, bystander);
  assert.deepEqual(await holder(), before);
});
