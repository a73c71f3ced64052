/** Rotations under a real webhook, which the API server calls all the while. */
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { crdRefOf } from "../../src/api/crd.ts";
import { CA_INJECTION } from "../../src/api/kinds.ts";
import { StateStore } from "../../src/controllers/ca-injection/state.ts";
import { waitUntil } from "../support/wait-until.ts";
import { base64 } from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";
import {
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

const issue = { dnsNames: ["127.0.0.1"] };
const rotate = (resource, at) =>
  site.patch(resource, { metadata: { annotations: { "farspoke.io/rotate-at": at } } });

async function restartAgent() {
  await site.agent.kill();
  await site.startAgent();
}

async function issued(name, namespace = "default") {
  const { data } = await site.appears({ apiVersion: "v1", kind: "Secret", namespace, name });
  return {
    cert: decoded(data["tls.crt"]),
    key: decoded(data["tls.key"]),
    ca: { cert: decoded(data["ca.crt"]) },
  };
}

const issuedAfter = (name, old) =>
  waitUntil(async () => {
    const next = await issued(name);
    assert.notEqual(next.cert, old.cert);
    return next;
  });

/** Guards the ConfigMaps that are labelled with its name. */
const guarding = (name, { url }) =>
  configuration(name, [hook("a.example.com", { url }, {
    failurePolicy: "Fail",
    timeoutSeconds: 30,
    objectSelector: { matchLabels: { guard: name } },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
  })]);

const admit = (name) =>
  site.client.with({ dryRun: true }).create({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "default", name, labels: { guard: name } },
  });

/** Waits for the webhook to be in use, and then calls it without pause, each time after `before`. */
async function keepAdmitting(name, webhook, before) {
  await waitUntil(async () => (await admit(name), webhook.calls > 0));
  const failures = [];
  let running = true;
  const loop = (async () => {
    while (running) {
      await before?.();
      await admit(name).catch((error) => failures.push(error.message));
    }
  })();
  return {
    async goesOn() {
      const calls = webhook.calls;
      await waitUntil(() => failures.length > 0 || webhook.calls > calls + 20);
      assert.deepEqual(failures, []);
    },
    [Symbol.asyncDispose]: () => (running = false, loop),
  };
}

Deno.test("a replaced CA stays trusted for the overlap, across a restart (case 24)", async () => {
  const [old, next] = [await newAuthority(), await newAuthority()];
  const oldPair = await servingPair(old);
  await using webhook = await startWebhook(oldPair);
  const [target, resource] = [guarding("overlap", webhook), injection("overlap")];
  await site.apply(source("overlap", old.cert), target, resource);
  {
    await using traffic = await keepAdmitting("overlap", webhook);
    await site.apply(source("overlap", next.cert));
    const { trustedUntil } = await waitUntil(async () =>
      (await site.ready(resource)).status.certificates[1] ?? false
    );
    assert.equal(Math.round((Date.parse(trustedUntil) - Date.now()) / 36e5), 24);
    await restartAgent();
    await site.patch(target, [{ op: "add", path: "/metadata/labels/touched", value: "yes" }]);
    await trusts(site, target, old, next);
    await traffic.goesOn();
    assert.equal((await site.get(resource)).status.certificates[1].trustedUntil, trustedUntil);

    webhook.serve(await servingPair(next));
    await site.patch(resource, { spec: { overlap: "5s" } });
    await trusts(site, target, next);
    await traffic.goesOn();
  }
  // So the calls above could have failed.
  webhook.serve(oldPair);
  await waitUntil(() => assert.rejects(admit("overlap"), /unknown authority/));
});

Deno.test("an issued CA rotates in stages without a failed request, though the agent is killed (case 24)", async () => {
  const resource = injection("staged", { issue, overlap: "1h" });
  await site.apply(resource);
  const first = await issued("staged");
  await using webhook = await startWebhook(first);
  const target = guarding("staged", webhook);
  await site.apply(target);
  // The worst case: a server that takes each new certificate at once.
  await using traffic = await keepAdmitting(
    "staged",
    webhook,
    async () => webhook.serve(await issued("staged")),
  );

  await rotate(resource, "1");
  await waitUntil(async () => (await site.get(resource)).status.lastHandledRotateAt === "1");
  await restartAgent();
  const second = await issuedAfter("staged", first);
  await trusts(site, target, first.ca, second.ca);
  await traffic.goesOn();
  await site.patch(resource, { spec: { overlap: "1s" } });
  await trusts(site, target, second.ca);
  await traffic.goesOn();
  assert.equal((await issued("staged")).cert, second.cert);
});

