/** What the cluster holds of one Placement, and what follows from that. It reads and writes nothing. */
import type { DeliveryId, Health, PlacementState } from "../../api/wire.ts";
import { type DeliveredBundle, type Note, type Order, rankOf } from "./delivery-format.ts";
import type { Holdings, StoredSecret } from "./placement-store.ts";

const DELETED: Health = {
  state: "Reconciling",
  reason: "BundleDeleted",
  message: "Waiting for it to be sent again",
};

export class PlacementView {
  readonly #hub: string;
  #holdings: Holdings = { foreign: false, secrets: [] };
  /** This hub's delivery, after someone else deleted its Bundle. */
  #lost: DeliveredBundle | undefined;
  #applied: DeliveryId | undefined;

  /** `hub` is the key id of the hub that the agent belongs to now. Only its serials count. */
  constructor(hub: string) {
    this.#hub = hub;
  }

  get holdings(): Readonly<Holdings> {
    return this.#holdings;
  }

  update(change: Partial<Holdings>): void {
    const before = this.#holdings.bundle;
    const { bundle } = this.#holdings = { ...this.#holdings, ...change };
    if (bundle) this.#lost = undefined;
    else if (before?.stamp.hub === this.#hub) this.#lost = before;
    if (!bundle && this.removalIsUnfinished) this.#lost = undefined;
    if (bundle?.applied) this.#applied = bundle.stamp.delivered;
    if (!bundle && !this.#lost) this.#applied = undefined;
  }

  get note(): Note | undefined {
    const { note, tombstone } = this.#holdings;
    if (note?.hub === this.#hub) return note;
    const counts = tombstone?.hub === this.#hub;
    return counts ? { version: 1, hub: this.#hub, removed: tombstone.removed } : undefined;
  }

  /** The Bundle that this hub delivered last, even if another client has deleted it. */
  get lastBundle(): DeliveredBundle | undefined {
    const bundle = this.#holdings.bundle ?? this.#lost;
    return bundle?.stamp.hub === this.#hub ? bundle : undefined;
  }

  /** The serial of this hub's Bundle; -1 for none. */
  get delivered(): number {
    return this.lastBundle?.stamp.delivered.serial ?? -1;
  }

  /** The order that waits for a window. */
  get held(): Order | undefined {
    const order = this.note?.held?.order;
    return order && rankOf(order) > this.#done ? order : undefined;
  }

  /** A tombstone is noted, and its Bundle is still there. */
  get removalIsUnfinished(): boolean {
    return this.delivered >= 0 && this.delivered <= (this.note?.removed ?? -1);
  }

  /** The note holds no unfinished work, and at most a removal to remember. */
  get noteIsObsolete(): boolean {
    return this.#holdings.note !== undefined && !this.held && !this.removalIsUnfinished;
  }

  /** Whether an order is later than all that was done, or would mend or finish the last. */
  needs(order: Order): boolean {
    const again = order.type === "deliver" ? this.#damaged : this.removalIsUnfinished;
    return rankOf(order) > this.#done || (rankOf(order) === this.#done && again);
  }

  /** Secrets that neither the Bundle nor a later delivery needs, once no pass can be reading them. */
  leftovers(): StoredSecret[] {
    const { bundle, secrets } = this.#holdings;
    if (this.#lost || this.held || bundle?.current === false) return [];
    const used = new Set(bundle && [bundle.scope, ...bundle.parts]);
    return secrets.filter(({ name, hub, serial }) =>
      !used.has(name) && (hub !== this.#hub || serial <= this.#done)
    );
  }

  state(): Omit<PlacementState, "placement" | "waiting" | "rejected"> {
    const bundle = this.#holdings.bundle ?? this.#lost;
    return {
      delivered: bundle?.stamp.delivered,
      applied: bundle && (this.#applied ?? bundle.stamp.applied),
      health: this.#lost ? DELETED : bundle?.health,
      otherHub: bundle?.stamp.hub === this.#hub ? undefined : bundle?.stamp.hub,
      damaged: this.#damaged || undefined,
      removed: this.removalIsUnfinished ? undefined : this.note?.removed,
    };
  }

  /** The rank of the last order carried out. */
  get #done(): number {
    return Math.max(this.delivered, (this.note?.removed ?? -2) + 0.5);
  }

  get #damaged(): boolean {
    const { bundle, secrets } = this.#holdings;
    if (!bundle) return this.#lost !== undefined;
    const present = new Set(secrets.map(({ name }) => name));
    return ![bundle.scope, ...bundle.parts].every((name) => present.has(name));
  }
}
