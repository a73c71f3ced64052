/** `farspoke.io/recreate` deletes an object for a change to an immutable field, and for no other error. */
import assert from "node:assert/strict";
import { ANNOTATION } from "../../src/api/names.ts";
import { waitUntil } from "../support/wait-until.ts";
import { annotated, configMap, object } from "../support/objects.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import { assertRejected, createService, createWorkload, deployBundle, type Fields } from "./fixtures.ts";
import { installWidgetCrd, WIDGET_API_VERSION } from "./widget-crd.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());
await installWidgetCrd(testCluster);

const RBAC_GROUP = "rbac.authorization.k8s.io";

const allowRecreation = (manifest: LiveObject): LiveObject =>
  annotated(manifest, { [ANNOTATION.recreate]: "true" });

function getField(object: Fields, path: string): unknown {
  return path.split(".").reduce((parent, key) => parent?.[key], object);
}

/** Returns a copy of `manifest` with the given values at dot-separated paths. */
function setFields(manifest: LiveObject, values: Fields): LiveObject {
  const copy = structuredClone(manifest);
  for (const [path, value] of Object.entries(values)) {
    const keys = path.split(".");
    keys.slice(0, -1).reduce((parent: Fields, key) => parent[key], copy)[keys.at(-1)!] = value;
  }
  return copy;
}

interface ImmutableChange {
  /** `index` is unique to the test, for cluster-wide allocations. */
  createManifest(name: string, index: number): LiveObject;
  path: string;
  createValue(index: number): unknown;
  /** Invalid values, by path. */
  typo?: Fields;
}

const POD_SPEC = { restartPolicy: "Never", containers: [{ name: "main", image: "example.com/app:1" }] };

const IMMUTABLE_CHANGES: Record<string, ImmutableChange> = {
  "a StorageClass's parameters": {
    createManifest: (name) =>
      object("storage.k8s.io/v1", "StorageClass", name, {
        provisioner: "example.com/disk",
        parameters: { type: "hdd" },
      }),
    path: "parameters.type",
    createValue: () => "ssd",
    typo: { reclaimPolicy: "Retian" },
  },
  "a PriorityClass's value": {
    createManifest: (name) => object("scheduling.k8s.io/v1", "PriorityClass", name, { value: 1 }),
    path: "value",
    createValue: () => 2,
    typo: { globalDefualt: false },
  },
  "a RoleBinding's roleRef": {
    createManifest: (name) =>
      object(`${RBAC_GROUP}/v1`, "RoleBinding", `default/${name}`, {
        roleRef: { apiGroup: RBAC_GROUP, kind: "Role", name: "reader" },
      }),
    path: "roleRef.name",
    createValue: () => "writer",
    typo: { subjects: [{ kind: "Usr", name: "alex" }] },
  },
  "a Deployment's selector": {
    createManifest: (name) => createWorkload(name),
    path: "spec.selector.matchLabels.tier",
    createValue: () => "web",
    typo: { "spec.template.spec.containers.0.imagePullPolicy": "Allways" },
  },
  "a StatefulSet's serviceName": {
    createManifest: (name) => createWorkload(name, { kind: "StatefulSet", spec: { serviceName: "first" } }),
    path: "spec.serviceName",
    createValue: () => "second",
    typo: { "spec.podManagementPolicy": "Paralel" },
  },
  "a Pod's command": {
    createManifest: (name) => object("v1", "Pod", `default/${name}`, { spec: POD_SPEC }),
    path: "spec.containers.0.command",
    createValue: () => ["serve"],
    typo: { "spec.restartPolicy": "Nevr" },
  },
  "an immutable ConfigMap's data": {
    createManifest: (name) => configMap(`default/${name}`, { a: "1" }, { immutable: true }),
    path: "data.a",
    createValue: () => "2",
    typo: { "data.bad key": "1" },
  },
  "a Service's clusterIP": {
    createManifest: (name, index) => createService(name, { clusterIP: `10.96.0.${10 + index}` }),
    path: "spec.clusterIP",
    createValue: (index) => `10.96.0.${110 + index}`,
    typo: { "spec.sessionAffinity": "ClientIp" },
  },
  "the clusterIP of a Service with a fixed nodePort": {
    createManifest: (name, index) =>
      createService(name, {
        type: "NodePort",
        clusterIP: `10.96.0.${10 + index}`,
        ports: [{ port: 80, nodePort: 30_000 + index }],
      }),
    path: "spec.clusterIP",
    createValue: (index) => `10.96.0.${110 + index}`,
    typo: { "spec.sessionAffinity": "ClientIp" },
  },
  "a field with the CRD rule self == oldSelf and a custom message": {
    createManifest: (name) =>
      object(WIDGET_API_VERSION, "Widget", `default/${name}`, { spec: { region: "north" } }),
    path: "spec.region",
    createValue: () => "south",
    typo: { "spec.source": {} },
  },
};

