/** What the engine does for every owner, shown with Bundles. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import {
  annotated,
  base64,
  bundle,
  clusterFanout,
  configMap,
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

const site = await startSite();
Deno.test.afterAll(() => site.stop());

/** Applies a Bundle of these objects and waits until it is Ready. */
async function deploy(name, objects, spec = {}) {
  const owner = bundle(name, { resources: manifests(...objects), ...spec });
  await site.apply(owner);
  await site.ready(owner);
  return owner;
}

const isOwned = async (target) => "farspoke.io/owner" in ((await site.get(target)).metadata.labels ?? {});
const released = (target) => waitUntil(async () => assert.ok(!await isOwned(target)));
const kubectlApply = (manifest) => site.plane.kubectl(["apply", "-f", "-"], JSON.stringify(manifest));

function denyDeletes(name) {
  const type = "admissionregistration.k8s.io/v1";
  const resourceRules = [{
    apiGroups: [""],
    apiVersions: ["v1"],
    operations: ["DELETE"],
    resources: ["configmaps"],
    resourceNames: [name],
  }];
  return [
    object(type, "ValidatingAdmissionPolicy", name, {
      spec: { matchConstraints: { resourceRules }, validations: [{ expression: "false" }] },
    }),
    object(type, "ValidatingAdmissionPolicyBinding", name, {
      spec: { policyName: name, validationActions: ["Deny"] },
    }),
  ];
}

Deno.test("a delete that admission denies is reported, and done once it is allowed (case 10)", async () => {
  const [pruned, left] = [configMap("default/denied"), configMap("kube-public/denied")];
  const [first, second] = [await deploy("denied", [pruned]), await deploy("denied-2", [left])];
  const [, binding] = await site.apply(...denyDeletes("denied"));
  await waitUntil(() =>
    assert.rejects(site.client.with({ dryRun: true }).delete({ ...pruned, ...pruned.metadata }))
  );
  await site.apply(bundle("denied", { resources: [] }));
  await site.delete(second);
  assert.match(readyMessage(await notReady(site, first, "CleanupForbidden")), /ConfigMap\/default\/denied/);
  await waitUntil(async () => {
    const event = (await eventsAbout(site, "denied-2")).find(({ reason }) => reason === "CleanupForbidden");
    assert.match(event.message, /left behind: ConfigMap\/kube-public\/denied/);
  });
  await site.delete(binding);
  for (const target of [pruned, left]) await site.gone(target);
  await site.ready(first);
});

Deno.test("reordering items or changing an API version keeps every UID (case 13)", async () => {
  const gadget = (version) =>
    object(`test.example.com/${version}`, "Gadget", "default/g", { spec: { a: 1 } });
  const objects = [
    configMap("default/order-1"),
    configMap("default/order-2"),
    gadget("v1"),
    crd("Gadget", { versions: ["v1", "v2"] }),
  ];
  const uids = () => Promise.all(objects.map(async (target) => (await site.get(target)).metadata.uid));
  const owner = await deploy("order", objects);
  const before = await uids();
  await deploy("order", objects.with(2, gadget("v2")).reverse());
  await forcePass(site, owner);
  assert.deepEqual(await uids(), before);
  assert.equal((await site.writes({ resource: "gadgets" })).length, 2);
});

Deno.test("two owners of one object get a stable winner and a reported conflict (case 17)", async () => {
  const contested = configMap("default/both", { by: "first" });
  const first = await deploy("both-1", [contested]);
  const second = bundle("both-2", {
    resources: manifests(configMap("default/both", { by: "second" })),
    adopt: "Own",
    forceConflicts: true,
  });
  await site.apply(second);
  assert.match(readyMessage(await notReady(site, second, "OwnedByOther")), /Bundle\/farspoke-system\/both-1/);
  const writes = await site.writes({ name: "both" });
  for (const owner of [first, second]) await forcePass(site, owner);
  assert.deepEqual(await site.writes({ name: "both" }), writes);
  await site.delete(first);
  await holds(site, contested, { data: { by: "second" } });
});

