/** What the hub delivers, to which clusters, and in which stages. */
import * as v from "valibot";
import { bundleFields } from "./bundle.ts";
import { duration } from "./duration.ts";
import { annotations, described, dnsLabel, exactlyOneOf, labels } from "./fields.ts";
import { API_VERSION } from "./names.ts";
import { embeddedObject, forEachNeedsTemplate, MAX_RESOURCES, resourceFields } from "./owner.ts";
import { labelSelector, labelSelectors } from "./selector.ts";

export const DEFAULT_PROGRESS_DEADLINE = "15m";

export const secretName = v.pipe(
  v.string(),
  v.maxLength(253),
  v.regex(/^[A-Za-z0-9][-A-Za-z0-9_.]*$/, "must be letters, digits and - _ ."),
  v.notValues(["constructor", "prototype"], "is a reserved name"),
);

function amount(least: 0 | 1): v.GenericSchema<number | string> {
  const hint = `must be a whole number from ${least}, or a percentage from ${least}% to 100%`;
  const percentage = least === 0 ? /^(100|[1-9]?[0-9])%$/ : /^(100|[1-9][0-9]?)%$/;
  return v.union([
    v.pipe(v.number(), v.integer(hint), v.minValue(least, hint)),
    v.pipe(v.string(), v.regex(percentage, hint)),
  ], hint);
}

const rolloutStage = v.strictObject({
  name: v.optional(described(dnsLabel, "Shown in status.")),
  clusterSelector: v.optional(
    described(labelSelector, "The clusters of this stage. Without it, all that no earlier stage took."),
  ),
  soak: v.optional(described(duration, "How long clusters must stay Ready before the next stage.")),
  minSucceeded: v.optional(
    described(amount(1), "How many must succeed. Defaults to all that are online and have not failed."),
  ),
  maxConcurrent: v.optional(described(amount(1), "How many may be updating at once. Defaults to all.")),
  manual: v.optional(described(v.boolean(), "The stage starts only after `farspoke rollout promote`.")),
});

const rolloutPolicy = v.strictObject({
  stages: v.optional(described(
    v.pipe(
      v.array(rolloutStage),
      v.maxLength(32),
      v.check(
        (stages) => stages.slice(0, -1).every((stage) => stage.clusterSelector !== undefined),
        "only the last stage may omit clusterSelector, since it takes every remaining cluster",
      ),
    ),
    "In order. A cluster belongs to the first stage that selects it; the rest go last.",
  )),
  progressDeadline: v.optional(
    described(duration, "A cluster that took the delivery and is not Ready by then has failed."),
    DEFAULT_PROGRESS_DEADLINE,
  ),
  maxFailed: v.optional(described(amount(0), "More failed clusters than this stop the rollout."), 0),
  onFailure: v.optional(
    described(v.picklist(["Pause", "Rollback"]), "What a stopped rollout does."),
    "Pause",
  ),
  ignoreWindows: v.optional(described(v.boolean(), "Deliver outside clusters' windows too."), false),
});

const itemFields = {
  ...resourceFields,
  manifest: v.optional(described(embeddedObject, "An object, applied verbatim. It may be a Secret.")),
};

const placementItem = v.pipe(
  v.strictObject(itemFields),
  exactlyOneOf("manifest", "template"),
  forEachNeedsTemplate(),
);

const authoredItem = v.pipe(
  v.strictObject({
    ...itemFields,
    file: v.optional(described(
      v.pipe(v.string(), v.minLength(1)),
      "A glob, relative to this file, of manifests that the CLI inlines.",
    )),
  }),
  exactlyOneOf("manifest", "template", "file"),
  forEachNeedsTemplate(),
);

const placementFields = {
  clusterSelectors: v.optional(described(labelSelectors, "Clusters that match any of these get it.")),
  allClusters: v.optional(described(v.boolean(), "Every cluster gets it.")),
  secrets: v.optional(described(
    v.pipe(v.array(secretName), v.maxLength(64)),
    'Set with `farspoke secret set`; templates read them as secrets["name"].',
  )),
  rollout: v.optional(described(rolloutPolicy, "Without it, every cluster gets a change at once.")),
  ...bundleFields,
};

function choosesClusters<T extends { allClusters?: boolean; clusterSelectors?: unknown }>(): v.CheckAction<
  T,
  string
> {
  return v.check(
    ({ clusterSelectors, allClusters }) => (clusterSelectors !== undefined) !== (allClusters === true),
    "set either clusterSelectors or allClusters: true",
  );
}

const head = {
  apiVersion: v.literal(API_VERSION),
  kind: v.literal("Placement"),
  metadata: v.strictObject({
    name: dnsLabel,
    labels: v.optional(labels),
    annotations: v.optional(annotations),
  }),
};

const placementSpec = v.pipe(
  v.strictObject({
    ...placementFields,
    resources: described(v.pipe(v.array(placementItem), v.maxLength(MAX_RESOURCES)), "What clusters get."),
  }),
  choosesClusters(),
);

/** A Placement as the hub takes it. */
export const placement = v.strictObject({ ...head, spec: placementSpec });

/** A Placement as users write it, before the CLI inlines its `file` items. */
export const authoredPlacement = v.strictObject({
  ...head,
  spec: v.pipe(
    v.strictObject({
      ...placementFields,
      resources: described(v.pipe(v.array(authoredItem), v.maxLength(MAX_RESOURCES)), "What clusters get."),
    }),
    choosesClusters(),
  ),
});

export type Placement = v.InferOutput<typeof placement>;
export type AuthoredPlacement = v.InferOutput<typeof authoredPlacement>;
export type RolloutPolicy = v.InferOutput<typeof rolloutPolicy>;
export type RolloutStage = v.InferOutput<typeof rolloutStage>;