let objectCount = 0;

/** Deploys the initial manifest of `change`, and returns it with the changed manifest. */
async function deployOriginal(
  change: ImmutableChange,
  { recreate }: { recreate: boolean },
): Promise<{ name: string; original: LiveObject; changed: LiveObject }> {
  const index = objectCount++;
  const name = `object-${index}`;
  const manifest = change.createManifest(name, index);
  const original = recreate ? allowRecreation(manifest) : manifest;
  await deployBundle(testCluster, name, [original]);
  return { name, original, changed: setFields(original, { [change.path]: change.createValue(index) }) };
}

for (const [subject, change] of Object.entries(IMMUTABLE_CHANGES)) {
  Deno.test(`a change to ${subject} recreates the object`, async () => {
    const { name, original, changed } = await deployOriginal(change, { recreate: true });
    const { uid } = (await testCluster.get(original)).metadata;
    await deployBundle(testCluster, name, [changed]);
    const live = await testCluster.get(original);
    assert.notEqual(live.metadata.uid, uid);
    assert.deepEqual(getField(live, change.path), getField(changed, change.path));
  });

  Deno.test(`a change to ${subject} deletes nothing without the annotation`, async () => {
    const { name, original, changed } = await deployOriginal(change, { recreate: false });
    assert.match(await assertRejected(testCluster, name, [changed], { survivor: original }), /is invalid/);
  });

  const { typo } = change;
  if (!typo) continue;
  Deno.test(`a change to ${subject} together with a typo deletes nothing`, async () => {
    const { name, original, changed } = await deployOriginal(change, { recreate: true });
    const message = await assertRejected(testCluster, name, [setFields(changed, typo)], {
      survivor: original,
    });
    assert.match(message, /is invalid|not declared in schema|unknown field/);
  });
}

Deno.test("a typo in a Service with a fixed nodePort deletes nothing", async () => {
  const survivor = allowRecreation(
    createService("typo", { type: "NodePort", ports: [{ port: 80, nodePort: 30_080 }] }),
  );
  await deployBundle(testCluster, "typo", [survivor]);
  const invalid = setFields(survivor, { "spec.sessionAffinity": "ClientIp" });
  assert.match(await assertRejected(testCluster, "typo", [invalid], { survivor }), /sessionAffinity/);
});

const POLICY_DENIALS = [
  { name: "frozen", reason: "Invalid", message: "changes are frozen" },
  { name: "forbidden", reason: "Forbidden", message: "changes are frozen" },
  { name: "immutable", reason: "Invalid", message: "data: field is immutable" },
];

for (const { name, reason, message } of POLICY_DENIALS) {
  Deno.test(`an admission policy that denies updates as ${reason} with "${message}" deletes nothing`, async () => {
    const survivor = allowRecreation(configMap(`default/${name}`, { a: "1" }));
    await deployBundle(testCluster, name, [survivor]);
    const apiVersion = "admissionregistration.k8s.io/v1";
    const rule = { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], resourceNames: [name] };
    await testCluster.apply(
      object(apiVersion, "ValidatingAdmissionPolicy", name, {
        spec: {
          matchConstraints: { resourceRules: [{ ...rule, operations: ["UPDATE"] }] },
          validations: [{ expression: "false", reason, message }],
        },
      }),
      object(apiVersion, "ValidatingAdmissionPolicyBinding", name, {
        spec: { policyName: name, validationActions: ["Deny"] },
      }),
    );
    const changed = setFields(survivor, { "data.a": "2" });
    const dryRunClient = testCluster.client.with({ dryRun: true });
    await waitUntil(() => assert.rejects(dryRunClient.apply(changed, { force: true }), /denied request/));
    assert.match(await assertRejected(testCluster, name, [changed], { survivor }), /denied request/);
  });
}

Deno.test("shrinking a bound claim deletes nothing", async () => {
  const survivor = allowRecreation(object("v1", "PersistentVolumeClaim", "default/data", {
    spec: { accessModes: ["ReadWriteOnce"], volumeName: "data", resources: { requests: { storage: "2Gi" } } },
  }));
  await deployBundle(testCluster, "claim", [survivor]);
  const status = { phase: "Bound", capacity: { storage: "2Gi" } };
  await testCluster.patch(survivor, { status }, { subresource: "status" });
  const shrunk = setFields(survivor, { "spec.resources.requests.storage": "1Gi" });
  assert.match(await assertRejected(testCluster, "claim", [shrunk], { survivor }), /can not be less than/);
});
