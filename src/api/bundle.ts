import * as v from "valibot";
import { described, dnsLabel, dnsSubdomain, exactlyOneOf, text, typeFields } from "./fields.ts";
import {
  celExpression,
  clusterRef,
  clusterRefIsImmutable,
  forEachNeedsTemplate,
  MAX_RESOURCES,
  ownerFields,
  ownerStatusFields,
  resourceFields,
} from "./owner.ts";
import { handover } from "./handover.ts";
import { objectProblem } from "./status.ts";

const healthCheck = v.strictObject({
  ...typeFields,
  namespace: v.optional(described(dnsLabel, "Defaults to targetNamespace.")),
  name: text,
  ready: v.optional(described(celExpression, "CEL over self: true when the object is healthy.")),
  failed: v.optional(described(celExpression, "CEL over self: true when it has failed for good.")),
});

/** The fields that a Placement passes on to its Bundles. */
export const bundleFields = {
  ...ownerFields,
  targetNamespace: v.optional(described(dnsLabel, "The namespace of objects that name none.")),
  healthChecks: v.optional(described(
    v.pipe(v.array(healthCheck), v.maxLength(256)),
    "Adds or overrides health checks, also for objects that this does not own.",
  )),
};

export const bundleSpec = v.pipe(
  v.strictObject({
    resources: v.optional(described(
      v.pipe(
        v.array(
          v.pipe(
            v.strictObject(resourceFields),
            exactlyOneOf("manifest", "template"),
            forEachNeedsTemplate(),
          ),
        ),
        v.maxLength(MAX_RESOURCES),
      ),
      "Objects and templates.",
    )),
    secretRefs: v.optional(described(
      v.pipe(v.array(v.strictObject({ name: dnsSubdomain })), v.maxLength(1024)),
      "Secrets of this namespace whose keys hold YAML or JSON streams; watched.",
    )),
    ...bundleFields,
    handover: v.optional(described(handover, "Objects that move between Bundles. A hub sets it.")),
    rollbackId: v.optional(
      described(text, "A new value marks the content that it comes with as a rollback. A hub sets it."),
    ),
    class: v.optional(described(dnsLabel, "Only an agent started with this --class handles the Bundle.")),
    clusterRef,
  }),
  clusterRefIsImmutable(),
);

export const bundleStatus = v.object({
  ...ownerStatusFields,
  unhealthy: v.optional(
    described(v.array(objectProblem), "The first objects that are not healthy, and why."),
  ),
});

export type BundleSpec = v.InferOutput<typeof bundleSpec>;
export type BundleStatus = v.InferOutput<typeof bundleStatus>;
export type HealthCheck = v.InferOutput<typeof healthCheck>;
