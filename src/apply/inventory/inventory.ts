import type { KubeObject } from "../../api/object.ts";
import { isNewer, keyOf, type Vanished } from "../../kube/watch.ts";
import { type OwnedObject, toOwnedObject } from "./owned-object.ts";

/** Takes the server's response to a write, or nothing once the object is gone. */
export type RecordResponse = (response?: KubeObject) => OwnedObject | undefined;

export type InventoryListener = (
  key: string,
  before: OwnedObject | undefined,
  after: OwnedObject | undefined,
) => void;

/**
 * The owned objects of one kind, by `namespace/name`, as a watch and the responses to our own writes show them.
 * An owner's listener is called only for changes that others made.
 */
export class Inventory {
  /** The keys of the objects that have `notes.foreignFields`, for all owners. */
  readonly keysWithForeignFields = new Set<string>();
  readonly #objects = new Map<string, OwnedObject>();
  readonly #keysByOwner = new Map<string, Set<string>>();
  readonly #listeners = new Map<string, Set<InventoryListener>>();
  /** Events for objects being written wait for the response, which they may precede. */
  readonly #deferredEvents = new Map<string, { writers: number; events: (() => void)[] }>();
  /** Objects written since the current list began, of which that list may know less than we do. */
  #writtenWhileListing?: Set<string>;

  get(key: string): OwnedObject | undefined {
    return this.#objects.get(key);
  }

  getKeys(ownerId: string): ReadonlySet<string> {
    return this.#keysByOwner.get(ownerId) ?? new Set();
  }

  listen(ownerId: string, listener: InventoryListener): () => void {
    const listeners = this.#listeners.get(ownerId) ?? new Set();
    this.#listeners.set(ownerId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(ownerId);
    };
  }

  /** Runs a write of one object. */
  async write<T>(
    key: string,
    write: (record: RecordResponse) => Promise<T>,
  ): Promise<T> {
    const deferred = this.#deferredEvents.get(key) ?? { writers: 0, events: [] };
    this.#deferredEvents.set(key, deferred);
    deferred.writers++;
    try {
      return await write((response) => {
        const owned = response && toOwnedObject(response);
        this.#writtenWhileListing?.add(key);
        const before = this.#objects.get(key);
        this.#set(key, owned);
        // The writer has taken the object from another owner.
        if (before && owned && before.ownerId !== owned.ownerId) this.#notify(before.ownerId, key, before);
        return owned;
      });
    } finally {
      if (--deferred.writers === 0) {
        this.#deferredEvents.delete(key);
        for (const replay of deferred.events) replay();
      }
    }
  }

  beginList(): void {
    this.#writtenWhileListing = new Set();
  }

  /** Takes one object of a list or an event. Only a list may go back in time, as after a restore of etcd. */
  observeChange(object: KubeObject, origin: "list" | "event"): void {
    const key = keyOf(object.metadata);
    const mayRewind = origin === "list" && !this.#writtenWhileListing?.has(key) &&
      !this.#deferredEvents.has(key);
    this.#writtenWhileListing?.add(key);
    this.#whenNotWriting(key, () => {
      const before = this.#objects.get(key);
      const { resourceVersion, uid } = object.metadata;
      const same = resourceVersion === before?.version && uid === before?.uid;
      if (same || (before && !mayRewind && !isNewer(resourceVersion, before.version))) return;
      const after = toOwnedObject(object);
      if (after && after.uid === before?.uid && after.applied === before.applied && !after.notes?.masked) {
        after.writtenFields = before.writtenFields;
      }
      this.#update(key, after);
    });
  }

  observeDeletion(gone: Vanished, last: KubeObject): void {
    const key = keyOf(gone);
    this.#whenNotWriting(key, () => {
      if (!isNewer(this.#objects.get(key)?.version, last.metadata.resourceVersion)) {
        this.#update(key, undefined);
      }
    });
  }

  /** Drops what the list that just ended did not have. */
  endList(): void {
    for (const key of this.#objects.keys()) {
      if (!this.#writtenWhileListing?.has(key)) this.#update(key, undefined);
    }
    this.#writtenWhileListing = undefined;
  }

  #whenNotWriting(key: string, handleEvent: () => void): void {
    const deferred = this.#deferredEvents.get(key);
    if (deferred) deferred.events.push(handleEvent);
    else handleEvent();
  }

  #update(key: string, after: OwnedObject | undefined): void {
    const before = this.#objects.get(key);
    this.#set(key, after);
    for (const ownerId of new Set([before?.ownerId, after?.ownerId])) {
      const filterByOwner = (owned?: OwnedObject): OwnedObject | undefined =>
        owned?.ownerId === ownerId ? owned : undefined;
      if (ownerId) this.#notify(ownerId, key, filterByOwner(before), filterByOwner(after));
    }
  }

  #notify(ownerId: string, key: string, before?: OwnedObject, after?: OwnedObject): void {
    for (const listener of this.#listeners.get(ownerId) ?? []) listener(key, before, after);
  }

  #set(key: string, owned: OwnedObject | undefined): void {
    const before = this.#objects.get(key);
    if (before && before.ownerId !== owned?.ownerId) {
      const keys = this.#keysByOwner.get(before.ownerId);
      if (keys?.delete(key) && keys.size === 0) this.#keysByOwner.delete(before.ownerId);
    }
    if (owned?.notes?.foreignFields) this.keysWithForeignFields.add(key);
    else this.keysWithForeignFields.delete(key);
    if (!owned) return void this.#objects.delete(key);
    this.#objects.set(key, owned);
    this.#keysByOwner.set(
      owned.ownerId,
      (this.#keysByOwner.get(owned.ownerId) ?? new Set<string>()).add(key),
    );
  }
}
