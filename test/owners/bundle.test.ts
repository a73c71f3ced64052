import assert from "node:assert/strict";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { waitUntil } from "../support/wait-until.ts";
import {
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  crd,
  forcePass,
  holds,
  manifests,
  notReady,
  object,
  readyMessage,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: ["--name", "shop-1"] });
Deno.test.afterAll(() => site.stop());

const yaml = (name, value = "1") =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata: { a: "${value}" }\n`;
const condition = (owner, type) => owner.status.conditions.find((found) => found.type === type).status;

function deployment(path) {
  const labels = { app: path.split("/")[1] };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: "main", image: "example.com/app" }] },
  };
  return object("apps/v1", "Deployment", path, { spec: { selector: { matchLabels: labels }, template } });
}

async function setStatus(target, status) {
  const observedGeneration = (await site.appears(target)).metadata.generation;
  await site.patch(target, { status: { observedGeneration, ...status } }, { subresource: "status" });
}

const AVAILABLE = {
  replicas: 1,
  updatedReplicas: 1,
  readyReplicas: 1,
  availableReplicas: 1,
  conditions: null,
};

Deno.test("a Bundle reads plain, compressed and templated keys, and follows its Secrets", async () => {
  const keys = {
    "a.yaml": `${yaml("plain-1")}---\n---\n${yaml("plain-2", "${{ verbatim }}")}`,
    "b.json.gz": gzipSync(JSON.stringify(configMap("kube-public/zipped"))),
    "c.tmpl.yaml.br": brotliCompressSync(yaml("templated", "${{ cluster.name }}")),
  };
  const owner = bundle("keys", {
    secretRefs: [{ name: "keys" }],
    resources: manifests(configMap("inline")),
    targetNamespace: "default",
  });
  await site.apply(secret("farspoke-system/keys", keys), owner);
  assert.deepEqual((await site.ready(owner)).status.summary, { desired: 5, applied: 5, failed: 0 });
  await holds(site, configMap("default/plain-2"), { data: { a: "${{ verbatim }}" } });
  await holds(site, configMap("default/templated"), { data: { a: "shop-1" } });
  await site.apply(secret("farspoke-system/keys", { "a.yaml": yaml("plain-1", "2") }));
  await site.gone(configMap("kube-public/zipped"));
  await holds(site, configMap("default/plain-1"), { data: { a: "2" } });
});

Deno.test("a syntax error, an emptied key or a missing Secret stalls, and deletes nothing (case 8)", async () => {
  const source = (text) => secret("farspoke-system/broken", { "app.yaml": text });
  const owner = bundle("broken", { secretRefs: [{ name: "broken" }] });
  await site.apply(source(`${yaml("whole-1")}---\n${yaml("whole-2")}`), owner);
  await site.ready(owner);
  const stalls = (pattern) =>
    waitUntil(async () => assert.match(readyMessage(await site.condition(owner, "Stalled")), pattern));
  await site.apply(source(`${yaml("whole-1")}---\napiVersion: v1\nkind: ConfigMap: oops\n`));
  await stalls(/Secret\/farspoke-system\/broken, key app\.yaml:7/);
  await site.apply(source("# helm template failed\n"));
  await stalls(/holds no objects/);
  await site.delete(source(""));
  await stalls(/broken does not exist/);
  assert.ok(await site.find(configMap("farspoke-system/whole-2")));
  await site.apply(source(yaml("whole-1")));
  await site.gone(configMap("farspoke-system/whole-2"));
});

Deno.test("Ready waits for health, and status.unhealthy gives the pod's reason and the last warning", async () => {
  const app = deployment("default/app");
  const owner = bundle("health", { resources: manifests(app) });
  const [, pod] = await site.apply(
    serviceAccount("default/default"),
    object("v1", "Pod", "default/app-1", app.spec.template),
    owner,
  );
  const waiting = await notReady(site, owner, "Progressing");
  assert.deepEqual(["Applied", "Healthy", "Progressing"].map((type) => condition(waiting, type)), [
    "True",
    "False",
    "True",
  ]);

  const state = { waiting: { reason: "ImagePullBackOff", message: "Back-off pulling image" } };
  await site.patch(pod, { status: { containerStatuses: [{ name: "main", image: "x", state }] } }, {
    subresource: "status",
  });
  const involvedObject = { kind: "Pod", namespace: "default", name: "app-1", uid: pod.metadata.uid };
  await site.apply(
    object("v1", "Event", "default/app-1.a", {
      involvedObject,
      type: "Warning",
      reason: "Failed",
      message: "no such image",
    }),
  );
  await setStatus(app, {
    replicas: 1,
    updatedReplicas: 1,
    conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }],
  });
  const [unhealthy] = (await site.condition(owner, "Stalled", { reason: "Unhealthy" })).status.unhealthy;
  assert.deepEqual([unhealthy.object, unhealthy.reason], ["Deployment/default/app", "ImagePullBackOff"]);
  assert.match(
    unhealthy.message,
    /pod app-1: ImagePullBackOff: container "main" .*; last warning: Failed: no such image/,
  );

  await setStatus(app, AVAILABLE);
  assert.equal((await site.ready(owner)).status.unhealthy, undefined);
  assert.equal((await site.writes({ resource: "deployments", name: "app" })).length, 1);
});

Deno.test("a Bundle that holds a ClusterFanout waits for it", async () => {
  const source = secret("default/awaited", { a: "1" });
  const inner = clusterFanout("inner", {
    namespaceSelectors: [{ matchLabels: { inner: "yes" } }],
    resources: [copyOf(source)],
  });
  const owner = bundle("outer", { resources: manifests(inner, namespace("inner", { inner: "yes" })) });
  await site.apply(owner);
  assert.equal((await notReady(site, owner, "Unhealthy")).status.unhealthy[0].reason, "SourceNotFound");
  await site.apply(source);
  await site.ready(owner);
  assert.ok(await site.find(secret("inner/awaited")));
});

Deno.test("healthChecks judge objects that the Bundle owns, and others", async () => {
  const database = object("test.example.com/v1", "Database", "default/db", { spec: {} });
  const charted = deployment("default/charted");
  const owner = bundle("checks", {
    targetNamespace: "default",
    resources: manifests(crd("Database"), database),
    healthChecks: [
      { apiVersion: "apps/v1", kind: "Deployment", name: "charted" },
      {
        apiVersion: database.apiVersion,
        kind: "Database",
        name: "db",
        ready: "self.status.phase == 'Up'",
        failed: "self.status.phase == 'Lost'",
      },
    ],
  });
  await site.apply(owner);
  await waitUntil(async () =>
    assert.deepEqual((await site.get(owner)).status.unhealthy?.map(({ reason }) => reason), [
      "InProgress",
      "NotFound",
    ])
  );
  await site.patch(database, { status: { phase: "Lost" } });
  await site.condition(owner, "Stalled", { reason: "Unhealthy" });
  await site.patch(database, { status: { phase: "Up" } });
  await notReady(site, owner, "Progressing");
  await site.apply(charted);
  await setStatus(charted, AVAILABLE);
  await site.ready(owner);

  await site.patch(owner, [{ op: "replace", path: "/spec/healthChecks/1/ready", value: "self.(" }]);
  assert.match(readyMessage(await notReady(site, owner, "TemplateError")), /spec\.healthChecks\[1\]\.ready/);
});

Deno.test("a Bundle is handled by the agent of its class, and changing class deletes nothing", async () => {
  const target = configMap("default/classed");
  const owner = bundle("classed", { resources: manifests(target) });
  await site.apply(owner);
  await site.ready(owner);
  const { uid, labels } = (await site.get(target)).metadata;
  await site.apply(
    bundle("classed", { class: "blue", resources: manifests(configMap("default/classed", { a: "blue" })) }),
    bundle("barrier", {}),
  );
  await site.ready(bundle("barrier"));
  assert.deepEqual((await site.get(target)).data, target.data);

  await using _blue = await site.startAgent(["--class", "blue"]);
  await site.ready(owner);
  assert.equal((await holds(site, target, { data: { a: "blue" } })).metadata.uid, uid);
  await site.delete(owner);
  await site.gone(target);
  // The ledger goes last, so by then the audit log has every delete.
  await site.gone(configMap(`farspoke-system/ledger-${labels["farspoke.io/owner"]}`));
  assert.equal((await site.writes({ verb: "delete", resource: "configmaps", name: "classed" })).length, 1);
});

Deno.test("a kind whose discovery is broken fails alone, and nothing is pruned (case 5)", async () => {
  const [old, fresh] = [configMap("default/before-outage"), configMap("default/during-outage")];
  const owner = bundle("partial", { resources: manifests(old) });
  await site.apply(owner);
  await site.ready(owner);
  const spec = {
    group: "down.example.com",
    version: "v1",
    groupPriorityMinimum: 100,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
  };
  const [service] = await site.apply(
    object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", {
      spec: { ...spec, service: { namespace: "default", name: "nobody" } },
    }),
  );
  await waitUntil(() =>
    assert.rejects(site.client.request("GET", "/apis/down.example.com/v1"), { code: 503 })
  );
  await site.apply(
    bundle("partial", { resources: manifests(fresh, object("down.example.com/v1", "Thing", "default/t")) }),
  );
  await notReady(site, owner, "RequestFailed");
  await forcePass(site, owner);
  assert.ok(await site.find(fresh) && await site.find(old));
  await site.delete(owner);
  await site.delete(service);
});

Deno.test("a Bundle waits for a namespace that it does not hold", async () => {
  const owner = bundle("early", { resources: manifests(configMap("later/early")) });
  await site.apply(owner);
  await notReady(site, owner, "NamespaceNotFound");
  await site.apply(namespace("later"));
  await site.ready(owner);
});
