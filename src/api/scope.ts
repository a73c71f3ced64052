/** How a hub's delivery, and the facts that templates read, are stored on a cluster. */
import * as v from "valibot";
import { anyMap, labels } from "./fields.ts";

/**
 * The type of a Secret that holds one part of a delivery, under the single key `part.br`. Inflated and joined
 * in the order of a Bundle's `secretRefs`, the parts give one JSON resource item a line.
 */
export const DELIVERY_PART_TYPE = "farspoke.io/delivery-part.v1";
export const DELIVERY_PART_KEY = "part.br";

/** The Secret in the agent's namespace that gives `cluster` to resources that no delivery brought. */
export const DEFAULT_SCOPE_SECRET = "farspoke-cluster";
export const SCOPE_KEY = "scope.json";

export const clusterScope = v.strictObject({
  name: v.string(),
  labels: v.optional(labels, {}),
  values: v.optional(anyMap, {}),
});

/** The content of `scope.json`. */
export const storedScope = v.strictObject({
  version: v.literal(1),
  cluster: clusterScope,
  secrets: v.optional(v.record(v.string(), v.string())),
});

export type ClusterScope = v.InferOutput<typeof clusterScope>;
export type StoredScope = v.InferOutput<typeof storedScope>;