Deno.test("another kind is recreated only with farspoke.io/recreate, and never for a typo (case 18)", async () => {
  const frozen = (data, annotations) =>
    annotated(configMap("default/frozen", data, { immutable: true }), annotations);
  const owner = await deploy("frozen", [frozen({ a: "1" })]);
  const { uid } = (await site.get(frozen())).metadata;
  const recreate = { "farspoke.io/recreate": "true" };
  for (const refused of [frozen({ a: "2" }), frozen({ "bad key": "2" }, recreate)]) {
    await site.apply(bundle("frozen", { resources: manifests(refused) }));
    await notReady(site, owner, "Invalid");
    assert.equal((await site.get(frozen())).metadata.uid, uid);
  }
  await deploy("frozen", [frozen({ a: "2" }, recreate)]);
  assert.deepEqual((await site.get(frozen())).data, { a: "2" });
});

Deno.test("a fight over a field backs off and names the rival (case 20)", async () => {
  const target = configMap("default/fight", { a: "ours" });
  const owner = await deploy("fight", [target]);
  const ref = { ...target, ...target.metadata };
  const contested = await waitUntil(async () => {
    await site.client.patch(ref, { data: { a: "theirs" } }, { manager: "rival-operator" });
    const live = await site.get(owner);
    assert.match(readyMessage(live), /"rival-operator" keeps changing it/);
    return live;
  });
  assert.equal(contested.status.failures[0].reason, "Contested");
  assert.ok((await site.writes({ resource: "configmaps", name: "fight" })).length < 12);
  await holds(site, target, { data: { a: "ours" } });
  await site.ready(owner);
});

Deno.test("a malformed Secret's value reaches no log, Event or status (case 21)", async () => {
  const canary = "86753091234";
  const documents = [
    `{apiVersion: v1, kind: Secret, metadata: {name: leak}, stringData: {pin: ${canary}}}`,
    `{apiVersion: v1, kind: Secret, metadata: {name: leak}, data: {pin: "${canary}!"}}`,
    `{apiVersion: v1, kind: Secret, metadata: {name: leak}, immutable: "${canary}"}`,
    `{apiVersion: v1, kind: Secret, metadata: {name: leak}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "x${canary}"}}`,
    `apiVersion: v1\nkind: Secret\nstringData:\n  pin: "${canary}\n`,
    '{apiVersion: v1, kind: Service, metadata: {name: leak}, spec: {type: "${{ lookups.pin.data.pin }}", ports: [{port: 1}]}}',
  ];
  const lookups = [{ as: "pin", apiVersion: "v1", kind: "Secret", name: "pin" }];
  await site.apply(secret("farspoke-system/pin", { pin: canary }));
  const seen = [];
  for (const [index, text] of documents.entries()) {
    const owner = bundle("leak", { secretRefs: [{ name: `leak-${index}` }], lookups });
    await site.apply(secret(`farspoke-system/leak-${index}`, { "a.tmpl.yaml": text }), owner);
    seen.push((await site.condition(owner, "Ready", { status: "False" })).status);
  }
  assert.match(seen.at(-1).failures[0].message, /spec\.type/);
  const everything = JSON.stringify([seen, await eventsAbout(site, "leak"), site.agent.logs]);
  for (const form of [canary, base64(canary).replaceAll("=", "")]) {
    assert.ok(!everything.includes(form), everything);
  }
});

Deno.test("an adopted Secret and a Namespace are released whole, and retaken (case 37)", async () => {
  const theirs = secret("default/adopted", { theirs: "1" }, { metadata: { labels: { team: "x" } } });
  await site.apply(
    theirs,
    secret("farspoke-system/adopted", {
      "a.json": JSON.stringify(secret("default/adopted", { ours: "2" })) +
        JSON.stringify(namespace("kept", { tier: "app" })),
    }),
  );
  const owner = bundle("adopter", { secretRefs: [{ name: "adopted" }], adopt: "Share" });
  for (const adopt of ["Share", "Never"]) {
    await site.apply({ ...owner, spec: { ...owner.spec, adopt } });
    await site.ready(owner);
    assert.ok(await isOwned(theirs) && await isOwned(namespace("kept")));
    await deploy("adopter", []);
    const [liveSecret, liveNamespace] = [await site.get(theirs), await site.get(namespace("kept"))];
    assert.deepEqual(liveSecret.data, { theirs: base64("1"), ours: base64("2") });
    assert.deepEqual(liveSecret.metadata.labels, { team: "x" });
    assert.deepEqual(liveNamespace.metadata.labels, { tier: "app", "kubernetes.io/metadata.name": "kept" });
    assert.equal(liveNamespace.metadata.deletionTimestamp, undefined);
  }
});

