import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { readObjects } from "../../src/manifest/read.ts";
import { ROOT } from "../support/checkout.ts";
import { waitUntil } from "../support/wait-until.ts";
import { base64 } from "../support/objects.ts";
import { startSite } from "../support/site.ts";
import {
  bundleOf,
  configuration,
  convertedCrd,
  decoded,
  hook,
  injection,
  newAuthority,
  servingPair,
  source,
  startWebhook,
  trusts,
} from "./fixtures.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

const [ca, otherCa] = [await newAuthority(), await newAuthority()];
const service = { namespace: "default", name: "webhook" };
const injectedBy = async (target) =>
  (await site.get(target)).metadata.annotations?.["farspoke.io/injected-by"];
const notReady = (target, reason) => site.condition(target, "Ready", { status: "False", reason });
const probe = async (name) => {
  const response = await fetch(`${site.agent.url}/readyz?caInjection=${name}`);
  return `${response.status} ${(await response.text()).trim()}`;
};

async function forcePass(resource) {
  const at = crypto.randomUUID();
  await site.patch(resource, { metadata: { annotations: { "farspoke.io/reconcile-at": at } } });
  await waitUntil(async () => (await site.get(resource)).status.lastHandledReconcileAt === at);
}

const bundle = (name, ...manifests) => ({
  apiVersion: "farspoke.io/v1alpha1",
  kind: "Bundle",
  metadata: { namespace: "farspoke-system", name },
  spec: { resources: manifests.map((manifest) => ({ manifest })) },
});

Deno.test("all four kinds get the CA and the Service in one write each, and no key (case 26)", async () => {
  const apiService = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1.api.example.com", labels: { app: "four" } },
    spec: {
      group: "api.example.com",
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
      service: { namespace: "old", name: "old", port: 8443 },
    },
  };
  const url = "https://127.0.0.1:1/";
  const targets = [
    configuration("four", [hook("a.example.com"), hook("b.example.com", { url })]),
    configuration("four", undefined, "Mutating"),
    convertedCrd("four", { service: { namespace: "old", name: "old" } }),
    apiService,
  ];
  const [bystander, resource] = [configuration("bystander"), injection("four", { service })];
  await site.apply(
    ...targets,
    bystander,
    source("four", ca.key + otherCa.cert + ca.cert + ca.cert),
    resource,
  );
  assert.deepEqual((await site.ready(resource)).status.summary, { desired: 4, applied: 4, failed: 0 });

  const [validating, mutating, crd, api] = await Promise.all(targets.map(site.get));
  const caBundle = base64(bundleOf(ca, otherCa));
  const hooked = { caBundle, service: { ...service, path: "/x", port: 443 } };
  assert.deepEqual(validating.webhooks.map(({ clientConfig }) => clientConfig), [hooked, { caBundle, url }]);
  assert.deepEqual(mutating.webhooks[0].clientConfig, hooked);
  assert.deepEqual(crd.spec.conversion.webhook.clientConfig, {
    caBundle,
    service: { ...service, port: 443 },
  });
  assert.deepEqual([api.spec.caBundle, api.spec.insecureSkipTLSVerify], [caBundle, undefined]);
  assert.deepEqual(api.spec.service, { ...service, port: 8443 });
  for (const target of targets) assert.equal(await injectedBy(target), "four");
  assert.equal((await site.get(bystander)).webhooks[0].clientConfig.caBundle, undefined);

  await forcePass(resource);
  assert.equal((await site.writes({ name: apiService.metadata.name, code: 200 })).length, 1);
  assert.equal((await site.writes({ resource: "validatingwebhookconfigurations", name: "four" })).length, 1);
  await site.delete(apiService);
});

