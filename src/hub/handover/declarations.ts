/** Derives the declared objects from a revision's resource items. Pure. */
import * as v from "valibot";
import { handover } from "../../api/handover.ts";
import { ANNOTATION } from "../../api/names.ts";
import { groupKindOf, isRecord, type Labels } from "../../api/object.ts";
import type { EmbeddedObject, OwnerSpec, ResourceItem } from "../../api/owner.ts";
import type { ClusterScope } from "../../api/scope.ts";
import { findExpressionEnd } from "../../manifest/cel/source.ts";
import { ManifestError } from "../../manifest/errors.ts";
import { getDeletionPolicy } from "../../manifest/helm-annotations.ts";
import { Budget, type CompiledItem, compileItem } from "../../manifest/template.ts";
import { type Declaration, ObjectSet } from "./object-set.ts";

/** The fields of a Placement's spec that handover reads. */
export type HandoverSpec =
  & Partial<Pick<OwnerSpec, "adopt" | "commonMetadata" | "deletionPolicy" | "dependsOn" | "prune">>
  & { targetNamespace?: string };

/** The limits for rendering the object names of one content for one cluster. */
const RENDER_LIMITS = { cost: 500_000, expressionCost: 100_000, objects: 10_000, outputBytes: 8 * 2 ** 20 };

const POLICY_ANNOTATIONS = [ANNOTATION.deletionPolicy, ANNOTATION.helmResourcePolicy, ANNOTATION.mode];

/** The kinds that every agent releases unless their deletion policy is `Delete`. */
const RETAINED_KINDS: ReadonlySet<string> = new Set([
  "CustomResourceDefinition.apiextensions.k8s.io",
  "Namespace",
  "PersistentVolume",
  "PersistentVolumeClaim",
]);

/** Common namespaced kinds. The hub has no discovery, so any other kind may be cluster-scoped. */
const NAMESPACED_KINDS: ReadonlySet<string> = new Set([
  ...["ConfigMap", "LimitRange", "PersistentVolumeClaim", "Pod", "ResourceQuota", "Secret", "Service"],
  ...[
    "ServiceAccount",
    "DaemonSet.apps",
    "Deployment.apps",
    "StatefulSet.apps",
    "CronJob.batch",
    "Job.batch",
  ],
  ...["HorizontalPodAutoscaler.autoscaling", "PodDisruptionBudget.policy"],
  ...["Ingress.networking.k8s.io", "NetworkPolicy.networking.k8s.io"],
  ...["Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io"],
]);

/** Returns the names of the Bundles in `dependsOn`. */
export function listBundleDependencies({ dependsOn = [] }: HandoverSpec): string[] {
  return dependsOn.filter(({ kind = "Bundle" }) => kind === "Bundle").map(({ name }) => name);
}

/** Reduces `item` to the fields that give its objects' identities and deletion policies. */
export function projectItem({ manifest, template, forEach }: ResourceItem): ResourceItem {
  const { apiVersion, kind, metadata: { name = "", namespace = "", annotations } } = (manifest ?? template)!;
  const policyAnnotations = isRecord(annotations)
    ? Object.fromEntries(
      POLICY_ANNOTATIONS.filter((key) => key in annotations).map((key) => [key, annotations[key]]),
    )
    : annotations ?? {};
  const object = { apiVersion, kind, metadata: { name, namespace, annotations: policyAnnotations } };
  const isConstant = manifest || (forEach === undefined && !JSON.stringify(object).includes("${{"));
  return isConstant ? { manifest: object } : { template: object, forEach };
}

