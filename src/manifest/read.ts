/** Reads YAML and JSON as kubectl does. */
import { isRecord, type KubeObject } from "../api/object.ts";
import { type FieldPath, LimitError, ManifestError, type Place } from "./errors.ts";
import { formatBytes, MAX_INPUT_BYTES } from "./limits.ts";
import { type Document, type Origin, readStream } from "./stream.ts";

export { LimitError, ManifestError, MAX_INPUT_BYTES };
export type { Document, Origin };

export interface SourcedObject extends Origin {
  /** It has an `apiVersion`, a `kind` and a `metadata` map. `prepareObject` checks the name. */
  object: KubeObject;
}

/** UTF-8, or UTF-16 after its byte-order mark. */
export function decodeText(input: Uint8Array | string, source: string): string {
  if (input.length > MAX_INPUT_BYTES) {
    throw new LimitError(`larger than the limit of ${formatBytes(MAX_INPUT_BYTES)}`, { source });
  }
  if (typeof input === "string") return input.replace(/^\uFEFF/, "");
  const mark = input[0]! << 8 | input[1]!;
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(input);
  } catch {
    const line = new TextDecoder(encoding).decode(input).split("\uFFFD", 1)[0]!.split("\n").length;
    throw new ManifestError(`not valid ${encoding.toUpperCase()}: save the file as UTF-8`, { source, line });
  }
}

/** Every document of a YAML or JSON stream, but for the empty ones. `source` names the input in errors. */
export function readDocuments(input: Uint8Array | string, source: string): Document[] {
  return readStream(decodeText(input, source).replace(/\r\n?/g, "\n"), source);
}

export function placeIn(origin: Origin, path: FieldPath): Place {
  return { source: origin.source, line: origin.lineOf(path), path };
}

/** The part of `origin` that lies under `prefix`. */
export function originAt(origin: Origin, prefix: FieldPath): Origin {
  return {
    source: origin.source,
    get line(): number {
      return origin.lineOf(prefix);
    },
    lineOf: (path) => origin.lineOf([...prefix, ...path]),
  };
}

/** Every Kubernetes object of a YAML or JSON stream, with each `List` replaced by its items. */
export function readObjects(input: Uint8Array | string, source: string): SourcedObject[] {
  return readDocuments(input, source).flatMap(({ value, ...origin }) => objectsIn(value, origin));
}

function objectsIn(value: unknown, origin: Origin): SourcedObject[] {
  function fail(problem: string, ...path: string[]): never {
    throw new ManifestError(problem, placeIn(origin, path));
  }

  if (!isRecord(value)) {
    const advice = Array.isArray(value) ? ": separate objects with ---, or put them in a List" : "";
    fail(`must be a Kubernetes object, with apiVersion and kind${advice}`);
  }
  const { apiVersion, kind, items } = value;
  if (typeof kind !== "string" || !kind) fail(kind ? "must be a string" : "is required", "kind");
  if (kind === "List" || (kind.endsWith("List") && "items" in value)) {
    if (items !== null && !Array.isArray(items)) fail("must be a list", "items");
    // The API server leaves the type off the items of a SecretList and its like.
    const type = kind === "List" ? undefined : { apiVersion, kind: kind.slice(0, -4) };
    return (items ?? []).flatMap((item: unknown, index: number) =>
      objectsIn(type && isRecord(item) ? { ...type, ...item } : item, originAt(origin, ["items", index]))
    );
  }
  if (typeof apiVersion !== "string" || !apiVersion) {
    fail(apiVersion ? "must be a string" : "is required", "apiVersion");
  }
  if (!isRecord(value.metadata ??= {})) fail("must be a map", "metadata");
  return [Object.assign(origin, { object: value as KubeObject })];
}
