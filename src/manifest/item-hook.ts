/** Reads the hook annotations of a resource item before its template is expanded. */
import { ANNOTATION } from "../api/names.ts";
import { isRecord, type Labels } from "../api/object.ts";
import type { ResourceItem } from "../api/owner.ts";
import { parseHook } from "./helm-annotations.ts";

/** Returns the string annotations of `item`, without those of a template that contain an expression. */
export function getConstantAnnotations({ manifest, template }: ResourceItem): Labels {
  const { annotations } = (manifest ?? template)!.metadata;
  return Object.fromEntries(
    Object.entries(isRecord(annotations) ? annotations : {}).filter((entry): entry is [string, string] =>
      typeof entry[1] === "string" && !(template && entry[1].includes("${{"))
    ),
  );
}

/**
 * Classifies `item` as a hook that runs, or as a test or delete hook, which is ignored. A template whose
 * `helm.sh/hook` contains an expression counts as runnable.
 * @returns undefined if `item` is not a hook.
 * @throws ManifestError if a constant hook annotation is invalid.
 */
export function classifyHook(item: ResourceItem): "runnable" | "ignored" | undefined {
  const { apiVersion, kind, metadata } = (item.manifest ?? item.template)!;
  if (!isRecord(metadata.annotations) || !metadata.annotations[ANNOTATION.helmHook]) return undefined;
  const annotations = getConstantAnnotations(item);
  if (annotations[ANNOTATION.helmHook] === undefined) return "runnable";
  const hook = parseHook({ apiVersion, kind, metadata: { name: String(metadata.name), annotations } });
  return hook && (hook.events.length > 0 ? "runnable" : "ignored");
}
