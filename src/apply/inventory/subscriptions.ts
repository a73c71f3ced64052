import { describeRef, groupKindOf, type ObjectType } from "../../api/object.ts";
import type { OwnerStatus } from "../../api/owner.ts";
import { keyOf, splitKey } from "../../kube/watch.ts";
import { getObjectId } from "../desired.ts";
import type { Inventory } from "./inventory.ts";
import type { KindWatch, KindWatches } from "./kind-watches.ts";
import type { OwnedObject } from "./owned-object.ts";

export interface OwnedChange {
  id: string;
  namespace?: string;
  /** The change affects what we applied. */
  hasDrifted: boolean;
  /** The object has, or had, fields of another manager. */
  hasForeignFields: boolean;
  /** The last known state, if the object is gone or no longer ours. */
  lost?: OwnedObject;
}

export interface SubscriptionListener {
  /** Another writer changed or deleted one of the owner's objects. */
  onOwnedChange(change: OwnedChange): void;
  /** Any object of a kind that was passed to `watchForeignObjects` changed. */
  onForeignChange(id: string): void;
  /** Changes may have been missed. */
  onResync(): void;
}

interface Subscription {
  kind: string;
  watch: KindWatch;
  unsubscribe(): void;
  foreignSubscription?: Promise<() => void>;
}

/** One owner's subscriptions to the shared watches of a cluster: one for each kind that it has objects of. */
export class WatchSubscriptions {
  readonly watches: KindWatches;
  readonly #ownerId: string;
  readonly #listener: SubscriptionListener;
  readonly #subscriptions = new Map<string, Subscription>();

  constructor(watches: KindWatches, ownerId: string, listener: SubscriptionListener) {
    this.watches = watches;
    this.#ownerId = ownerId;
    this.#listener = listener;
  }

  /** Subscribes to the kind. Throws if its inventory cannot be synced. */
  async getInventory(type: ObjectType): Promise<Inventory> {
    const { watch } = this.#subscribe(type);
    await watch.waitForSync();
    return watch.inventory;
  }

  /** Returns the last known state of one of the owner's objects, if `getInventory` was called for its kind. */
  findOwned({ ref, key }: { ref: ObjectType; key: string }): OwnedObject | undefined {
    const owned = this.#subscriptions.get(groupKindOf(ref))?.watch.inventory.get(key);
    return owned?.ownerId === this.#ownerId ? owned : undefined;
  }

  /** Lists the fields that other managers have added to the owner's objects. */
  listForeignFields(): NonNullable<OwnerStatus["foreignFields"]> {
    return this.#subscriptions.values().flatMap(({ kind, watch: { inventory } }) =>
      inventory.keysWithForeignFields.values().flatMap((key) => {
        const { ownerId, notes } = inventory.get(key)!;
        const object = describeRef({ kind, ...splitKey(key) });
        return ownerId === this.#ownerId ? notes!.foreignFields!.map((entry) => ({ object, ...entry })) : [];
      })
    ).toArray();
  }

  /** Resolves once `onForeignChange` will be called for every later change to an object of the kind. */
  async watchForeignObjects(type: ObjectType): Promise<void> {
    const subscription = this.#subscribe(type);
    await (subscription.foreignSubscription ??= subscription.watch.subscribe((object) => {
      if (object) this.#listener.onForeignChange(getObjectId(type, keyOf(object.metadata)));
      else this.#listener.onResync();
    }));
  }

  /** Ends the subscriptions to all kinds but `types`. */
  retainKinds(types: ObjectType[]): void {
    const retained = new Set(types.map(groupKindOf));
    for (const [groupKind, subscription] of this.#subscriptions) {
      if (retained.has(groupKind)) continue;
      this.#subscriptions.delete(groupKind);
      subscription.unsubscribe();
      void subscription.foreignSubscription?.then((unsubscribe) => unsubscribe());
    }
  }

  #subscribe({ apiVersion, kind }: ObjectType): Subscription {
    const type = { apiVersion, kind };
    const existing = this.#subscriptions.get(groupKindOf(type));
    if (existing) return existing;
    const { watch, release } = this.watches.use(type);
    const disposers = [
      watch.onRecovery(() => this.#listener.onResync()),
      watch.inventory.listen(this.#ownerId, (key, before, after) => {
        // The first list reports existing objects, not changes.
        if (!before && !watch.hasListed) return;
        this.#listener.onOwnedChange({
          id: getObjectId(type, key),
          namespace: splitKey(key).namespace,
          hasDrifted: hasDrifted(before, after),
          hasForeignFields: (before?.notes?.foreignFields ?? after?.notes?.foreignFields) !== undefined,
          lost: after ? undefined : before,
        });
      }),
      release,
    ];
    const subscription = { kind, watch, unsubscribe: (): void => disposers.forEach((dispose) => dispose()) };
    this.#subscriptions.set(groupKindOf(type), subscription);
    return subscription;
  }
}

function hasDrifted(before: OwnedObject | undefined, after: OwnedObject | undefined): boolean {
  return !before || !after || after.notes?.masked || before.uid !== after.uid ||
    before.applied !== after.applied || before.fields !== after.fields ||
    before.notes?.mode !== after.notes?.mode || before.notes?.terminating !== after.notes?.terminating;
}