Deno.test("a source that is not a CA changes nothing, and is used once mended", async () => {
  const [target, resource] = [configuration("unready"), injection("unready")];
  const refusedFor = (cause) =>
    waitUntil(async () =>
      assert.match((await notReady(resource, "CANotReady")).status.conditions[0].message, cause)
    );
  await site.apply(target, resource);
  await refusedFor(/Secret\/default\/unready does not exist/);
  assert.equal(await probe("unready"), "503 CANotReady");
  await site.apply(source("unready", ca.cert));
  await trusts(site, target, ca);
  for (
    const [text, cause] of [["", /no PEM/], [otherCa.cert + ca.cert.slice(0, 99), /cut short/], [
      ca.key,
      /no PEM/,
    ]]
  ) {
    await site.apply(source("unready", text));
    await refusedFor(cause);
  }
  await site.delete(source("unready", ""));
  await refusedFor(/does not exist/);
  assert.equal(
    (await site.writes({ resource: "validatingwebhookconfigurations", name: "unready" })).length,
    1,
  );
});

Deno.test("a ConfigMap is watched, targets that come later or drift are injected, and 0s drops at once", async () => {
  const configMap = ({ cert }) => ({ ...source("map", ""), kind: "ConfigMap", data: { roots: cert } });
  const from = { kind: "ConfigMap", namespace: "default", name: "map", key: "roots" };
  const [target, resource] = [configuration("map"), injection("map", { source: from, overlap: "0s" })];
  await site.apply(configMap(ca), resource);
  await site.condition(resource, "Ready", { reason: "NoTargets" });
  await site.apply(target);
  await trusts(site, target, ca);
  await site.patch(target, [{ op: "remove", path: "/webhooks/0/clientConfig/caBundle" }]);
  await trusts(site, target, ca);
  await site.apply(configMap(otherCa));
  await trusts(site, target, otherCa);
});

Deno.test("a suffix matches whole labels, so two CAInjections can share a configuration", async () => {
  const names = ["a.one.example.com", "one.example.com", "a.none.example.com", "a.two.example.com"];
  const target = configuration("shared", names.map((name) => hook(name)));
  const [one, two] = ["one", "two"].map((name) =>
    injection(name, {
      targetSelector: { matchLabels: { app: "shared" } },
      webhookNameSuffix: `${name}.example.com`,
    })
  );
  await site.apply(target, source("one", ca.cert), source("two", otherCa.cert), one, two);
  for (const resource of [one, two]) await site.condition(resource, "Ready", { reason: "Injected" });
  const bundles = (await site.get(target)).webhooks.map(({ clientConfig }) => decoded(clientConfig.caBundle));
  assert.deepEqual(bundles, [ca.cert, ca.cert, "", otherCa.cert]);
  assert.equal(await injectedBy(target), "one,two");
});

Deno.test("of two CAInjections that want one hook, the first keeps it until it goes", async () => {
  const target = configuration("z-first");
  const [first, second] = [
    injection("z-first"),
    injection("a-second", { targetSelector: { matchLabels: { app: "z-first" } } }),
  ];
  await site.apply(target, source("z-first", ca.cert), source("a-second", otherCa.cert), first);
  await site.condition(first, "Ready", { reason: "Injected" });
  await site.apply(second);
  const { status } = await site.condition(second, "Stalled", { reason: "Conflict" });
  assert.match(status.failures[0].message, /CAInjection z-first has the hook a\.example\.com/);
  for (const resource of [first, second]) await forcePass(resource);
  assert.equal(
    (await site.writes({ resource: "validatingwebhookconfigurations", name: "z-first" })).length,
    1,
  );

  await site.delete(first);
  await site.ready(second);
  await trusts(site, target, otherCa);
  await waitUntil(async () => assert.equal(await injectedBy(target), "a-second"));
});

Deno.test("a target that is let go keeps its CA, and kubectl's annotation, and loses ours", async () => {
  const [left, stayed] = [configuration("leaving"), configuration("leaving", undefined, "Mutating")];
  const resource = injection("leaving");
  await site.plane.kubectl(["apply", "-f", "-"], JSON.stringify(left));
  await site.apply(stayed, source("leaving", ca.cert), resource);
  await site.condition(resource, "Ready", { reason: "Injected" });
  await site.patch(left, { metadata: { labels: { app: null } } });
  await waitUntil(async () => assert.equal(await injectedBy(left), undefined));
  assert.match(
    await site.plane.kubectl(["get", left.kind, "leaving", "-o", "json"]),
    /last-applied-configuration/,
  );

  await site.agent.kill();
  await site.delete(resource);
  await site.startAgent();
  await waitUntil(async () => assert.equal(await injectedBy(stayed), undefined));
  await waitUntil(async () => {
    const secrets = await site.client.list({
      apiVersion: "v1",
      kind: "Secret",
      namespace: "farspoke-system",
    });
    return !secrets.some(({ metadata }) => metadata.name.startsWith("ca-injection-leaving-"));
  });
  for (const target of [left, stayed]) await trusts(site, target, ca);
});

