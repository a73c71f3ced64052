/** The `resources` of Capsule's two kinds. */
import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import type { Copy, FanoutResource } from "../../api/fanout.ts";
import { dnsLabel, mapOf, text } from "../../api/fields.ts";
import { isRecord, type Labels } from "../../api/object.ts";
import { type EmbeddedObject, embeddedObject } from "../../api/owner.ts";
import { takeSelector } from "./converter.ts";
import type { Field } from "./field.ts";

const PLACEHOLDER = /(?<!\$)\$*\{\{\s*(tenant\.name|namespace)\s*\}\}|\$\{\{/g;
const strings = v.nullish(mapOf(v.string(), v.string()));
const additionalMetadata = v.strictObject({ labels: strings, annotations: strings });

type Metadata = { labels?: Labels | null; annotations?: Labels | null };

export function takeResources(
  field: Field,
  global: boolean,
): { resources: FanoutResource[]; commonMetadata?: Metadata } {
  const groups = field.items();
  const extras = groups.map((group) => group.at("additionalMetadata").take(additionalMetadata) ?? {});
  // A copy can only be given metadata that is constant, and that every item shares.
  const isCommon = extras.every((extra) => isDeepStrictEqual(extra, extras[0]) && !hasBraces(extra));

  const resources = groups.flatMap((group, index) => {
    const selector = takeSelector(group.at("namespaceSelector"));
    const copies = group.at("namespacedItems").items().flatMap((item) => takeCopy(item, global) ?? []);
    const raw = group.at("rawItems").items().flatMap((item) =>
      takeRaw(item, isCommon ? {} : extras[index]!) ?? []
    );
    if (!isCommon && copies.length > 0) {
      group.at("additionalMetadata").dropUnlessBlank(
        "copies take only commonMetadata, which is constant and for every item",
      );
    }
    group.at("generators").dropUnlessBlank("a Go template: write it again as a template with CEL");
    group.at("context").dropUnlessBlank("write it again as lookups");
    const namespaceSelector = selector === "everything" ? undefined : selector;
    return [...copies.map((copy) => ({ copy })), ...raw].map((item) => ({ namespaceSelector, ...item }));
  });
  return {
    resources,
    commonMetadata: isCommon && Object.keys(extras[0] ?? {}).length > 0 ? extras[0] : undefined,
  };
}

function hasBraces(value: unknown): boolean {
  return JSON.stringify(value).includes("{{");
}

function takeCopy(item: Field, global: boolean): Copy | undefined {
  if (hasBraces(item.value ?? {})) {
    return item.drop("the source of a copy cannot depend on the namespace or tenant");
  }
  const name = item.at("name").take(text);
  const namespace = item.at("namespace").take(dnsLabel);
  const selector = name ? undefined : takeSelector(item.at("selector")) ?? "everything";
  if (selector === "everything") return item.drop("a copy needs a name, or a selector that is not empty");
  if (global && !namespace) return item.drop("a copy needs its source's namespace");
  if (selector) {
    item.at("selector").check("Capsule takes the selected labels off its copies; these keep them");
  }
  const optional = item.at("optional").take(v.boolean()) ?? true;
  return {
    apiVersion: item.at("apiVersion").take(text) ?? "v1",
    kind: item.at("kind").require(text),
    namespace,
    name,
    selector,
    optional: name && optional ? true : undefined,
    keepLabels: ["*"],
    keepAnnotations: ["*"],
  };
}

function takeRaw(item: Field, extra: Metadata): FanoutResource | undefined {
  const object = item.require(embeddedObject);
  if (object.apiVersion === "v1" && object.kind === "Secret") {
    return item.drop(
      "anyone who may read a fan-out could read this Secret: store it once, and add a copy item",
    );
  }
  delete object.metadata.namespace;
  for (const key of ["labels", "annotations"] as const) {
    if (extra[key]) object.metadata[key] = { ...object.metadata[key] as Labels, ...extra[key] };
  }

  let [expressions, unknownTags, inKey] = [false, false, false];
  function rewrite(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(rewrite);
    if (isRecord(value)) {
      inKey ||= Object.keys(value).some(hasBraces);
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, rewrite(child)]));
    }
    if (typeof value !== "string") return value;
    unknownTags ||= hasBraces(value.replace(PLACEHOLDER, (match, name) => name ? "" : match));
    return value.replace(PLACEHOLDER, (match, name?: string) => {
      if (!name) return "$${{";
      expressions = true;
      // Left as text, the last $ would escape the expression.
      const dollars = match.slice(0, match.indexOf("{"));
      return `${dollars && `\${{ '${dollars}' }}`}\${{ ${name === "namespace" ? "namespace.name" : name} }}`;
    });
  }
  const template = rewrite(object) as EmbeddedObject;
  if (inKey) return item.drop("a key holds {{ }}, and only values can be templated");
  if (unknownTags) item.check("it holds a {{ }} other than namespace and tenant.name, which stays as text");
  return expressions ? { template } : { manifest: object };
}
