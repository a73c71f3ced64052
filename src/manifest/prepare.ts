/** Turns an object as users write it, or as a server returned it, into one that can be applied. */
import { Buffer } from "node:buffer";
import { ANNOTATION } from "../api/names.ts";
import { isRecord, type KubeObject, type Labels, type ObjectType } from "../api/object.ts";
import { ManifestError } from "./errors.ts";

export interface PrepareOptions {
  /** Added to the object's own labels and annotations, and wins over them. */
  commonMetadata?: { labels?: Labels; annotations?: Labels };
}

/** Set by a server, or true only on the cluster that the object came from. */
const DROPPED_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
  "ownerReferences",
];

/** A new object that shares its unchanged parts with the given one. Throws `ManifestError`. */
export function prepareObject(
  object: ObjectType & { metadata?: unknown; [field: string]: unknown },
  { commonMetadata }: PrepareOptions = {},
): KubeObject {
  const { status: _, ...body } = object;
  const { name, namespace, labels, annotations, ...rest } = isRecord(object.metadata) ? object.metadata : {};
  const source = typeof name === "string" && name ? `${object.kind}/${name}` : object.kind;

  function fail(problem: string, ...path: string[]): never {
    throw new ManifestError(problem, { source, path });
  }

  function strings(map: unknown, ...path: string[]): Labels {
    if (map === undefined || map === null) return {};
    if (!isRecord(map)) fail("must be a map", ...path);
    // The API server reads a null here as "".
    return Object.fromEntries(
      Object.entries(map).map(([key, value]) =>
        typeof value === "string" || value === null
          ? [key, value ?? ""]
          : fail("must be a string: quote it", ...path, key)
      ),
    );
  }

  if (typeof name !== "string" || !name) {
    fail(typeof (name ?? "") === "string" ? "is required" : "must be a string: quote it", "metadata", "name");
  }
  if (typeof (namespace ?? "") !== "string") fail("must be a string: quote it", "metadata", "namespace");
  for (const [field, value] of [["name", name], ["namespace", namespace]] as const) {
    if (/^\.\.?$|[/%]/.test(String(value))) {
      fail('must not be "." or "..", or hold / or %', "metadata", field);
    }
  }
  for (const field of DROPPED_METADATA) delete rest[field];

  const allLabels = { ...strings(labels, "metadata", "labels"), ...commonMetadata?.labels };
  const allAnnotations = {
    ...strings(annotations, "metadata", "annotations"),
    ...commonMetadata?.annotations,
  };
  delete allAnnotations[ANNOTATION.lastApplied];

  if (object.apiVersion === "v1" && object.kind === "Secret") {
    // The API server would quote a value of the wrong type in its error.
    const data = strings(body.data, "data");
    const folded = Object.entries(strings(body.stringData, "stringData"))
      .map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
    if (body.data || folded.length > 0) body.data = { ...data, ...Object.fromEntries(folded) };
    delete body.stringData;
  }

  return {
    ...body,
    metadata: {
      name,
      ...(namespace ? { namespace: String(namespace) } : {}),
      ...rest,
      ...(Object.keys(allLabels).length > 0 && { labels: allLabels }),
      ...(Object.keys(allAnnotations).length > 0 && { annotations: allAnnotations }),
    },
  };
}
