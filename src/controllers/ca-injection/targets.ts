/** Where each kind of target keeps its CA, and what injecting changes there. Pure. */
import type { CAInjectionSpec } from "../../api/ca-injection.ts";
import { annotationPath, groupKindOf, isRecord, type KubeObject, type ObjectType } from "../../api/object.ts";
import { parseExactly } from "../../manifest/exact-json.ts";
import { matchesSelector } from "../../manifest/selector.ts";

export const TARGET_TYPES: readonly ObjectType[] = [
  { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" },
  { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration" },
  { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" },
  { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService" },
];

/** On a target: the names of the CAInjections that inject into it, sorted and joined by commas. */
const INJECTED_BY = "farspoke.io/injected-by";

/** One place that takes a CA. */
export interface Hook {
  /** Only an admission webhook has one. */
  name?: string;
  /** The JSON pointer of `config`. */
  path: string;
  config: Record<string, unknown>;
}

export interface PatchOperation {
  op: "add" | "remove" | "replace";
  path: string;
  value?: unknown;
}

function isTargetType(type: ObjectType): boolean {
  return TARGET_TYPES.some((target) => groupKindOf(target) === groupKindOf(type));
}

function field(value: unknown, ...path: string[]): unknown {
  return path.reduce((parent, key) => isRecord(parent) ? parent[key] : undefined, value);
}

export function hooksOf(object: KubeObject): Hook[] {
  const { kind, spec, webhooks } = object;
  if (!isTargetType(object)) return [];
  // An APIService without a Service is served by the API server itself.
  if (kind === "APIService") return isRecord(spec) && spec.service ? [{ path: "/spec", config: spec }] : [];
  if (kind === "CustomResourceDefinition") {
    const config = field(spec, "conversion", "webhook", "clientConfig");
    return isRecord(config) ? [{ path: "/spec/conversion/webhook/clientConfig", config }] : [];
  }
  return (Array.isArray(webhooks) ? webhooks : []).flatMap((webhook: unknown, index) => {
    const config = field(webhook, "clientConfig");
    const name = String(field(webhook, "name"));
    return isRecord(config) ? [{ name, path: `/webhooks/${index}/clientConfig`, config }] : [];
  });
}

export function wants(spec: CAInjectionSpec, object: KubeObject, { name }: Hook): boolean {
  const suffix = spec.webhookNameSuffix;
  return matchesSelector(spec.targetSelector, object.metadata.labels) &&
    (name === undefined || suffix === undefined || `.${name}`.endsWith(`.${suffix}`));
}

/** Empty when the hook is as it should be. */
export function hookEdits({ path, config }: Hook, spec: CAInjectionSpec, caBundle: string): PatchOperation[] {
  const edits: PatchOperation[] = [];
  if (config.caBundle !== caBundle) edits.push({ op: "add", path: `${path}/caBundle`, value: caBundle });
  if (config.insecureSkipTLSVerify) edits.push({ op: "remove", path: `${path}/insecureSkipTLSVerify` });
  for (const [key, value] of Object.entries(config.service ? spec.service ?? {} : {})) {
    if (field(config.service, key) !== value) {
      edits.push({ op: "add", path: `${path}/service/${key}`, value });
    }
  }
  return edits;
}

export function injectorsOf({ metadata }: KubeObject): string[] {
  return metadata.annotations?.[INJECTED_BY]?.split(",").filter(Boolean) ?? [];
}

/** Puts `name` into the annotation or takes it out, and keeps the other names. */
export function annotationEdits(object: KubeObject, name: string, injects: boolean): PatchOperation[] {
  const names = injectorsOf(object);
  if (names.includes(name) === injects) return [];
  const value = (injects ? [...names, name] : names.filter((other) => other !== name)).sort().join(",");
  const path = annotationPath(INJECTED_BY);
  if (!value) return [{ op: "remove", path }];
  // The client hides kubectl's annotation, but leaves the map that held it.
  if (object.metadata.annotations) return [{ op: "add", path, value }];
  return [{ op: "add", path: "/metadata/annotations", value: { [INJECTED_BY]: value } }];
}

/**
 * `object` as its owner should apply it: without what an injector writes, and with the Service that the
 * injector would set. The same object when none of `injections` targets it; otherwise the first that does counts.
 */
export function leaveToInjector(object: KubeObject, injections: readonly CAInjectionSpec[]): KubeObject {
  const injectorOf = (hook: Hook): CAInjectionSpec | undefined =>
    injections.find((spec) => wants(spec, object, hook));
  if (!hooksOf(object).some(injectorOf)) return object;
  const copy = parseExactly(JSON.stringify(object)) as KubeObject;
  delete copy.metadata.annotations?.[INJECTED_BY];
  for (const hook of hooksOf(copy)) {
    const spec = injectorOf(hook);
    if (!spec) continue;
    delete hook.config.caBundle;
    delete hook.config.insecureSkipTLSVerify;
    if (isRecord(hook.config.service)) Object.assign(hook.config.service, spec.service);
  }
  return copy;
}
