import { groupKindOf, type KubeObject, type ObjectType } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import type { WatchHandler, WatchQuery } from "../../kube/watch.ts";
import type { CrdVersionSummary } from "../../health/mod.ts";
import { JOB_GROUP_KIND } from "../../manifest/job.ts";
import { Inventory } from "./inventory.ts";
import { OWNER_LABEL } from "../ownership.ts";
import { WatchStream } from "./watch-stream.ts";

/** How long a watch outlasts its last user, so that recreating a resource costs no new list. */
export const LINGER_MS = 30_000;

/** Receives an object that changed or was deleted, or, with no object, that any may have. */
export type ChangeListener = (object?: KubeObject) => void;

/**
 * The metadata watches of one kind, shared by every resource that uses it. One follows the objects with an owner
 * label and feeds the inventory. The other, opened on demand, follows the rest and keeps nothing.
 */
export class KindWatch {
  readonly inventory = new Inventory();
  hasListed = false;
  readonly #client: KubeClient;
  readonly #stop = new AbortController();
  readonly #listeners = new Set<ChangeListener>();
  readonly #listListeners = new Set<() => void>();
  readonly #owned: WatchStream;
  #others?: WatchStream;
  readonly #type: ObjectType;

  constructor(client: KubeClient, { apiVersion, kind }: ObjectType) {
    this.#client = client;
    this.#type = { apiVersion, kind };
    const { inventory } = this;
    let missed = false;
    // A Job with a short time to live can be deleted before its result is read, so its events must carry the result.
    const metadataOnly = groupKindOf(this.#type) !== JOB_GROUP_KIND;
    this.#owned = this.#open({ labelSelector: OWNER_LABEL, keepsNames: true, metadataOnly }, {
      listing: () => inventory.beginList(),
      changed: (object, origin) => {
        inventory.observeChange(object, origin);
        if (origin === "event") this.#notify(object);
      },
      deleted: (gone, last) => {
        inventory.observeDeletion(gone, last!);
        this.#notify(last);
      },
      listed: () => {
        inventory.endList();
        if (missed) { for (const listener of this.#listListeners) listener(); }
        this.hasListed = true;
        missed = false;
      },
      failed: () => missed = true,
    });
  }

  /** Resolves when the inventory is current, and throws when it cannot be. */
  waitForSync(): Promise<void> {
    return this.#owned.waitForSync();
  }

  /** Calls `listener` when the inventory is current again after a failure. */
  onRecovery(listener: () => void): () => void {
    this.#listListeners.add(listener);
    return () => this.#listListeners.delete(listener);
  }

  /** Resolves once `listener` will receive every later change. */
  async subscribe(listener: ChangeListener): Promise<() => void> {
    this.#others ??= this.#open({ labelSelector: `!${OWNER_LABEL}`, changesOnly: true }, {
      changed: (object) => this.#notify(object),
      deleted: (_, last) => this.#notify(last),
    });
    await Promise.all([this.#owned.started, this.#others.started]);
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    this.#stop.abort();
  }

  #open(options: Partial<WatchQuery>, handler: WatchHandler): WatchStream {
    const query = { ...this.#type, metadataOnly: true, ...options };
    return new WatchStream(this.#client, query, {
      ...handler,
      listed: () => {
        handler.listed?.();
        this.#notify();
      },
      failed: (error) => {
        handler.failed?.(error);
        if (!(error instanceof KindNotFoundError)) return;
        // The version may have been retired while the kind lives on.
        this.#client.discovery.findInAnyVersion(query).then((found) => {
          if (found) query.apiVersion = found.apiVersion;
        }, () => {});
      },
    }, this.#stop.signal);
  }

  #notify(object?: KubeObject): void {
    for (const listener of this.#listeners) listener(object);
  }
}

/** The watches of one cluster. Each lasts while it is in use, and a little longer. */
export class KindWatches {
  /** The agent's own client for this cluster. */
  readonly client: KubeClient;
  /** What this cluster lately recorded as our fields, by shape of object, for any owner. */
  readonly recentShapes = new Map<string, string>();
  /** By `apiVersion kind`: what health checks need from the CRD of a custom kind. */
  readonly crdVersions = new Map<
    string,
    { expiresAt: number; summary: Promise<CrdVersionSummary | undefined> }
  >();
  readonly #open = new Map<
    string,
    { watch: KindWatch; users: number; linger?: ReturnType<typeof setTimeout> }
  >();
  #closed = false;

  constructor(client: KubeClient) {
    this.client = client;
  }

  use(type: ObjectType): { watch: KindWatch; release(): void } {
    if (this.#closed) throw new Error("the connection to this cluster was closed");
    const key = groupKindOf(type);
    const shared = this.#open.get(key) ?? { watch: new KindWatch(this.client, type), users: 0 };
    this.#open.set(key, shared);
    shared.users++;
    clearTimeout(shared.linger);
    const release = (): void => {
      if (--shared.users > 0 || this.#closed) return;
      shared.linger = setTimeout(() => {
        shared.watch.close();
        this.#open.delete(key);
      }, LINGER_MS);
    };
    return { watch: shared.watch, release };
  }

  close(): void {
    this.#closed = true;
    for (const { watch, linger } of this.#open.values()) {
      clearTimeout(linger);
      watch.close();
    }
  }
}