Deno.test("Serving and /readyz follow the Service's ready endpoints", async () => {
  const resource = injection("serving", { service: { namespace: "default", name: "serving" } });
  const slice = (ready) => ({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace: "default", name: "serving", labels: { "kubernetes.io/service-name": "serving" } },
    addressType: "IPv4",
    endpoints: [{ addresses: ["192.0.2.1"], conditions: { ready } }],
  });
  assert.equal(await probe("serving"), "503 NotFound");
  await site.apply(configuration("serving"), source("serving", ca.cert), resource);
  await site.ready(resource);
  assert.equal(await probe("serving"), "503 NoReadyEndpoints");
  await site.apply(slice(true));
  await site.condition(resource, "Serving");
  assert.equal(await probe("serving"), "200 ok");
  await site.apply(slice(false));
  await site.condition(resource, "Serving", { status: "False" });
});

Deno.test("a refused write is an Event on the target, fails alone, and is tried again", async () => {
  const url = "https://127.0.0.1:1/";
  await using deny = await startWebhook(await servingPair(otherCa));
  const rules = [{
    apiGroups: ["apiextensions.k8s.io"],
    apiVersions: ["*"],
    resources: ["*"],
    operations: ["UPDATE"],
  }];
  const objectSelector = { matchLabels: { app: "refused" } };
  const guard = configuration("guard", [
    hook("guard.example.com", { url: deny.url }, { rules, objectSelector }),
  ]);
  const [crd, target, resource] = [
    convertedCrd("refused", { url }),
    configuration("refused"),
    injection("refused"),
  ];
  await site.apply(crd, target, guard);
  await waitUntil(() =>
    assert.rejects(site.patch(crd, { metadata: { labels: { n: crypto.randomUUID() } } }))
  );
  await site.apply(source("refused", ca.cert), resource);

  assert.deepEqual((await notReady(resource, "UpdateFailed")).status.summary, {
    desired: 2,
    applied: 1,
    failed: 1,
  });
  await trusts(site, target, ca);
  const fieldSelector = `involvedObject.name=${crd.metadata.name},reason=UpdateFailed`;
  await waitUntil(async () =>
    (await site.client.list({ apiVersion: "v1", kind: "Event", fieldSelector })).length > 0
  );
  await site.delete(guard);
  await site.ready(resource);
});

Deno.test("a webhook that blocks every Secret for want of its CA is injected all the same", async () => {
  await using webhook = await startWebhook(await servingPair(ca));
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], resources: ["secrets"], operations: ["*"] }];
  const target = configuration("blocking", [hook("a.example.com", { url: webhook.url }, { rules })]);
  await site.apply(source("blocking", ca.cert), target);
  await waitUntil(() => assert.rejects(site.apply(source("blocked", crypto.randomUUID()))));
  await site.apply(injection("blocking"));
  await site.ready(injection("blocking"));
  assert.ok(webhook.calls > 0);
  await site.delete(target);
  await waitUntil(async () => {
    const before = webhook.calls;
    await site.apply(source("blocked", crypto.randomUUID()));
    return webhook.calls === before;
  });
});

Deno.test("a writer that keeps undoing the injection is named, and not raced", async () => {
  const target = configuration("fight", [
    hook("a.example.com", { url: "https://127.0.0.1:1/", caBundle: base64(otherCa.cert) }),
  ]);
  await site.apply(source("fight", ca.cert), injection("fight"));
  await waitUntil(async () => {
    await site.client.apply(target, { force: true, manager: "rival" });
    assert.match((await site.get(injection("fight"))).status.failures[0].message, /^rival keeps undoing/);
  });
  assert.equal(
    (await site.writes({ resource: "validatingwebhookconfigurations", name: "fight", code: 200 })).length,
    6,
  );
});