Deno.test("the serving certificate waits for a target that cannot be written", async () => {
  await using unreachable = await startWebhook(await servingPair(await newAuthority()));
  const [crd, resource] = [
    convertedCrd("waits", { url: unreachable.url }),
    injection("waits", { issue, overlap: "0s" }),
  ];
  const target = configuration("waits");
  await site.apply(crd, target, resource);
  await site.ready(resource);
  const first = await issued("waits");
  const guard = configuration("guard", [hook("guard.example.com", { url: unreachable.url }, {
    objectSelector: { matchLabels: { app: "waits" } },
    rules: [{
      apiGroups: ["apiextensions.k8s.io"],
      apiVersions: ["*"],
      resources: ["*"],
      operations: ["UPDATE"],
    }],
  })]);
  await site.apply(guard);
  await waitUntil(() =>
    assert.rejects(site.patch(crd, { metadata: { labels: { n: crypto.randomUUID() } } }))
  );

  await rotate(resource, "1");
  await site.condition(resource, "Rotating");
  const started = Date.now();
  const refusals = async () => (await site.writes({ name: crd.metadata.name, code: 500 })).length;
  await waitUntil(() => Date.now() > started + 5000);
  const before = await refusals();
  await site.patch(resource, { metadata: { annotations: { "farspoke.io/reconcile-at": "1" } } });
  await waitUntil(async () => await refusals() > before + 1);
  assert.equal((await issued("waits")).cert, first.cert);
  assert.ok(decoded((await site.get(target)).webhooks[0].clientConfig.caBundle).includes(first.ca.cert));

  await site.delete(guard);
  await trusts(site, target, (await issuedAfter("waits", first)).ca);
});

Deno.test("a CA is renewed by itself before it expires", async () => {
  const resource = injection("renewed", { issue: { ...issue, validity: "1h", renewBefore: "59m50s" } });
  await site.apply(resource);
  const first = await issued("renewed");
  assert.notEqual((await issuedAfter("renewed", first)).ca.cert, first.ca.cert);
  await site.delete(resource);
});

Deno.test("an issued Secret waits for its namespace, is repaired, follows the names, and lacks the CA's key", async () => {
  const from = { namespace: "later", name: "tls" };
  const resource = injection("repaired", {
    source: from,
    service: { namespace: "later", name: "hook" },
    issue: {},
  });
  const secret = { apiVersion: "v1", kind: "Secret", ...from };
  await site.apply(resource);
  await site.condition(resource, "Ready", { status: "False", reason: "UpdateFailed" });
  await site.apply(namespace("later"));
  const first = await issued("tls", "later");
  assert.match(new X509Certificate(first.cert).subjectAltName, /^DNS:hook\.later\.svc, /);
  assert.deepEqual(Object.keys((await site.get(secret)).data), ["ca.crt", "tls.crt", "tls.key"]);

  await site.patch(secret, { data: { "tls.key": base64("spoilt") } });
  await waitUntil(async () => assert.deepEqual(await issued("tls", "later"), first));
  await site.delete(secret);
  assert.deepEqual(await issued("tls", "later"), first);

  await site.patch(resource, { spec: { issue: { dnsNames: ["hook.example.com"] } } });
  await site.ready(resource);
  const renamed = await issued("tls", "later");
  assert.match(new X509Certificate(renamed.cert).subjectAltName, /DNS:hook\.example\.com/);
  assert.deepEqual(renamed.ca, first.ca);
});

Deno.test("issue never overwrites a Secret that it did not make", async () => {
  const [foreign, resource] = [
    source("foreign", (await newAuthority()).cert),
    injection("foreign", { issue }),
  ];
  await site.apply(foreign, configuration("foreign"), resource);
  await site.condition(resource, "Stalled", { reason: "AlreadyExists" });
  assert.deepEqual(
    (await site.writes({ name: "foreign" })).filter(({ resource }) => resource !== "cainjections"),
    [],
  );
  await site.delete(foreign);
  await trusts(site, configuration("foreign"), (await issued("foreign")).ca);
});

Deno.test("settings that cannot work are refused by field", async () => {
  const configMap = { kind: "ConfigMap", namespace: "default", name: "x" };
  await assert.rejects(site.apply(injection("bad", { issue: {} })), /issue needs service or issue\.dnsNames/);
  await assert.rejects(site.apply(injection("bad", { issue, source: configMap })), /issue needs a Secret/);
  await assert.rejects(site.apply(injection("bad", { targetSelector: {} })), /selector must not be empty/);
  await site.apply(injection("bad", { issue: { ...issue, validity: "24h" } }));
  const { status } = await site.condition(injection("bad"), "Stalled", { reason: "InvalidSpec" });
  assert.match(status.conditions[0].message, /spec\.issue\.renewBefore/);
});

Deno.test("reinstalling keeps an issued CA, and losing its key rotates it in stages", async () => {
  const [target, resource] = [configuration("lost"), injection("lost", { issue })];
  const crd = crdRefOf(CA_INJECTION);
  await site.apply(target, resource);
  const first = await issued("lost");
  await site.delete(crd);
  await site.gone(crd);
  await restartAgent();
  await waitUntil(() => site.apply(resource));
  assert.equal((await site.ready(resource)).status.certificates.length, 1);
  await trusts(site, target, first.ca);

  await site.agent.kill();
  await site.delete(new StateStore("farspoke-system", "lost").ref);
  await site.startAgent();
  await trusts(site, target, first.ca, (await issuedAfter("lost", first)).ca);
});
