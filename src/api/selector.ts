import * as v from "valibot";
import { described, labelKey, labels, labelValue, rule } from "./fields.ts";

const requirement = v.pipe(
  v.strictObject({
    key: labelKey,
    operator: v.picklist(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: v.optional(v.pipe(v.array(labelValue), v.maxLength(1000))),
  }),
  rule(
    "self.operator.endsWith('In') == (has(self.values) && size(self.values) > 0)",
    ({ operator, values }) => operator.endsWith("In") === Boolean(values?.length),
    "In and NotIn need values; Exists and DoesNotExist take none",
  ),
);

const matchLabels = v.pipe(
  labels,
  v.maxEntries(32),
  rule("self.all(key, type(self[key]) == string)", () => true, "a label needs a value"),
);

/** A label selector. An empty one is invalid: the API server turns a typo into `{}`. */
export const labelSelector = v.pipe(
  v.strictObject({
    matchLabels: v.optional(described(matchLabels, "Labels that must all be present with these values.")),
    matchExpressions: v.optional(
      described(v.pipe(v.array(requirement), v.maxLength(32)), "Requirements that must all hold."),
    ),
  }),
  rule(
    "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
    ({ matchLabels, matchExpressions }) =>
      Object.keys(matchLabels ?? {}).length + (matchExpressions?.length ?? 0) > 0,
    "a selector must not be empty: check the spelling and values of matchLabels and matchExpressions",
  ),
);

/** Selectors of which any one may match. */
export const labelSelectors = v.pipe(v.array(labelSelector), v.minLength(1), v.maxLength(64));

export type LabelSelector = v.InferOutput<typeof labelSelector>;
