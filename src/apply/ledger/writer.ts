import type { Ledger } from "../../api/ledger.ts";
import type { KubeClient } from "../../kube/client.ts";
import { coalesceCalls } from "../../util/coalesce.ts";
import { createDigestSalter } from "../ownership.ts";
import type { LedgerStore } from "./store.ts";

/** One owner's ledger during one reconcile. Concurrent saves share a write. */
export class LedgerWriter {
  /** All ledgers of this agent. */
  readonly store: LedgerStore;
  /** The agent's own client, for the cluster that holds the ledgers and the owners. */
  readonly client: KubeClient;
  /** Converts a content digest into the `applied` value of an object's stamp. */
  readonly saltDigest: (contentDigest: string) => string;
  /** New entries for `fieldsByShape`, which are stored at the end of the reconcile. */
  readonly learnedFields = new Map<string, string>();
  #value: Ledger;
  #base: Ledger;
  #isStored = false;
  readonly #flush = coalesceCalls(() => this.#write());

  /** `initial` need not be stored yet. */
  constructor(store: LedgerStore, client: KubeClient, initial: Ledger) {
    this.store = store;
    this.client = client;
    this.#value = this.#base = initial;
    this.saltDigest = createDigestSalter(initial.salt);
  }

  /** The ledger with all changes so far, stored or not. */
  get value(): Ledger {
    return this.#value;
  }

  /** The ledger as it was read or last saved. */
  get stored(): Ledger {
    return this.#base;
  }

  /** Returns the digest of the fields that an intact object of this shape has, if it is known. */
  getFields(shapeKey: string): string | undefined {
    return this.learnedFields.get(shapeKey) ?? this.#value.fieldsByShape[shapeKey];
  }

  /** Returns a copy for a dry run, whose changes are never stored. */
  fork(): LedgerWriter {
    return new LedgerWriter(this.store, this.client.with({ dryRun: true }), this.#value);
  }

  /** Changes `value`. The next `save` stores the change. */
  stage(changes: Partial<Ledger>): void {
    this.#value = { ...this.#value, ...changes };
  }

  /** Resolves once `changes`, and all that was staged before, are stored. It writes only if something differs. */
  async save(changes?: Partial<Ledger>): Promise<void> {
    if (changes) this.stage(changes);
    if (!this.#isStored || this.#value !== this.#base) await this.#flush();
  }

  async #write(): Promise<void> {
    const value = this.#value;
    this.#base = await this.store.save(this.client, this.#base, value);
    this.#isStored = true;
    // The store adds the kinds that another agent has recorded meanwhile.
    if (this.#value === value) this.#value = this.#base;
    else if (this.#value.kinds === value.kinds) this.stage({ kinds: this.#base.kinds });
  }
}
