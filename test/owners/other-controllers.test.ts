/** Fields and statuses that other controllers write, set here by hand. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { createDeployment } from "../support/node/mod.ts";
import {
  annotated,
  base64,
  bundle,
  configMap,
  crd,
  forcePass,
  manifests,
  notReady,
  object,
  readyMessage,
} from "../support/objects.ts";
import { startSite } from "../support/site.ts";

const site = await startSite();
Deno.test.afterAll(() => site.stop());

async function applyBundle(name, objects, condition = "Ready") {
  const [owner] = await site.apply(bundle(name, { resources: manifests(...objects) }));
  return await site.condition(owner, condition);
}

for (const [name, placeholder] of [["newline", "Cg=="], ["empty", ""], ["text", base64("injected later")]]) {
  Deno.test(`a CA that an injector writes over the ${name} placeholder stays`, async () => {
    const createWebhook = (timeoutSeconds) =>
      object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, {
        webhooks: [{
          name: "hook.example.com",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          timeoutSeconds,
          clientConfig: { url: "https://127.0.0.1:1", caBundle: placeholder },
        }],
      });
    const caBundle = base64(site.plane.authority.cert);
    const owner = await applyBundle(name, [createWebhook(5)]);
    await site.patch(createWebhook(), [{
      op: "add",
      path: "/webhooks/0/clientConfig/caBundle",
      value: caBundle,
    }]);
    await forcePass(site, owner);
    const { status } = await applyBundle(name, [createWebhook(6)]);
    assert.partialDeepStrictEqual((await site.get(createWebhook())).webhooks, [{
      timeoutSeconds: 6,
      clientConfig: { caBundle },
    }]);
    assert.equal(status.foreignFields, undefined);
  });
}

Deno.test("replicas stay when an autoscaler outside the Bundle appears and the manifest drops them", async () => {
  const createApp = (replicas) => createDeployment("default/external", { spec: { replicas } });
  const getReplicas = async () => (await site.get(createApp())).spec.replicas;
  const scale = (count) => site.plane.kubectl(["scale", "deployment/external", `--replicas=${count}`]);
  const owner = await applyBundle("external", [createApp(4)], "Applied");
  await scale(9);
  await waitUntil(async () => assert.equal(await getReplicas(), 4));
  await site.apply(object("autoscaling/v2", "HorizontalPodAutoscaler", "default/external", {
    spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "external" }, maxReplicas: 9 },
  }));
  await applyBundle("external", [createApp(undefined)], "Applied");
  assert.equal(await getReplicas(), 4);

  await applyBundle("external", [createApp(2)], "Applied");
  const writeCount = (await site.writes({ resource: "deployments" })).length;
  await scale(7);
  await forcePass(site, owner);
  assert.deepEqual([await getReplicas(), (await site.writes({ resource: "deployments" })).length], [
    7,
    writeCount,
  ]);

  for (const replicas of [0, 2]) {
    await applyBundle("external", [createApp(replicas)], "Applied");
    assert.equal(await getReplicas(), replicas);
  }
});

Deno.test("an object that uses a new field of its CRD, in the same revision, gets it without a failure", async () => {
  const fields = [];
  for (let index = 0; index < 20; index++) {
    fields.push(`field${index}`);
    const definition = crd("Growing");
    const properties = Object.fromEntries(fields.map((field) => [field, { type: "integer" }]));
    definition.spec.versions[0].schema = {
      openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } },
    };
    const resource = object("test.example.com/v1", "Growing", "default/growing", {
      spec: { [fields.at(-1)]: index },
    });
    await applyBundle("growing", [definition, resource]);
    assert.deepEqual((await site.get(resource)).spec, resource.spec);
  }
  assert.deepEqual((await site.writes({ resource: "growings" })).filter(({ code }) => code >= 400), []);
});

Deno.test("a custom resource is not Ready without the status that its CRD prints, or with a bad one", async () => {
  const definition = crd("Bucket");
  definition.spec.versions[0].additionalPrinterColumns = [
    { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  ];
  const bucket = object("test.example.com/v1", "Bucket", "default/bucket", { spec: {} });
  const [owner] = await site.apply(bundle("bucket", { resources: manifests(definition, bucket) }));
  await site.appears(bucket);
  await site.condition(owner, "Applied");
  await notReady(site, owner, "Progressing");
  const ready = { type: "Ready", status: "True" };
  for (
    const status of [{ conditions: [ready, { type: "Synced", status: "False" }] }, {
      phase: "Degraded",
      conditions: null,
    }]
  ) {
    await site.patch(bucket, { status: { conditions: [ready] } });
    await site.ready(owner);
    await site.patch(bucket, { status });
    await site.condition(owner, "Ready", { status: "False" });
  }
});

for (
  const [key, value] of [["hook", "pre-instal"], ["hook-weight", "first"], [
    "hook-delete-policy",
    "hook-succeed",
  ]]
) {
  Deno.test(`a mistyped helm.sh/${key} is refused by name, and nothing changes`, async () => {
    const running = configMap(`default/typo-${key}`);
    const owner = await applyBundle(`typo-${key}`, [running]);
    const hook = annotated(configMap("default/hook"), {
      "helm.sh/hook": "pre-upgrade",
      [`helm.sh/${key}`]: value,
    });
    await site.apply(bundle(`typo-${key}`, { resources: manifests(hook) }));
    assert.ok(
      readyMessage(await notReady(site, owner, "InvalidManifest")).startsWith(
        `ConfigMap/hook: metadata.annotations["helm.sh/${key}"]`,
      ),
    );
    assert.ok(await site.find(running));
  });
}
