/** Workloads, their configuration, their health and other controllers, on a real node. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import {
  createDeployment,
  createJob,
  createPodTemplate,
  createWorkload,
  isReady,
  startNodeSite,
} from "../support/node/mod.ts";
import {
  annotated,
  base64,
  bundle,
  configMap,
  forcePass,
  manifests,
  notReady,
  object,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace } from "../support/site.ts";
import {
  applyBundle,
  createGreeter,
  deployBundle,
  listActivePods,
  readOutputs,
  waitForMessage,
} from "./revisions.ts";

const site = await startNodeSite({ agent: [] });
Deno.test.afterAll(() => site.stop());

const getDigest = async (workload) =>
  (await site.get(workload)).spec.template.metadata.annotations?.["farspoke.io/config-digest"];
const readEnvFrom = (name) => ({ container: createGreeter({ envFrom: [{ configMapRef: { name } }] }) });

Deno.test("a changed ConfigMap restarts each kind of workload that reads it, and Ready waits for the new pods", async () => {
  const workloads = ["Deployment", "StatefulSet", "DaemonSet"]
    .map((kind) => createWorkload(kind, `default/roll-${kind.toLowerCase()}`, readEnvFrom("roll")));
  await deployBundle(site, "roll", [configMap("default/roll", { GREETING: "one" }), ...workloads]);
  for (const workload of workloads) assert.equal(await getDigest(workload), undefined);

  const owner = await deployBundle(site, "roll", [
    configMap("default/roll", { GREETING: "two" }),
    ...workloads,
  ]);
  for (const { metadata } of workloads) assert.deepEqual(await readOutputs(site, metadata.name), ["two"]);

  const writeCount = (await site.writes({ namespace: "default" })).length;
  await site.agent.kill();
  await site.startAgent([], { stateDir: site.agent.stateDir });
  await forcePass(site, owner);
  assert.equal((await site.writes({ namespace: "default" })).length, writeCount);
});

Deno.test("only a change to data that a workload reads, and that has not opted out, restarts it", async () => {
  const optOut = { "farspoke.io/restart-on-config-change": "false" };
  const readKey = (key) => ({
    container: { env: [{ name: "KEY", valueFrom: { secretKeyRef: { name: "keys", key } } }] },
  });
  const mount = (source) => ({ podSpec: { volumes: [{ name: "config", ...source }] } });
  const workloads = Object.entries({
    "changed-key": readKey("changed"),
    "projected": mount({ projected: { sources: [{ secret: { name: "keys" } }] } }),
    "other-key": readKey("constant"),
    "opted-out": { ...readKey("changed"), annotations: optOut },
    "opted-out-source": mount({ configMap: { name: "reloaded" } }),
    "create-only": mount({ configMap: { name: "generated" } }),
    "relabelled": mount({ configMap: { name: "relabelled" } }),
  }).map(([name, options]) => createDeployment(`default/${name}`, { ...options, spec: { replicas: 0 } }));
  for (const value of ["1", "2"]) {
    const objects = [
      secret("default/keys", { changed: value, constant: "1" }),
      annotated(configMap("default/reloaded", { value }), optOut),
      annotated(configMap("default/generated", { value }), { "farspoke.io/mode": "CreateOnly" }),
      configMap("default/relabelled", { a: "1" }, { metadata: { labels: { value } } }),
      ...workloads,
    ];
    await site.apply(
      secret("farspoke-system/selective", {
        "all.json": objects.map((item) => JSON.stringify(item)).join("\n"),
      }),
      bundle("selective", { secretRefs: [{ name: "selective" }] }),
    );
    await forcePass(site, bundle("selective", {}));
    await site.ready(bundle("selective", {}));
  }
  const digests = await Promise.all(workloads.map(getDigest));
  assert.deepEqual(workloads.filter((_, index) => digests[index]).map(({ metadata }) => metadata.name), [
    "changed-key",
    "projected",
  ]);
});

Deno.test("adopting a workload restarts it only if its configuration changes", async () => {
  const [same, other] = ["adopt-same", "adopt-other"].map((name) =>
    createDeployment(`default/${name}`, readEnvFrom(name))
  );
  const createObjects = (
    greeting,
  ) => [
    configMap("default/adopt-same", { GREETING: "old" }),
    configMap("default/adopt-other", { GREETING: greeting }),
    same,
    other,
  ];
  await site.plane.kubectl(
    ["apply", "-f", "-"],
    createObjects("old").map((item) => JSON.stringify(item)).join("\n"),
  );
  const [pod] = await site.waitForRollout(same);
  await site.waitForRollout(other);
  await deployBundle(site, "adopter", createObjects("new"), { adopt: "Own", forceConflicts: true });
  assert.deepEqual((await listActivePods(site, "adopt-same")).map(({ metadata }) => metadata.uid), [
    pod.metadata.uid,
  ]);
  assert.deepEqual(await readOutputs(site, "adopt-other"), ["new"]);
});

Deno.test("a renamed ConfigMap and ServiceAccount stay while a pod or ReplicaSet needs them", async () => {
  const createRevision = (suffix, GREETING) => [
    configMap(`default/settings-${suffix}`, { GREETING }),
    serviceAccount(`default/account-${suffix}`),
    createDeployment("default/renamed", {
      ...readEnvFrom(`settings-${suffix}`),
      podSpec: { serviceAccountName: `account-${suffix}` },
    }),
  ];
  const [oldSettings, oldAccount] = createRevision("a1", "one");
  const unused = configMap("default/unused");
  await deployBundle(site, "renamed", [...createRevision("a1", "one"), unused]);
  const [oldPod] = await listActivePods(site, "renamed");
  await applyBundle(site, "renamed", createRevision("b2", "broken"));
  await site.gone(unused);

  await site.delete(oldPod);
  await site.gone(oldPod);
  await waitUntil(async () =>
    assert.equal((await listActivePods(site, "renamed")).filter(isReady).length, 1)
  );
  assert.ok(await site.find(oldSettings) && await site.find(oldAccount));

  await deployBundle(site, "renamed", createRevision("c3", "three"));
  for (const stale of [oldSettings, oldAccount, configMap("default/settings-b2")]) await site.gone(stale);
});

Deno.test("an invalid object leaves the running revision as it is, and is named", async () => {
  const web = createDeployment("default/guarded", readEnvFrom("guarded"));
  const createService = (port) => object("v1", "Service", "default/guarded", { spec: { ports: [{ port }] } });
  await deployBundle(site, "guarded", [
    configMap("default/guarded", { GREETING: "one" }),
    web,
    createService(80),
  ]);
  const writeCount = (await site.writes({ name: "guarded", namespace: "default" })).length;
  const owner = await applyBundle(site, "guarded", [
    configMap("default/guarded", { GREETING: "two" }),
    web,
    createService(80_800),
  ]);
  await waitForMessage(site, owner, /Service\/default\/guarded: .*spec\.ports\[0\]\.port/);
  const undecodable = [
    [
      object("v1", "ConfigMap", "default/binary", { binaryData: { key: "plain-text!" } }),
      /illegal base64 data/,
    ],
    [
      object("v1", "ResourceQuota", "default/guarded", { spec: { hard: { memory: "512MB" } } }),
      /quantities must/,
    ],
  ];
  for (const [invalid, message] of undecodable) {
    await applyBundle(site, "guarded", [configMap("default/guarded", { GREETING: "two" }), web, invalid]);
    assert.equal((await waitForMessage(site, owner, message)).status.failures[0].reason, "Invalid");
  }

  await deployBundle(site, "guarded", [
    configMap("default/guarded", { GREETING: "one" }),
    web,
    createService(80),
  ]);
  assert.equal((await site.writes({ name: "guarded", namespace: "default" })).length, writeCount);
});

Deno.test("an autoscaler decides replicas, and the count never dips", async () => {
  const createScaled = (replicas, version) =>
    createDeployment("default/scaled", { spec: { replicas }, annotations: { version } });
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "scaled" };
  const autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "default/scaled", {
    spec: { scaleTargetRef, minReplicas: 3, maxReplicas: 5 },
  });
  const getReplicas = async () => (await site.get(createScaled())).spec.replicas;
  const owner = await applyBundle(site, "scaled", [createScaled(1, "1"), autoscaler]);
  await waitUntil(async () => assert.equal(await getReplicas(), 3));
  await site.ready(owner);
  const podNames = (await listActivePods(site, "scaled")).map(({ metadata }) => metadata.name);
  for (const revision of [createScaled(1, "2"), createScaled(2, "3"), createScaled(undefined, "4")]) {
    await deployBundle(site, "scaled", [revision, autoscaler]);
    assert.equal(await getReplicas(), 3);
  }
  assert.deepEqual((await listActivePods(site, "scaled")).map(({ metadata }) => metadata.name), podNames);

  await deployBundle(site, "scaled", [createScaled(1, "5")]);
  assert.equal(await getReplicas(), 1);
});

Deno.test("a fail-closed Pod webhook is registered once its own backend is ready", async () => {
  const labels = { webhook: "enforced" };
  const backend = createDeployment("guard/backend", {
    container: { readinessProbe: { exec: { command: ["test", "-e", "/tmp/ready"] }, periodSeconds: 1 } },
  });
  const webhook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", {
    webhooks: [{
      name: "guard.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      namespaceSelector: { matchLabels: labels },
      clientConfig: {
        service: { namespace: "guard", name: "backend" },
        caBundle: base64(site.plane.authority.cert),
      },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
    }],
  });
  const service = object("v1", "Service", "guard/backend", {
    spec: { selector: { app: "backend" }, ports: [{ port: 443 }] },
  });
  const owner = await applyBundle(site, "guard", [webhook, namespace("guard", labels), service, backend]);
  await notReady(site, owner, "WaitingForBackend");
  assert.equal(await site.find(webhook), undefined);

  await waitUntil(() =>
    site.plane.kubectl(["exec", "-n", "guard", "deployment/backend", "--", "touch", "/tmp/ready"])
  );
  await site.ready(owner);
  assert.ok(await site.find(webhook));
});

Deno.test("a StatefulSet is not Ready until its pods are available under minReadySeconds", async () => {
  const database = createWorkload("StatefulSet", "default/database", { spec: { minReadySeconds: 3600 } });
  const owner = await applyBundle(site, "database", [database]);
  await waitUntil(async () => assert.equal((await site.get(database)).status.readyReplicas, 1));
  await forcePass(site, owner);
  await notReady(site, owner, "Progressing");
});

Deno.test("a claim that waits for its first consumer, a CronJob, is Ready", async () => {
  const createClaim = (storageClassName) =>
    object("v1", "PersistentVolumeClaim", `default/${storageClassName}`, {
      spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
    });
  const createClass = (name, volumeBindingMode) =>
    object("storage.k8s.io/v1", "StorageClass", name, { provisioner: "example.com/none", volumeBindingMode });
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "late" } }];
  const backup = object("batch/v1", "CronJob", "default/backup", {
    spec: {
      schedule: "0 0 30 2 *",
      jobTemplate: { spec: createJob("backup", "true", { podSpec: { volumes } }).spec },
    },
  });
  const objects = [createClass("late", "WaitForFirstConsumer"), createClaim("late"), backup];
  await deployBundle(site, "claims", objects);
  const owner = await applyBundle(site, "claims", [
    ...objects,
    createClass("early", "Immediate"),
    createClaim("early"),
  ]);
  const { status } = await notReady(site, owner, "Progressing");
  assert.deepEqual(status.unhealthy.map(({ object }) => object), ["PersistentVolumeClaim/default/early"]);
});

Deno.test("a bare Pod in a crash loop has failed, and its message omits a Secret that it mounts", async () => {
  await site.apply(secret("default/foreign", { password: "canary-5531" }));
  const pod = object(
    "v1",
    "Pod",
    "default/crashing",
    createPodTemplate("crashing", {
      container: {
        command: ["sh", "-c", 'echo "login with $password refused" > /dev/termination-log; exit 42'],
        envFrom: [{ secretRef: { name: "foreign" } }],
      },
    }),
  );
  const owner = bundle("crashing", { resources: manifests(pod) });
  await site.apply(owner);
  await site.condition(owner, "Stalled", { reason: "Unhealthy" });
  const { status } = await waitForMessage(site, owner, /42.*login with .* refused/);
  assert.doesNotMatch(JSON.stringify(status) + site.agent.logs, /canary-5531/);
});

Deno.test("a StatefulSet with a broken pod recovers from an undo or a corrected template", async () => {
  const createDatabase = (container) => createWorkload("StatefulSet", "default/stuck", { container });
  const working = createDatabase(createGreeter({ env: [{ name: "GREETING", value: "one" }] }));
  const unstartable = createDatabase(createGreeter({ envFrom: [{ secretRef: { name: "absent" } }] }));
  const unready = createDatabase({ readinessProbe: { exec: { command: ["false"] }, periodSeconds: 1 } });
  for (const [broken, message] of [[unstartable, /"absent" not found/], [unready, /probe failed/]]) {
    await waitForMessage(site, await applyBundle(site, "stuck", [broken]), message);
    await deployBundle(site, "stuck", [working]);
    assert.deepEqual(await readOutputs(site, "stuck"), ["one"]);
  }
});
