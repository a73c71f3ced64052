/** What a Bundle must know about other Bundles, and about revisions that its cluster skipped, before it deletes. */
import * as v from "valibot";
import { matchesGlob } from "../util/glob.ts";
import { described, dnsSubdomain } from "./fields.ts";
import type { ObjectRef } from "./object.ts";

/** The maximum length of each list of object patterns. */
export const MAX_OBJECT_PATTERN_COUNT = 10_000;
const MAX_BUNDLE_COUNT = 2000;

/** `Kind/namespace/name`, where `*` matches any text. The namespace is ignored for a cluster-scoped kind. */
const objectPattern = v.pipe(
  v.string(),
  v.maxLength(600),
  v.regex(/^[^/]+\/[^/]*\/[^/]+$/, "must be Kind/namespace/name"),
);
const objectPatterns = v.pipe(v.array(objectPattern), v.maxLength(MAX_OBJECT_PATTERN_COUNT));

/** The schema of a Bundle's `spec.handover`. */
export const handover = v.strictObject({
  orphan: v.optional(
    described(objectPatterns, "Objects to treat as if annotated farspoke.io/deletion-policy: Orphan."),
  ),
  release: v.optional(
    described(objectPatterns, "Objects that another Bundle will take: released instead of deleted."),
  ),
  take: v.optional(described(
    v.pipe(
      v.array(v.strictObject({ bundle: dnsSubdomain, objects: objectPatterns })),
      v.maxLength(MAX_BUNDLE_COUNT),
    ),
    "Objects to take at once from another Bundle of the agent's namespace.",
  )),
  deleteAfter: v.optional(described(
    v.pipe(v.array(dnsSubdomain), v.maxLength(MAX_BUNDLE_COUNT)),
    "Once this Bundle is deleted, its objects stay until these Bundles and their objects are gone.",
  )),
});

export type Handover = v.InferOutput<typeof handover>;

/** Returns a predicate that is true for an object that matches any of `patterns`. */
export function compileObjectPatterns(
  patterns: readonly string[] = [],
): (ref: Omit<ObjectRef, "apiVersion">) => boolean {
  const segments = patterns.map((pattern) => pattern.split("/") as [string, string, string]);
  const byName = Map.groupBy(segments, ([, , name]) => name.includes("*") ? "*" : name);
  return (ref) =>
    [ref.name, "*"].some((key) =>
      byName.get(key)?.some(([kind, namespace, name]) =>
        matchesGlob(kind, ref.kind) && matchesGlob(name, ref.name) &&
        (ref.namespace === undefined || matchesGlob(namespace, ref.namespace))
      )
    );
}