Deno.test("a kind that cannot be listed for want of its CA holds nothing up (case 4)", async () => {
  await using webhook = await startWebhook(await servingPair(ca));
  const thing = (version, name) => ({
    apiVersion: `stuck.example.com/${version}`,
    kind: "Thing",
    metadata: { name },
  });
  const configMap = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "default", name: "goes-on" },
  };
  await site.apply(convertedCrd("stuck", { url: webhook.url }));
  await waitUntil(() => site.apply(thing("v1", "old")));
  await assert.rejects(site.client.list(thing("v2")));

  const [stuck, other] = [bundle("stuck", thing("v2", "new")), bundle("goes-on", configMap)];
  await site.apply(stuck, other);
  await site.ready(other);
  await site.apply(source("stuck", ca.cert), injection("stuck"));
  await site.ready(injection("stuck"));
  await site.ready(stuck);
  await site.delete(stuck);
  await site.gone(thing("v1", "new"));
  await site.delete(convertedCrd("stuck"));
});

Deno.test("a Bundle leaves the CA to the injector, and can still drop a hook (cases 25, 39)", async () => {
  const placeholder = { caBundle: "Cg==", service: { namespace: "old", name: "old" } };
  const hooks = [hook("a.example.com", placeholder), hook("b.example.com", placeholder)];
  const [target, crd] = [configuration("held", hooks), convertedCrd("held", placeholder)];
  const resource = injection("held", { service });
  await site.apply(source("held", ca.cert), bundle("held", target, crd, resource));
  await site.ready(bundle("held"));
  await waitUntil(async () => (await site.ready(resource)).status.summary.applied === 2);
  await trusts(site, target, ca);

  const writes = async () =>
    (await site.writes()).filter(({ name, resource }) =>
      /held/.test(name) && /webhook|definitions/.test(resource)
    );
  await forcePass(bundle("held"));
  const before = await writes();
  await site.agent.kill();
  await site.startAgent();
  for (const one of [bundle("held"), resource, bundle("held")]) await forcePass(one);
  assert.deepEqual(await writes(), before);
  assert.equal(decoded((await site.get(crd)).spec.conversion.webhook.clientConfig.caBundle), ca.cert);

  await site.apply(bundle("held", configuration("held", hooks.slice(1)), crd, resource));
  await waitUntil(async () =>
    assert.deepEqual((await site.get(target)).webhooks.map(({ name }) => name), ["b.example.com"])
  );
  await trusts(site, target, ca);
});

Deno.test("stored state is read whole, and that of a newer version is left untouched", async () => {
  const stored = await readFile(join(ROOT, "test/ca-injection/state-v1.json"), "utf8");
  const { issued, trusted } = JSON.parse(stored);
  const state = (json) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: "farspoke-system", name: "ca-injection-stored-87b04e5896" },
    type: "farspoke.io/ca-injection",
    data: { "state.json": base64(json) },
  });
  const issue = { validity: "36500d", dnsNames: issued.hosts };
  const [target, resource] = [configuration("stored"), injection("stored", { issue, overlap: "36500d" })];
  await site.apply(state('{"version":2}'), target, resource);
  await site.condition(resource, "Stalled", { reason: "StateTooNew" });
  assert.deepEqual((await site.get(state(""))).data, state('{"version":2}').data);

  await site.apply(state(stored));
  await forcePass(resource);
  await trusts(site, target, ...trusted.map(({ pem }) => ({ cert: pem })));
  assert.equal(decoded((await site.appears(source("stored", ""))).data["tls.crt"]), issued.serving.cert);
});

Deno.test("the example works as it stands", async () => {
  const path = join(ROOT, "examples/ca-injection.yaml");
  await site.plane.kubectl(["apply", "-f", path]);
  const objects = readObjects(await readFile(path), path).map(({ object }) => object);
  const resource = objects.find(({ kind }) => kind === "CAInjection");
  await site.condition(resource, "Ready", { reason: "Injected" });
  const secret = await site.get({ apiVersion: "v1", ...resource.spec.source });
  await trusts(site, objects.find(({ webhooks }) => webhooks), { cert: decoded(secret.data["ca.crt"]) });
});
