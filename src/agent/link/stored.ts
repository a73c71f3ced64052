/** Versioned JSON, as the link stores it in files, Secrets and annotations. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import {
  describeRef,
  isRecord,
  type KubeObject,
  type Labels,
  type ObjectRef,
  refOf,
} from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { LinkError } from "../../link/error.ts";
import { isMarked, mark } from "./marks.ts";

export const NEWER_STATE = "StateFromNewerVersion";

export function newerState(what: string, version: number): LinkError {
  return new LinkError(
    NEWER_STATE,
    `${what} has format ${version}, from a newer Farspoke: upgrade this agent`,
  );
}

export function hasReason(error: unknown, reason: string): boolean {
  return error instanceof LinkError && error.reason === reason;
}

/** Nothing for text that is damaged. Throws for a newer version, which must be left alone. */
export function parseStored<S extends v.GenericSchema>(
  schema: S,
  text: string | undefined,
  what: string,
): v.InferOutput<S> | undefined {
  const json = v.safeParse(v.pipe(v.string(), v.parseJson()), text).output;
  if (isRecord(json) && typeof json.version === "number" && json.version > 1) {
    throw newerState(what, json.version);
  }
  const result = v.safeParse(schema, json);
  return result.success ? result.output : undefined;
}

export function readSecretKey<S extends v.GenericSchema>(
  schema: S,
  secret: KubeObject | undefined,
  key: string,
): v.InferOutput<S> | undefined {
  if (!secret || !isMarked(secret) || !isRecord(secret.data)) return undefined;
  const text = Buffer.from(String(secret.data[key] ?? ""), "base64").toString();
  return parseStored(schema, text, describeRef(refOf(secret)));
}

export interface SecretContent {
  /** Bytes, or anything else as JSON. */
  data: Record<string, unknown>;
  labels?: Labels;
  annotations?: Labels;
}

export function markedSecret(ref: ObjectRef, { data, labels, annotations }: SecretContent): KubeObject {
  const { apiVersion, kind, namespace, name } = ref;
  const encode = (value: unknown): string =>
    (value instanceof Uint8Array ? Buffer.from(value) : Buffer.from(JSON.stringify(value))).toString(
      "base64",
    );
  return {
    apiVersion,
    kind,
    metadata: { namespace, name, labels, annotations: { ...annotations, ...mark(ref) } },
    data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, encode(value)])),
  };
}

export function notOurs(ref: ObjectRef): LinkError {
  return new LinkError(
    "AlreadyExists",
    `${describeRef(ref)} exists and did not come from a hub, so it is left alone: rename or delete it`,
  );
}

/** Creates or updates a Secret of the link's own. A namesake that is not marked is left alone. */
export async function putSecret(client: KubeClient, ref: ObjectRef, content: SecretContent): Promise<void> {
  const secret = markedSecret(ref, content);
  const existing = await client.get(ref, { metadataOnly: true });
  if (!existing) return void await client.create(secret);
  if (!isMarked(existing)) throw notOurs(ref);
  await client.replace({ ...secret, metadata: existing.metadata });
}