Deno.test("adopt: Own keeps the UID, takes fields only when forced, and then prunes", async () => {
  await kubectlApply(configMap("default/owned", { same: "1", differs: "theirs", undeclared: "3" }));
  const wanted = configMap("default/owned", { same: "1", differs: "ours" });
  const { uid } = (await site.get(wanted)).metadata;
  const owner = bundle("owned", { resources: manifests(wanted), adopt: "Own" });
  await site.apply(owner);
  assert.match(readyMessage(await notReady(site, owner, "FieldConflict")), /\.data\.differs/);
  await deploy("owned", [wanted], { adopt: "Own", forceConflicts: true });
  await deploy("owned", [configMap("default/owned", { differs: "ours" })]);
  const live = await site.get(wanted);
  assert.deepEqual([live.metadata.uid, live.data], [uid, { differs: "ours" }]);
  await deploy("owned", []);
  assert.equal(await site.find(wanted), undefined);
});

Deno.test("another controller's object is adopted only with forceConflicts, which detaches it", async () => {
  const [parent] = await site.apply(configMap("default/parent"));
  const ownerReferences = [{
    apiVersion: "v1",
    kind: "ConfigMap",
    name: "parent",
    uid: parent.metadata.uid,
    controller: true,
  }];
  const child = configMap("default/child");
  await site.apply(
    configMap("default/child", child.data, { metadata: { ownerReferences } }),
    bundle("child", { resources: manifests(child), adopt: "Own" }),
  );
  await notReady(site, bundle("child"), "OwnedByOther");
  await deploy("child", [child], { adopt: "Own", forceConflicts: true });
  assert.equal((await site.get(child)).metadata.ownerReferences, undefined);
});

