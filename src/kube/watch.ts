import { messageOf } from "../api/logger.ts";
import type { KubeObject } from "../api/object.ts";
import { type KubeClient, parseAnswer, type Query, received } from "./client.ts";
import { ApiError, hasCode } from "./errors.ts";
import { backoffMs, pause } from "./wait.ts";

/** Enough to name an object that is gone. */
export interface Vanished {
  namespace?: string;
  name: string;
}

export interface WatchHandler<T extends KubeObject = KubeObject> {
  /** A list begins: `changed` follows for each object, and then `listed` or `failed`. */
  listing?(): void;
  changed(object: T, origin: "list" | "event"): void;
  /** `last` is missing when a list, not an event, showed it gone. */
  deleted(object: Vanished, last?: T): void;
  /** A whole list has been passed on, and so has the deletion of whatever it lacked. */
  listed?(): void;
  failed?(error: unknown): void;
}

export interface WatchQuery extends Query {
  /** Skip the objects that exist: only changes from `listed` on are passed, and no names are kept. */
  changesOnly?: boolean;
  /** The handler finds for itself what a list lacked, so no names are kept. */
  keepsNames?: boolean;
}

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number } };

export function keyOf({ namespace, name }: Vanished): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function splitKey(key: string): Vanished {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Whether `version` is later than `other`, of the same kind on the same cluster. */
export function isNewer(version: string | undefined, other: string | undefined): boolean {
  return !(Number(version) <= Number(other));
}

/**
 * Lists, then follows, until `signal` aborts. A watch that the server ends is resumed. Any failure leads to a
 * new list, since the cluster may meanwhile have been restored to an earlier resource version.
 */
export async function watch<T extends KubeObject = KubeObject>(
  kube: KubeClient,
  query: WatchQuery,
  handler: WatchHandler<T>,
  signal: AbortSignal,
): Promise<void> {
  const client = kube.with({ signal });
  const known = query.changesOnly || query.keepsNames ? undefined : new Set<string>();
  let failures = 0;
  while (!signal.aborted) {
    try {
      let version = await list(client, query, handler, known);
      while (true) {
        const started = performance.now();
        version = await follow(client, query, version, handler, known);
        if (performance.now() - started > 1000) failures = 0;
        else await pause(1000, signal);
      }
    } catch (error) {
      if (signal.aborted) return;
      failures++;
      if (!hasCode(error, 410)) {
        client.log[failures === 2 ? "warn" : "debug"]("watch failed", {
          kind: query.kind,
          error: messageOf(error),
        });
        handler.failed?.(error);
      }
      await pause(backoffMs(failures, 200, 8000), signal);
    }
  }
}

async function list<T extends KubeObject>(
  client: KubeClient,
  query: WatchQuery,
  handler: WatchHandler<T>,
  known: Set<string> | undefined,
): Promise<string> {
  handler.listing?.();
  let version = "";
  if (query.changesOnly) {
    const { apiVersion, kind, namespace } = query;
    const first = await client.pages({ apiVersion, kind, namespace, metadataOnly: true }, 1).next();
    version = first.value.resourceVersion;
  } else {
    const missing = new Set(known);
    for await (const page of client.pages<T>(query)) {
      version = page.resourceVersion;
      for (const object of page.items) {
        const key = keyOf(object.metadata);
        if (!missing.delete(key)) known?.add(key);
        handler.changed(object, "list");
      }
    }
    for (const key of missing) {
      known?.delete(key);
      handler.deleted(splitKey(key));
    }
  }
  handler.listed?.();
  return version;
}

async function follow<T extends KubeObject>(
  client: KubeClient,
  query: Query,
  version: string,
  handler: WatchHandler<T>,
  known: Set<string> | undefined,
): Promise<string> {
  let partial = "";
  await client.stream(query, version, (text) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop()!;
    for (const line of lines) {
      const event = parseAnswer({ code: 200, text: line }) as WatchEvent<T>;
      if (event.type === "ERROR") throw new ApiError(event.object.code, event.object);
      const { metadata } = received(event.object, query);
      version = metadata.resourceVersion!;
      if (event.type === "DELETED") {
        known?.delete(keyOf(metadata));
        handler.deleted(metadata, event.object);
      } else if (event.type !== "BOOKMARK") {
        known?.add(keyOf(metadata));
        handler.changed(event.object, "event");
      }
    }
  });
  return version;
}
