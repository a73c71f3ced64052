/** Kubernetes objects as raw JSON, and the ways to name one. */

export type Labels = Record<string, string>;

export interface ManagedFieldsEntry {
  manager: string;
  operation: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface ObjectType {
  apiVersion: string;
  kind: string;
}

export interface KubeObject extends ObjectType {
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export interface ObjectRef extends ObjectType {
  namespace?: string;
  name: string;
}

export const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" } as const;
export const NAMESPACE = { apiVersion: "v1", kind: "Namespace" } as const;
export const SECRET = { apiVersion: "v1", kind: "Secret" } as const;

export function refOf({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

/** The API group of an `apiVersion`; empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `Deployment.apps`, or `Secret`: a kind whatever its API version. */
export function groupKindOf({ apiVersion, kind }: ObjectType): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** `Secret/platform/regcred`, as messages and status name an object. */
export function describeRef({ kind, namespace, name }: Omit<ObjectRef, "apiVersion">): string {
  return namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An annotation's place in a JSON patch. */
export function annotationPath(key: string): string {
  return `/metadata/annotations/${key.replace("/", "~1")}`;
}
