import assert from "node:assert/strict";
import { API_VERSION } from "../../src/api/names.ts";
import { runFarspoke } from "../support/farspoke.ts";
import {
  annotated,
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  crd,
  manifests,
  object,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { AGENT, namespace, startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

async function plan(objects, flags = ["-o", "json"]) {
  const args = ["plan", "-f", "-", "--kubeconfig", await site.plane.kubeconfigFor(AGENT), ...flags];
  return await runFarspoke(args, {
    stdin: objects.map((document) => JSON.stringify(document)).join("\n---\n"),
  });
}

const changesOf = ({ stdout }) =>
  JSON.parse(stdout).items.flatMap(({ changes }) =>
    changes.map(({ action, object }) => `${action} ${object}`)
  );

Deno.test("plan lists what would be created, changed, pruned and released, and stores none of it", async () => {
  const [same, edited, dropped] = ["same", "edited", "dropped"].map((name) => configMap(`default/${name}`));
  const before = bundle("planned", { resources: manifests(same, edited, dropped, namespace("kept")) });
  await site.apply(before);
  await site.ready(before);
  assert.match((await plan([before], [])).stderr, /Nothing would change/);

  const stored = () =>
    Promise.all(["ConfigMap", "Namespace"].map((kind) => site.client.list({ apiVersion: "v1", kind })));
  const snapshot = await stored();
  const fresh = [
    namespace("fresh"),
    crd("Novel"),
    object("test.example.com/v1", "Novel", "fresh/n"),
    configMap("fresh/c"),
  ];
  const result = await plan([
    bundle("planned", { resources: manifests(same, configMap("default/edited", { a: "2" }), ...fresh) }),
  ]);
  assert.equal(result.code, 0, result.stdout + result.stderr);
  assert.deepEqual(changesOf(result), [
    "prune ConfigMap/default/dropped",
    "change ConfigMap/default/edited",
    "create ConfigMap/fresh/c",
    "create CustomResourceDefinition/novels.test.example.com",
    "create Namespace/fresh",
    "release Namespace/kept",
    "create Novel/fresh/n",
  ]);
  assert.deepEqual(await stored(), snapshot);
});

Deno.test("plan reads a source from the same file, shows no Secret value, and exits 1 for a namesake", async () => {
  const labels = { planned: "yes" };
  const hooks = [{
    name: "a.example.com",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    clientConfig: { url: "https://127.0.0.1:1" },
  }];
  await site.apply(namespace("one", labels), namespace("two", labels), secret("two/token", { a: "theirs" }));
  await site.apply(
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hooks", {
      metadata: { labels },
      webhooks: hooks,
    }),
  );
  const source = object("v1", "Secret", "default/token", { stringData: { a: "hunter2" } });
  const result = await plan([
    source,
    clusterFanout("token", { namespaceSelectors: [{ matchLabels: labels }], resources: [copyOf(source)] }),
    object(API_VERSION, "CAInjection", "hooks", {
      spec: { source: { namespace: "default", name: "ca" }, targetSelector: { matchLabels: labels } },
    }),
  ], []);
  assert.equal(result.code, 1);
  assert.match(
    result.stdout,
    /create +Secret\/one\/token[-\s]+ClusterFanout\/token +fail +Secret\/two\/token +AlreadyExists/,
  );
  assert.match(result.stdout, /inject +ValidatingWebhookConfiguration\/hooks/);
  assert.doesNotMatch(result.stdout + result.stderr, /hunter2|aHVudGVyMg/);
});

Deno.test("plan names the line and field of a typo", async () => {
  const { code, stderr } = await plan([
    clusterFanout("typo", { allNamespaces: true, resources: [], prun: false }),
  ]);
  assert.equal(code, 2);
  assert.match(stderr, /:1: spec\.prun: unknown field/);
});

Deno.test("plan counts the namespaces of its input, names what it could not count, and refuses a mistyped kind", async () => {
  const fanout = clusterFanout("early", {
    namespaceSelectors: [{ matchLabels: { test: "early" } }],
    resources: manifests(configMap("early")),
  });
  const result = await plan([namespace("later", { test: "early" }), serviceAccount("later/robot"), fanout]);
  assert.deepEqual(changesOf(result), ["create ConfigMap/later/early"]);
  assert.match(result.stderr, /Not counted until they are on the cluster: ServiceAccount\/later\/robot\./);
  const mistyped = await plan([fanout, { ...fanout, kind: "ClusterFanOut" }]);
  assert.equal(mistyped.code, 2);
  assert.match(mistyped.stderr, /:3: farspoke\.io has no kind ClusterFanOut/);
});

Deno.test("plan lists the hooks that would run, with their events, and runs none", async () => {
  const createHook = (name, event) => annotated(configMap(`default/${name}`), { "helm.sh/hook": event });
  const hooks = [createHook("on-install", "pre-install"), createHook("on-upgrade", "post-upgrade")];
  const createOwner = (a) =>
    bundle("hooked", { resources: manifests(configMap("default/hooked", { a }), ...hooks) });
  assert.match(
    (await plan([createOwner("1")], [])).stdout,
    /run +ConfigMap\/default\/on-install +pre-install hook/,
  );
  assert.equal(await site.find(hooks[0]), undefined);
  await site.apply(createOwner("1"));
  await site.ready(createOwner("1"));
  assert.deepEqual(changesOf(await plan([createOwner("1")])), []);
  assert.deepEqual(changesOf(await plan([createOwner("2")])), [
    "change ConfigMap/default/hooked",
    "run ConfigMap/default/on-upgrade",
  ]);
  assert.equal(await site.find(hooks[1]), undefined);
});
