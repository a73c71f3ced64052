/** The objects that the scenarios move about. */
import { randomBytes } from "node:crypto";
import type { KubeObject, Labels } from "../../../src/api/object.ts";

export const SOURCE_NAMESPACE = "source";
export const TARGET_LABELS = { bench: "target" };

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

export function namespaceNames(length: number): string[] {
  return range(length).map((index) => `target-${index}`);
}

export function namespace(name: string, labels: Labels = {}): KubeObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

/** Random, so that nobody gains by compression. */
export function randomText(length: number): string {
  return randomBytes(length).toString("base64url").slice(0, length);
}

export function secret(namespace: string, name: string, bytes: number): KubeObject {
  const data = { value: randomBytes(bytes).toString("base64") };
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name }, data };
}

export function configMap(namespace: string, name: string, value: string): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name }, data: { value } };
}

export function inNamespace(object: KubeObject, namespace: string): KubeObject {
  return { ...object, metadata: { ...object.metadata, namespace } };
}

/** Lets `subject`, a ServiceAccount, use a ClusterRole everywhere. */
export function grant(role: string, subject: { namespace: string; name: string }): KubeObject[] {
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: subject }, {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    metadata: { name: `bench-${subject.name}` },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", ...subject }],
  }];
}