/** Returns the declaration of `object`, or an empty list if no object can have its kind, namespace and name. */
export function declareObject(object: EmbeddedObject, spec: HandoverSpec): Declaration[] {
  const { kind, metadata } = object;
  const name = String(metadata.name ?? "");
  const namespace = String(metadata.namespace || (spec.targetNamespace ?? "default"));
  const pattern = `${kind}/${namespace}/${name}`;
  if (!v.is(handover, { release: [pattern] })) return [];
  const annotations: Labels = {
    ...Object.fromEntries(
      Object.entries(isRecord(metadata.annotations) ? metadata.annotations : {})
        .map(([key, value]) => [key, String(value)]),
    ),
    ...spec.commonMetadata?.annotations,
  };
  const isReleased = annotations[ANNOTATION.mode] === "Release";
  const explicitPolicy = annotations[ANNOTATION.deletionPolicy];
  return [{
    pattern,
    kind,
    namespace,
    name,
    isNamespaced: NAMESPACED_KINDS.has(groupKindOf(object)),
    isOrphan: isReleased || getDeletionPolicy(annotations) === "Orphan",
    isRetainedWithoutHandover: isReleased ||
      (explicitPolicy === undefined ? RETAINED_KINDS.has(groupKindOf(object)) : explicitPolicy === "Orphan"),
  }];
}

/** Splits a template string into the expressions in it, and a glob with `*` for each of them. */
function parseTemplateString(text: string): { glob: string; expressions: string[] } {
  const expressions: string[] = [];
  let glob = "";
  let offset = 0;
  for (let start = text.indexOf("${{"); start >= 0; start = text.indexOf("${{", offset)) {
    const end = findExpressionEnd(text, start + 3);
    glob += `${text.slice(offset, start)}*`;
    expressions.push(text.slice(start + 3, end < 0 ? undefined : end));
    offset = end < 0 ? text.length : end + 2;
  }
  return { glob: glob + text.slice(offset), expressions };
}

function listExpressions(value: unknown): string[] {
  if (typeof value === "string") return parseTemplateString(value).expressions;
  return isRecord(value) ? Object.values(value).flatMap(listExpressions) : [];
}

/** Returns `template` with `*` for each expression in its kind, namespace and name. */
function replaceExpressions({ apiVersion, kind, metadata }: EmbeddedObject): EmbeddedObject {
  const toGlob = (value: unknown): string => parseTemplateString(String(value ?? "")).glob;
  const { name, namespace, annotations } = metadata;
  return {
    apiVersion,
    kind: toGlob(kind),
    metadata: { name: toGlob(name), namespace: toGlob(namespace), annotations },
  };
}

/** Returns the result of `operation`, or undefined if a template is invalid or exceeds its budget. */
function catchManifestError<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (error instanceof ManifestError) return undefined;
    throw error;
  }
}

/** The hub has no lookups, and a pattern must never contain a secret's value. */
function compileProjection(item: ResourceItem, budget: Budget): CompiledItem | undefined {
  const expressions = [item.forEach ?? "", ...listExpressions(item.template)];
  if (expressions.some((expression) => /(?<![.\w])(lookups|secrets)\b/.test(expression))) return undefined;
  return catchManifestError(() => compileItem(item, budget));
}

export interface CompiledDeclarations {
  /** True if `render` reads its argument. Otherwise it always returns the same set. */
  readsCluster: boolean;
  /** A template that cannot be rendered for `cluster`, or without one, gives `*` for each expression. */
  render(cluster?: ClusterScope): ObjectSet;
}

/** Compiles the kinds, namespaces, names and deletion policies of `items`. */
export function compileDeclarations(
  spec: HandoverSpec,
  items: readonly ResourceItem[],
): CompiledDeclarations {
  const projections = items.map(projectItem);
  const constants = projections.flatMap(({ manifest }) => manifest ? declareObject(manifest, spec) : []);
  const compileBudget = new Budget();
  const templates = projections.filter(({ template }) => template).map((item) => ({
    compiled: compileProjection(item, compileBudget),
    fallback: declareObject(replaceExpressions(item.template!), spec),
  }));
  const unrenderedSet = new ObjectSet([...constants, ...templates.flatMap(({ fallback }) => fallback)]);
  const readsCluster = templates.some(({ compiled }) => compiled);
  return {
    readsCluster,
    render(cluster?: ClusterScope): ObjectSet {
      if (!readsCluster || !cluster) return unrenderedSet;
      const budget = new Budget(RENDER_LIMITS);
      const rendered = templates.flatMap(({ compiled, fallback }) =>
        catchManifestError(() => compiled?.expand({ cluster }, budget))
          ?.flatMap((object) => declareObject(object, spec)) ?? fallback
      );
      return new ObjectSet([...constants, ...rendered]);
    },
  };
}
