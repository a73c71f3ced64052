/** Fields common to the kinds that own objects: ClusterFanout, Fanout and Bundle. */
import * as v from "valibot";
import { duration } from "./duration.ts";
import {
  annotations,
  described,
  dnsLabel,
  dnsSubdomain,
  exactlyOneOf,
  labels,
  rule,
  text,
  typeFields,
  withEveryKey,
} from "./fields.ts";
import { labelSelector } from "./selector.ts";
import { count, objectProblem, statusFields } from "./status.ts";

export const MAX_RESOURCES = 5000;

export const celExpression = v.pipe(v.string(), v.minLength(1), v.maxLength(16384));

/** Any object. Only what names it is checked here; the API server checks the rest. */
export const embeddedObject = withEveryKey(v.looseObject({ ...typeFields, metadata: v.looseObject({}) }));

export const resourceFields = {
  manifest: v.optional(v.pipe(
    embeddedObject,
    rule(
      "!(self.apiVersion == 'v1' && self.kind == 'Secret')",
      ({ apiVersion, kind }) => !(apiVersion === "v1" && kind === "Secret"),
      "a Secret cannot be a manifest, where anyone who may read this resource sees it: use copy or secretRefs",
    ),
    v.description("An object, applied verbatim."),
  )),
  template: v.optional(described(embeddedObject, "An object whose strings may hold ${{ CEL }}.")),
  forEach: v.optional(described(celExpression, "A CEL list; the template is repeated for each item.")),
};

export function forEachNeedsTemplate<T extends { forEach?: string; template?: unknown }>(): v.CheckAction<
  T,
  string
> {
  return rule<T>(
    "!has(self.forEach) || has(self.template)",
    ({ forEach, template }) => forEach === undefined || template !== undefined,
    "forEach needs a template",
  );
}

export const lookup = v.pipe(
  v.strictObject({
    as: described(
      v.pipe(v.string(), v.maxLength(63), v.regex(/^[A-Za-z_][A-Za-z0-9_]*$/, "must be a CEL identifier")),
      "Templates read it as lookups.<as>.",
    ),
    ...typeFields,
    namespace: v.optional(described(dnsLabel, "Defaults to this resource's namespace.")),
    name: v.optional(described(text, "Gives one object.")),
    selector: v.optional(described(labelSelector, "Gives a list, sorted by name.")),
    optional: v.optional(described(v.boolean(), "A missing object gives null, not LookupNotFound.")),
  }),
  exactlyOneOf("name", "selector"),
);

export const dependency = v.strictObject({
  kind: v.optional(described(
    v.picklist(["Bundle", "CAInjection", "ClusterFanout", "ClusterProvider", "Fanout"]),
    "Defaults to this resource's kind.",
  )),
  name: dnsSubdomain,
});

export const deletionPolicy = v.picklist(["Delete", "Orphan"]);

export const ownerFields = {
  commonMetadata: v.optional(described(
    v.strictObject({ labels: v.optional(labels), annotations: v.optional(annotations) }),
    "Labels and annotations added to every object.",
  )),
  lookups: v.optional(
    described(v.pipe(v.array(lookup), v.maxLength(64)), "Live objects that templates read."),
  ),
  dependsOn: v.optional(described(
    v.pipe(v.array(dependency), v.maxLength(64)),
    "Resources that must be Ready at their current generation first.",
  )),
  suspend: v.optional(described(v.boolean(), "No writes and no pruning while true."), false),
  prune: v.optional(described(v.boolean(), "Remove objects that leave the desired set."), true),
  deletionPolicy: v.optional(
    described(deletionPolicy, "What happens to the objects when this resource is deleted."),
    "Delete",
  ),
  adopt: v.optional(
    described(
      v.picklist(["Never", "Share", "Own"]),
      "Take over an existing object. Pruning releases it with Share and deletes it with Own.",
    ),
    "Never",
  ),
  forceConflicts: v.optional(
    described(
      v.boolean(),
      "When adopting, take other managers' fields and remove a controller's owner reference.",
    ),
    false,
  ),
  serviceAccount: v.optional(described(
    v.strictObject({ name: dnsSubdomain, namespace: v.optional(dnsLabel) }),
    "Impersonated for every read, write and delete.",
  )),
  resyncPeriod: v.optional(described(duration, "How often to check again with no event."), "10m"),
};

export const clusterRef = v.optional(described(
  v.strictObject({ name: dnsSubdomain }),
  "The ClusterProvider whose cluster gets the objects. Immutable.",
));

export function clusterRefIsImmutable<T>(): v.CheckAction<T, string> {
  return rule<T>(
    "has(self.clusterRef) == has(oldSelf.clusterRef) && (!has(self.clusterRef) || self.clusterRef == oldSelf.clusterRef)",
    () => true,
    "clusterRef is immutable",
  );
}

export const ownerStatusFields = {
  ...statusFields,
  summary: v.optional(
    described(v.object({ desired: count, applied: count, failed: count }), "Exact counts."),
  ),
  failures: v.optional(described(v.array(objectProblem), "The first objects that failed.")),
  foreignFields: v.optional(described(
    v.array(v.object({ object: v.string(), manager: v.string(), fields: v.array(v.string()) })),
    "The first managed objects in which another field manager has set fields that the manifest lacks.",
  )),
  serviceAccount: v.optional(described(v.string(), "The ServiceAccount impersonated, as namespace/name.")),
  deletionPolicy: v.optional(described(deletionPolicy, "The policy that a deletion would follow now.")),
};

const ownerSpec = v.object({ ...ownerFields, clusterRef });
const ownerStatus = v.object(ownerStatusFields);

export type OwnerSpec = v.InferOutput<typeof ownerSpec>;
export type OwnerStatus = v.InferOutput<typeof ownerStatus>;
export type Lookup = v.InferOutput<typeof lookup>;
export type Dependency = v.InferOutput<typeof dependency>;
export type DeletionPolicy = v.InferOutput<typeof deletionPolicy>;
export type EmbeddedObject = v.InferOutput<typeof embeddedObject>;

/** One item of `resources`, as every kind and a Placement have it. */
export interface ResourceItem {
  manifest?: EmbeddedObject;
  template?: EmbeddedObject;
  forEach?: string;
}
