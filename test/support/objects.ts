/** Short ways to write the objects that tests apply. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomUUID } from "node:crypto";
import { ANNOTATION, API_VERSION } from "../../src/api/names.ts";
import { waitUntil } from "./wait-until.ts";
import type { LiveObject, Site, Target } from "./site.ts";

type Fields = Record<string, unknown>;

/** `path` is `namespace/name`, or a name. */
export function object(apiVersion: string, kind: string, path: string, fields: Fields = {}): LiveObject {
  const [name, namespace] = path.split("/").reverse();
  return { apiVersion, kind, ...fields, metadata: { name: name!, namespace, ...fields.metadata as Fields } };
}

export const base64 = (text: string | Uint8Array): string => Buffer.from(text).toString("base64");

export function secret(
  path: string,
  text: Record<string, string | Uint8Array> = {},
  fields: Fields = {},
): LiveObject {
  const data = Object.fromEntries(Object.entries(text).map(([key, value]) => [key, base64(value)]));
  return object("v1", "Secret", path, { data, ...fields });
}

export const configMap = (path: string, data: Fields = { a: "1" }, fields: Fields = {}): LiveObject =>
  object("v1", "ConfigMap", path, { data, ...fields });

export const serviceAccount = (path: string): LiveObject => object("v1", "ServiceAccount", path);
export const clusterFanout = (name: string, spec: Fields): LiveObject =>
  object(API_VERSION, "ClusterFanout", name, { spec });
export const fanout = (path: string, spec: Fields): LiveObject =>
  object(API_VERSION, "Fanout", path, { spec });

/** In the agent's namespace unless `path` names another. */
export const bundle = (path: string, spec: Fields): LiveObject =>
  object(API_VERSION, "Bundle", path.includes("/") ? path : `farspoke-system/${path}`, { spec });

export const manifests = (...objects: Fields[]): Fields[] => objects.map((manifest) => ({ manifest }));

export const copyOf = ({ apiVersion, kind, metadata }: LiveObject, options: Fields = {}): Fields => ({
  copy: { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, ...options },
});

export const annotated = (target: LiveObject, annotations: Fields): LiveObject => ({
  ...target,
  metadata: { ...target.metadata, annotations: annotations as Record<string, string> },
});

/** A Role with these verbs on every resource, bound to the ServiceAccount `account` (`namespace/name`). */
export function grant(namespace: string, account: string, verbs = ["*"]): [LiveObject, LiveObject] {
  const [from, name] = account.split("/");
  const group = "rbac.authorization.k8s.io";
  const role = `${from}-${name}`;
  return [
    object(`${group}/v1`, "Role", `${namespace}/${role}`, {
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs }],
    }),
    object(`${group}/v1`, "RoleBinding", `${namespace}/${role}`, {
      roleRef: { apiGroup: group, kind: "Role", name: role },
      subjects: [{ kind: "ServiceAccount", namespace: from, name }],
    }),
  ];
}

/** A CRD for `KIND.test.example.com` that takes any fields. */
export function crd(kind: string, { scope = "Namespaced", versions = ["v1"] } = {}): LiveObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.test.example.com`, {
    spec: {
      group: "test.example.com",
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  });
}

/** Forces a whole pass and waits for its end, so that a test can assert what the pass did not do. */
export async function forcePass(site: Site, owner: Target): Promise<LiveObject> {
  const token = randomUUID();
  await site.patch(owner, { metadata: { annotations: { [ANNOTATION.reconcileAt]: token } } });
  return await waitUntil(async () => {
    const live = await site.get(owner);
    assert.equal(live.status.lastHandledReconcileAt, token);
    return live;
  });
}

export function notReady(site: Site, owner: Target, reason: string): Promise<LiveObject> {
  return site.condition(owner, "Ready", { status: "False", reason });
}

export function readyMessage(owner: LiveObject): string {
  return owner.status.conditions.find(({ type }: Fields) => type === "Ready").message;
}

/** Waits until the object has these fields, each compared whole. */
export function holds(site: Site, target: Target, fields: Fields): Promise<LiveObject> {
  return waitUntil(async () => {
    const live = await site.get(target);
    assert.deepEqual(Object.fromEntries(Object.keys(fields).map((key) => [key, live[key]])), fields);
    return live;
  });
}

export function eventsAbout(site: Site, name: string): Promise<LiveObject[]> {
  return site.client.list({ apiVersion: "v1", kind: "Event", fieldSelector: `involvedObject.name=${name}` });
}