Deno.test("annotations choose what is created only, released, orphaned and deleted", async () => {
  const once = (value) =>
    annotated(configMap("default/once", { value }), { "farspoke.io/mode": "CreateOnly" });
  const orphan = annotated(configMap("default/orphan"), { "farspoke.io/deletion-policy": "Orphan" });
  const doomed = annotated(crd("Doomed"), { "farspoke.io/deletion-policy": "Delete" });
  const claim = object("v1", "PersistentVolumeClaim", "default/data", {
    metadata: { annotations: { "farspoke.io/skip-health-check": "true" } },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  const [handedOver, byHand, saved] = ["handed-over", "by-hand", "saved"].map((name) =>
    configMap(`default/${name}`)
  );
  const rest = [orphan, doomed, crd("Spared"), claim, byHand, saved];
  await deploy("modes", [once("1"), handedOver, ...rest]);
  await site.patch(byHand, { metadata: { annotations: { "farspoke.io/mode": "Release" } } });
  await released(byHand);
  const owner = await deploy("modes", [
    once("2"),
    annotated(handedOver, { "farspoke.io/mode": "Release" }),
    ...rest,
  ]);
  assert.deepEqual((await site.get(once())).data, { value: "1" });
  assert.ok(!await isOwned(handedOver) && !await isOwned(byHand));

  await site.patch(saved, { metadata: { annotations: { "farspoke.io/deletion-policy": "Orphan" } } });
  await site.delete(owner);
  for (const target of [once(), doomed]) await site.gone(target);
  for (const target of [orphan, crd("Spared"), claim, handedOver, byHand, saved]) await released(target);
  assert.deepEqual((await site.get(orphan)).data, orphan.data);
});

Deno.test("a mistyped annotation value stalls, and deletes nothing", async () => {
  const target = configMap("default/mistyped");
  const owner = await deploy("mistyped", [target]);
  await site.apply(
    bundle("mistyped", {
      resources: manifests(
        annotated(configMap("default/other"), { "farspoke.io/deletion-policy": "orphan" }),
      ),
    }),
  );
  assert.match(readyMessage(await notReady(site, owner, "InvalidManifest")), /must be Delete or Orphan/);
  assert.ok(await site.find(target));
});

Deno.test("an object that carries the first format of ownership is still ours", async () => {
  const metadata = {
    labels: { "farspoke.io/owner": "d71c7596d65ccb0423eb4d1ba5e1e2fb" },
    annotations: {
      "farspoke.io/owned-by": "Bundle/farspoke-system/stored mark=cd400faf9465629d5adae5eb69703841 applied=0",
    },
  };
  const [{ metadata: { uid } }] = await site.apply(configMap("default/stored", { a: "old" }, { metadata }));
  await deploy("stored", [configMap("default/stored", { a: "new" })]);
  const live = await site.get(configMap("default/stored"));
  assert.deepEqual([live.metadata.uid, live.data], [uid, { a: "new" }]);
});

Deno.test("one bad object fails alone, and holds back the pruning of what it may replace", async () => {
  const [old, good] = [configMap("default/old"), configMap("default/good")];
  const owner = await deploy("alone", [old]);
  await site.apply(
    bundle("alone", {
      resources: manifests(
        configMap("default/Bad"),
        good,
        configMap("default/twice"),
        configMap("default/twice", { a: "2" }),
      ),
    }),
  );
  const { status } = await site.condition(owner, "Stalled");
  assert.deepEqual(status.failures.map(({ reason }) => reason), ["Invalid", "DuplicateObject"]);
  assert.ok(await site.find(good) && await site.find(old));
});

Deno.test("prune: false leaves what was dropped, and Orphan leaves everything", async () => {
  const [dropped, kept, cascaded] = ["dropped", "stays", "cascaded"].map((name) =>
    configMap(`default/${name}`)
  );
  await deploy("lenient", [dropped, kept]);
  const owner = await deploy("lenient", [kept], { prune: false });
  assert.ok(await site.find(dropped));
  await site.patch(owner, { spec: { deletionPolicy: "Orphan" } });
  await site.delete(owner);
  for (const target of [dropped, kept]) await released(target);

  const other = await deploy("cascade", [cascaded]);
  await site.plane.kubectl([
    "delete",
    "bundle",
    "cascade",
    "-n",
    "farspoke-system",
    "--cascade=orphan",
    "--wait=false",
  ]);
  await site.patch(other, { metadata: { finalizers: null } });
  await released(cascaded);
});

Deno.test("a suspended resource writes nothing, yet echoes its deletion policy and cleans up", async () => {
  const target = configMap("default/paused");
  const owner = await deploy("paused", [target], { deletionPolicy: "Orphan" });
  await site.apply(bundle("paused", { resources: [], suspend: true }));
  assert.equal((await site.condition(owner, "Suspended")).status.deletionPolicy, "Delete");
  await site.patch(target, { data: { a: "edited" } });
  await forcePass(site, owner);
  assert.deepEqual((await site.get(target)).data, { a: "edited" });
  await site.delete(owner);
  await site.gone(target);
});

Deno.test("dependsOn waits for Ready, and a cycle is Stalled", async () => {
  const late = configMap("default/dependent");
  const dependent = bundle("dependent", { resources: manifests(late), dependsOn: [{ name: "base" }] });
  await site.apply(dependent);
  await notReady(site, dependent, "DependencyNotReady");
  await site.apply(bundle("base", { dependsOn: [{ name: "dependent" }] }));
  assert.match(
    readyMessage(await site.condition(dependent, "Stalled", { reason: "DependencyCycle" })),
    /dependent → .*base → .*dependent/,
  );
  assert.equal(await site.find(late), undefined);
  await deploy("base", []);
  await site.ready(dependent);
  assert.ok(await site.find(late));
});

Deno.test("dependsOn can name another kind", async () => {
  const dependent = bundle("after-fanout", { dependsOn: [{ kind: "ClusterFanout", name: "first" }] });
  await site.apply(dependent);
  assert.match(
    readyMessage(await notReady(site, dependent, "DependencyNotReady")),
    /ClusterFanout\/first does not exist/,
  );
  await site.apply(clusterFanout("first", { allNamespaces: true, resources: [] }));
  await site.ready(dependent);
});

Deno.test("objects are applied in stages and removed in reverse, and a delete is done when the object is gone", async () => {
  const staged = [
    annotated(namespace("staged"), { "farspoke.io/deletion-policy": "Orphan" }),
    configMap("staged/staged"),
    object("v1", "Service", "staged/staged", {
      metadata: { finalizers: ["example.com/hold"] },
      spec: { ports: [{ port: 1 }] },
    }),
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "staged"),
  ];
  const order = ["namespaces", "configmaps", "services", "validatingwebhookconfigurations"];
  const written = async (verb) =>
    (await site.writes({ name: "staged", verb })).map(({ resource }) => resource).filter((name) =>
      order.includes(name)
    );
  const owner = await deploy("stages", staged.toReversed());
  assert.deepEqual(await written("patch"), order);
  await site.apply(bundle("stages", {}));
  await notReady(site, owner, "Pruning");
  assert.ok(await site.find(staged[1]));
  await site.patch(staged[2], { metadata: { finalizers: null } });
  await site.ready(owner);
  assert.deepEqual(await written("delete"), order.slice(1).reverse());
});
