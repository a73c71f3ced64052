/** Revisions that are interrupted, undone or incomplete. No pod runs here: the tests write the statuses. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startTestHub } from "../support/hub.ts";
import {
  annotated,
  bundle,
  configMap,
  crd,
  forcePass,
  grant,
  manifests,
  notReady,
  object,
  readyMessage,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const CLUSTER = "shop-1";
const [site, hub] = await Promise.all([startSite({ agent: false }), startTestHub()]);
Deno.test.afterAll(() => Promise.all([hub.stop(), site.stop()]));
await site.startAgent(["--name", CLUSTER, "--join", await hub.joinToken()]);
await waitUntil(() => hub.call("getCluster", { name: CLUSTER }));

const createPlacement = (name, objects, spec = {}) =>
  placementOf(name, { resources: manifests(...objects), ...spec });
const createBundle = (name, objects, spec = {}) =>
  bundle(name, { resources: manifests(...objects), ...spec });
async function waitUntilComplete(name) {
  const { revision } = await hub.rollout(name, { phase: "Complete" });
  return await hub.target(CLUSTER, name, { state: "Ready", appliedRevision: revision });
}
async function deliverPlacements(...placements) {
  await hub.apply(...placements);
  for (const { metadata } of placements) await waitUntilComplete(metadata.name);
}
const createJob = (name, image, spec = {}) =>
  object("batch/v1", "Job", `default/${name}`, {
    spec: { ...spec, template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } } },
  });
const asHook = (target, events) => annotated(target, { "helm.sh/hook": events });
const createDeployment = (name, image, container = {}) =>
  annotated(
    object("apps/v1", "Deployment", `default/${name}`, {
      spec: {
        selector: { matchLabels: { app: name } },
        template: {
          metadata: { labels: { app: name } },
          spec: { containers: [{ name: "main", image, ...container }] },
        },
      },
    }),
    { "farspoke.io/skip-health-check": "true" },
  );
const getImage = async (target) => (await site.get(target)).spec.template.spec.containers[0].image;
async function finishJob(job, hasSucceeded = true) {
  await site.appears(job);
  const time = new Date().toISOString().replace(/\.\d+/, "");
  const types = hasSucceeded ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
  const conditions = types.map((type) => ({ type, status: "True", lastTransitionTime: time }));
  await site.patch(job, {
    status: { startTime: time, conditions, ...hasSucceeded && { completionTime: time, succeeded: 1 } },
  }, { subresource: "status" });
}

Deno.test("undoing a move keeps the moved object", async () => {
  const moved = annotated(secret("default/undone-move", { password: "first" }), {
    "farspoke.io/mode": "CreateOnly",
  });
  await deliverPlacements(
    createPlacement("undone-move-from", [moved]),
    createPlacement("undone-move-to", []),
  );
  await deliverPlacements(
    createPlacement("undone-move-from", []),
    createPlacement("undone-move-to", [moved]),
  );
  await hub.call("undoRollout", { name: "undone-move-to" });
  await waitUntilComplete("undone-move-to");
  assert.ok(await site.find(moved), "the undo deleted the Secret");
});

Deno.test("a ConfigMap stays while a workload that was handed over reads it", async () => {
  const createObjects = (
    name,
  ) => [
    configMap(`default/${name}`),
    createDeployment("moved-reader", "app:1", { envFrom: [{ configMapRef: { name } }] }),
  ];
  const before = createObjects("moved-reader-a1");
  await deliverPlacements(createPlacement("moved-reader-from", before));
  await hub.apply(
    createPlacement("moved-reader-from", []),
    createPlacement("moved-reader-to", createObjects("moved-reader-b2"), {
      rollout: { stages: [{ manual: true }] },
    }),
  );
  await waitUntilComplete("moved-reader-from");
  assert.equal(
    (await site.get(before[1])).spec.template.spec.containers[0].envFrom[0].configMapRef.name,
    "moved-reader-a1",
  );
  assert.ok(await site.find(before[0]), "the ConfigMap was deleted while the Deployment reads it");
});

Deno.test("a Bundle with a hook applies a rollback while one kind is not served", async () => {
  const hook = asHook(configMap("default/unserved-hook"), "post-install");
  const widget = annotated(object("test.example.com/v1", "Widget", "default/unserved"), {
    "farspoke.io/skip-health-check": "true",
  });
  const [owner] = await site.apply(
    createBundle("unserved", [hook, createDeployment("unserved", "operator:broken"), widget]),
  );
  await notReady(site, owner, "KindNotFound");
  await site.apply(createBundle("unserved", [hook, createDeployment("unserved", "operator:fixed"), widget]));
  await forcePass(site, owner);
  const forwardImage = await getImage(createDeployment("unserved", ""));
  await site.apply(
    createBundle("unserved", [hook, createDeployment("unserved", "operator:fixed"), widget], {
      rollbackId: "9",
    }),
  );
  await forcePass(site, owner);
  assert.deepEqual([forwardImage, await getImage(createDeployment("unserved", ""))], [
    "operator:fixed",
    "operator:fixed",
  ]);
});

Deno.test("a revision that failed validation runs no post hook", async () => {
  const createObjects = (
    version,
  ) => [
    asHook(createJob("held-back", `migrate:${version}`), "post-install,post-upgrade"),
    createDeployment("held-back", `app:${version}`),
  ];
  const [owner] = await site.apply(createBundle("held-back", createObjects(1)));
  await finishJob(createJob("held-back", ""), false);
  await notReady(site, owner, "HookFailed");
  await site.apply(
    createBundle("held-back", [...createObjects(2), configMap("default/held-back", { "not a key": "1" })]),
  );
  await forcePass(site, owner);
  assert.deepEqual([
    await getImage(createDeployment("held-back", "")),
    await getImage(createJob("held-back", "")),
  ], ["app:1", "migrate:1"]);
});

Deno.test("a changed hook ConfigMap restarts the workload that reads it", async () => {
  const workload = createDeployment("shared-config", "app:1", {
    envFrom: [{ configMapRef: { name: "shared-config" } }],
  });
  const createRevision = (value) =>
    createBundle("shared-config", [
      asHook(configMap("default/shared-config", { value }), "pre-install,pre-upgrade"),
      workload,
    ]);
  await site.ready((await site.apply(createRevision("1")))[0]);
  await site.ready((await site.apply(createRevision("2")))[0]);
  assert.equal((await site.get(configMap("default/shared-config"))).data.value, "2");
  assert.equal((await site.get(workload)).metadata.generation, 2);
});

Deno.test("a Bundle that is recreated during its cleanup runs its install hook and Job", async () => {
  const [hook, job] = [
    asHook(createJob("recreated-hook", "init:1"), "pre-install"),
    createJob("recreated-job", "seed:1"),
  ];
  const hookConfig = asHook(configMap("default/recreated-password", { password: "first" }), "pre-install");
  const held = configMap("default/recreated", { a: "1" }, { metadata: { finalizers: ["example.com/hold"] } });
  const manifest = createBundle("recreated", [
    hook,
    hookConfig,
    job,
    held,
    createDeployment("recreated", "db:1"),
  ]);
  await site.apply(manifest);
  await finishJob(hook);
  await finishJob(job);
  await site.ready(manifest);
  await site.delete(manifest);
  for (const target of [hook, job, hookConfig, createDeployment("recreated", "")]) await site.gone(target);
  await site.apply(manifest);
  await finishJob(hook);
  await site.patch(held, { metadata: { finalizers: null } });
  await finishJob(job);
  await site.ready(manifest);
  assert.ok(await site.find(hookConfig));
});

Deno.test("a rollback narrows a registered webhook while its backend is down", async () => {
  const backend = createDeployment("narrowed", "hook:1");
  const service = object("v1", "Service", "default/narrowed", {
    spec: { selector: { app: "narrowed" }, ports: [{ port: 443 }] },
  });
  const createWebhook = (resource) =>
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "narrowed", {
      webhooks: [{
        name: "narrowed.example.com",
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
        failurePolicy: "Fail",
        clientConfig: { service: { namespace: "default", name: "narrowed" } },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource] }],
      }],
    });
  const [owner] = await site.apply(createBundle("narrowed", [backend, service, createWebhook("pods")]));
  await site.appears(backend);
  await site.patch(backend, { status: { replicas: 1, readyReplicas: 1 } }, { subresource: "status" });
  await site.ready(owner);
  await site.patch(backend, { status: { replicas: 0, readyReplicas: 0 } }, { subresource: "status" });
  await site.apply(
    createBundle("narrowed", [backend, service, createWebhook("persistentvolumeclaims")], {
      rollbackId: "9",
    }),
  );
  const message = readyMessage(await forcePass(site, owner));
  const { resources } = (await site.get(createWebhook("pods"))).webhooks[0].rules[0];
  assert.deepEqual(resources, ["persistentvolumeclaims"], message);

  await site.delete(createWebhook("pods"));
  await notReady(site, owner, "WaitingForBackend");
  assert.equal(await site.find(createWebhook("pods")), undefined);
});

Deno.test("a first revision runs no upgrade hook when a kind is served late", async () => {
  const hook = asHook(createJob("late-kind", "migrate:1"), "pre-upgrade");
  const gadget = annotated(object("test.example.com/v1", "Gadget", "default/late-kind"), {
    "farspoke.io/skip-health-check": "true",
  });
  const [owner] = await site.apply(
    createBundle("late-kind", [hook, createDeployment("late-kind", "operator:1"), gadget]),
  );
  await notReady(site, owner, "KindNotFound");
  await site.apply(crd("Gadget"));
  await waitUntil(async () => assert.ok(await site.find(hook) ?? await site.find(gadget)));
  assert.equal(Boolean(await site.find(hook)), false, "the pre-upgrade hook ran");
});

Deno.test("an install hook that succeeds after the next revision arrives does not run again", async () => {
  const hook = asHook(createJob("carried", "seed:1"), "pre-install");
  const [owner] = await site.apply(createBundle("carried", [hook, configMap("default/carried", { a: "1" })]));
  const { uid } = (await site.appears(hook)).metadata;
  await site.apply(createBundle("carried", [hook, configMap("default/carried", { a: "2" })]));
  await forcePass(site, owner);
  await finishJob(hook);
  await site.ready(owner);
  assert.equal((await site.get(hook)).metadata.uid, uid);
});

Deno.test("an undo does not delete a running pre-upgrade hook", async () => {
  const hook = asHook(createJob("migration", "migrate:2"), "pre-upgrade");
  const [owner] = await site.apply(createBundle("migration", [configMap("default/migration", { a: "1" })]));
  await site.ready(owner);
  await site.apply(createBundle("migration", [hook, configMap("default/migration", { a: "2" })]));
  await site.appears(hook);
  await site.apply(
    createBundle("migration", [configMap("default/migration", { a: "1" })], { rollbackId: "9" }),
  );
  await forcePass(site, owner);
  assert.ok(await site.find(hook), "the running hook was deleted");
  await finishJob(hook);
  await site.gone(hook);
});

Deno.test("the cleanup of a dependency ends when nobody takes a released Job", async () => {
  const [operator, job] = [configMap("default/untaken-operator"), createJob("untaken", "seed:1")];
  await deliverPlacements(createPlacement("untaken-operator", [operator]));
  await hub.apply(createPlacement("untaken-old", [job], { dependsOn: [{ name: "untaken-operator" }] }));
  await finishJob(job);
  await waitUntilComplete("untaken-old");
  await hub.apply(createPlacement("untaken-new", [job], { rollout: { stages: [{ manual: true }] } }));
  await hub.call("deletePlacement", { name: "untaken-old" });
  await site.gone(bundle("untaken-old", {}));
  await hub.call("deletePlacement", { name: "untaken-new" });
  await hub.call("deletePlacement", { name: "untaken-operator" });
  await site.gone(operator);
});

Deno.test("a pre-install hook ConfigMap that a workload reads is repaired", async () => {
  const hookConfig = asHook(configMap("default/restored", { password: "first" }), "pre-install");
  const [owner] = await site.apply(
    createBundle("restored", [
      hookConfig,
      createDeployment("restored", "app:1", { envFrom: [{ configMapRef: { name: "restored" } }] }),
    ]),
  );
  await site.ready(owner);
  await site.delete(hookConfig);
  await forcePass(site, owner);
  assert.ok(await site.find(hookConfig), "the ConfigMap was not repaired");
});

const crashPod = (pod, message) =>
  site.patch(pod, {
    status: {
      phase: "Failed",
      containerStatuses: [{
        name: "main",
        image: "app:1",
        imageID: "",
        ready: false,
        restartCount: 0,
        state: { terminated: { exitCode: 1, reason: "Error", message } },
      }],
    },
  }, { subresource: "status" });
const createPod = (name, container) =>
  object("v1", "Pod", `default/${name}`, {
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: "app:1", ...container }] },
  });

Deno.test("a message omits the previous value of a rotated Secret", async () => {
  await site.apply(serviceAccount("default/default"));
  const pod = createPod("rotated", { envFrom: [{ secretRef: { name: "rotated" } }] });
  await hub.apply(
    createPlacement("rotated", [secret("default/rotated", { password: "canary-first-8f3a1c" }), pod]),
  );
  await site.appears(pod);
  await crashPod(pod, "login failed for canary-first-8f3a1c");
  const before = await notReady(site, bundle("rotated", {}), "Unhealthy");
  assert.ok(!JSON.stringify(before.status).includes("canary-first"));
  // Timestamps have whole seconds.
  const { creationTimestamp } = (await site.get(pod)).metadata;
  await waitUntil(() => Date.now() > Date.parse(creationTimestamp) + 1000);
  await hub.apply(createPlacement("rotated", [secret("default/rotated", { password: "zzzzqqqqwwww" }), pod]));
  await waitUntil(async () =>
    assert.equal(atob((await site.get(secret("default/rotated"))).data.password), "zzzzqqqqwwww")
  );
  const message = readyMessage(await forcePass(site, bundle("rotated", {})));
  assert.match(message, /exited with code 1/);
  assert.doesNotMatch(message, /canary-first/);
});

Deno.test("the ledger of a deleted tenant Bundle is removed", async () => {
  await site.apply(namespace("team"), serviceAccount("team/default"), ...grant("team", "team/default"));
  const job = createJob("tenant-job", "seed:1");
  job.metadata.namespace = "team";
  const [owner] = await site.apply(
    createBundle("team/tenant-job", [job], { handover: { release: ["*/*/*"] } }),
  );
  await finishJob(job);
  await site.ready(owner);
  await site.delete(owner);
  await waitUntil(async () => {
    const ledgers = await site.client.list({
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace: "farspoke-system",
    });
    assert.deepEqual(ledgers.filter(({ data }) => data?.["ledger.json"]?.includes('"tenant-job"')), []);
  });
});
