import * as v from "valibot";
import { described, dnsLabel, dnsSubdomain, exactlyOneOf, rule, text, typeFields } from "./fields.ts";
import {
  clusterRef,
  clusterRefIsImmutable,
  forEachNeedsTemplate,
  MAX_RESOURCES,
  ownerFields,
  ownerStatusFields,
  resourceFields,
} from "./owner.ts";
import { labelSelector, labelSelectors } from "./selector.ts";
import { count } from "./status.ts";

const globs = v.pipe(
  v.array(v.pipe(text, v.regex(/^[-._/A-Za-z0-9*]+$/, "must be a key, in which * stands for any text"))),
  v.maxLength(64),
);

const copy = v.pipe(
  v.strictObject({
    ...typeFields,
    namespace: v.optional(
      described(dnsLabel, "Where the source is. A Fanout's default is its own namespace."),
    ),
    name: v.optional(described(text, "The source's name.")),
    selector: v.optional(described(labelSelector, "Copies every source that matches.")),
    as: v.optional(described(text, "The copy's name. Defaults to the source's.")),
    keys: v.optional(
      described(v.pipe(globs, v.minLength(1)), "Globs: the Secret or ConfigMap keys to copy."),
    ),
    keepLabels: v.optional(described(globs, "Globs: the labels to copy. None by default.")),
    keepAnnotations: v.optional(described(globs, "Globs: the annotations to copy. None by default.")),
    optional: v.optional(described(v.boolean(), "When the source is missing, remove its copies.")),
  }),
  exactlyOneOf("name", "selector"),
  rule(
    "!has(self.__as__) || has(self.name)",
    ({ as, name }) => as === undefined || name !== undefined,
    "as needs name, not selector",
  ),
  rule(
    "!has(self.keys) || self.kind == 'Secret' || self.kind == 'ConfigMap'",
    ({ keys, kind }) => keys === undefined || kind === "Secret" || kind === "ConfigMap",
    "keys applies only to a Secret or a ConfigMap",
  ),
);

const fanoutResource = v.pipe(
  v.strictObject({
    ...resourceFields,
    copy: v.optional(described(copy, "A live object to copy; watched.")),
    namespaceSelector: v.optional(described(labelSelector, "Narrows this item to some of the namespaces.")),
  }),
  exactlyOneOf("manifest", "template", "copy"),
  forEachNeedsTemplate(),
);

const fanoutFields = {
  namespaceSelectors: v.optional(
    described(labelSelectors, "Namespaces that match any of these get the objects."),
  ),
  allNamespaces: v.optional(described(v.boolean(), "Every namespace in reach gets the objects.")),
  resources: described(
    v.pipe(v.array(fanoutResource), v.maxLength(MAX_RESOURCES / 10)),
    "What each namespace gets.",
  ),
  ...ownerFields,
};

function choosesNamespaces<
  T extends { allNamespaces?: boolean; namespaceSelectors?: unknown },
>(): v.CheckAction<
  T,
  string
> {
  return rule<T>(
    "has(self.namespaceSelectors) != (has(self.allNamespaces) && self.allNamespaces)",
    ({ namespaceSelectors, allNamespaces }) =>
      (namespaceSelectors !== undefined) !== (allNamespaces === true),
    "set either namespaceSelectors or allNamespaces: true",
  );
}

export const clusterFanoutSpec = v.pipe(
  v.strictObject({ ...fanoutFields, clusterRef }),
  choosesNamespaces(),
  clusterRefIsImmutable(),
  rule(
    "self.resources.all(r, !has(r.copy) || has(r.copy.__namespace__))",
    ({ resources }) => resources.every(({ copy }) => copy === undefined || copy.namespace !== undefined),
    "copy needs the source's namespace",
  ),
);

export const fanoutSpec = v.pipe(
  v.strictObject({
    ...fanoutFields,
    serviceAccount: v.optional(described(
      v.strictObject({ name: dnsSubdomain }),
      "The ServiceAccount of this namespace to act as. Defaults to default.",
    )),
  }),
  choosesNamespaces(),
);

export const fanoutStatus = v.object({
  ...ownerStatusFields,
  namespaces: v.optional(described(v.object({ provisioned: count, failed: count }), "Exact counts.")),
  provisionedNamespaces: v.optional(
    described(v.array(v.string()), "The first namespaces that have every object."),
  ),
  failedNamespaces: v.optional(described(
    v.array(v.object({ namespace: v.string(), reason: v.string(), message: v.string() })),
    "The first namespaces that lack an object.",
  )),
});

export type ClusterFanoutSpec = v.InferOutput<typeof clusterFanoutSpec>;
export type FanoutSpec = v.InferOutput<typeof fanoutSpec>;
export type FanoutResource = v.InferOutput<typeof fanoutResource>;
export type FanoutStatus = v.InferOutput<typeof fanoutStatus>;
export type Copy = v.InferOutput<typeof copy>;
