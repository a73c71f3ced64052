/**
 * The hub's state: a database, and a mirror of its records in memory.
 *
 * Reads come from the mirror, which holds only what is committed. Changes queue up and share a commit. Each
 * commit first locks the `meta` row and reads what other replicas wrote, so every change sees all earlier ones.
 */
import { setImmediate } from "node:timers/promises";
import type { Logger } from "../../api/logger.ts";
import type { StateOptions } from "../options.ts";
import { Blobs } from "./blobs.ts";
import { connect, type Connection } from "./database.ts";
import { type Kind, newState, type State } from "./records.ts";
import { writeBatch } from "./rows.ts";
import { type Database, FORMAT, migrate, refuseNewer } from "./schema.ts";
import { Transaction } from "./transaction.ts";
import { keyPath, openVault, type Vault } from "./vault.ts";

/** A commit takes no more changes past these, so that sockets are served in between. */
const MAX_BATCH_CHANGES = 500;
const MAX_BATCH_EVENTS = 4000;

interface Queued {
  /** Returns what tells the caller, to be called after the commit. */
  run(transaction: Transaction): () => void;
  reject(error: unknown): void;
}

export class Store implements AsyncDisposable {
  readonly state: State = newState();
  readonly blobs: Blobs;
  readonly db: Database;
  /** Other replicas may write too. */
  readonly shared: boolean;
  readonly #listeners: ((changed: State) => void)[] = [];
  readonly #queue: Queued[] = [];
  #version = 0;
  /** Commits and refreshes run one at a time, behind this. */
  #turn: Promise<unknown> = Promise.resolve();
  #commitWaits = false;
  #outdated = false;
  #refresh?: Promise<void>;

  private constructor(private readonly connection: Connection, readonly vault: Vault) {
    this.db = connection.db;
    this.shared = connection.dialect === "postgres";
    this.blobs = new Blobs(this.db, vault);
  }

  static async open(options: StateOptions, log: Logger): Promise<Store> {
    const connection = await connect(options, { exclusive: true, log });
    try {
      const vault = await connection.db.transaction().execute(async (db) => {
        await migrate(db, connection.dialect);
        return await openVault(db, keyPath(options));
      });
      const store = new Store(connection, vault);
      await store.#catchUp(store.db);
      return store;
    } catch (error) {
      await connection[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** The database went back to an earlier state, as after a failover, so the mirror is wrong until a restart. */
  get outdated(): boolean {
    return this.#outdated;
  }

  /** Calls `listener` with the records that changed, once the mirror shows them, whichever replica wrote. */
  subscribe(listener: (changed: State) => void): void {
    this.#listeners.push(listener);
  }

  /** Runs `change` on the latest state and resolves once it is durable. If it throws, nothing of it stays. */
  write<T>(change: (transaction: Transaction) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = (transaction: Transaction): () => void => {
        const result = change(transaction);
        return () => resolve(result);
      };
      this.#queue.push({ run, reject });
      this.#scheduleCommit();
    });
  }

  /** A transaction that is never committed. */
  draft(): Transaction {
    return new Transaction(this.state, this.vault, Date.now());
  }

  /** Brings the mirror up to what other replicas had committed when this was called. */
  refresh(): Promise<void> {
    if (!this.shared) return Promise.resolve();
    return this.#refresh ??= this.#inTurn(() => {
      this.#refresh = undefined;
      return this.#catchUp(this.db);
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    do await this.#turn; while (this.#commitWaits);
    await this.connection[Symbol.asyncDispose]();
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  #scheduleCommit(): void {
    if (this.#commitWaits || this.#queue.length === 0) return;
    this.#commitWaits = true;
    this.#inTurn(async () => {
      await setImmediate();
      await this.#commit();
      this.#commitWaits = false;
      this.#scheduleCommit();
    });
  }

  async #commit(): Promise<void> {
    const taken = this.#queue.splice(0, MAX_BATCH_CHANGES);
    const changed = newState(this.state);
    const answers: (() => void)[] = [];
    try {
      this.#version = await this.db.transaction().execute(async (db) => {
        const { version, format } = await db.updateTable("meta")
          .set((meta) => ({ version: meta("version", "+", 1) }))
          .returning(["version", "format"]).executeTakeFirstOrThrow();
        if (format !== FORMAT) refuseNewer("the hub's database", format);
        this.#outdated ||= version <= this.#version;
        if (this.#outdated) {
          throw new Error("The database has lost commits that this hub saw: restart the hub");
        }
        if (version !== this.#version + 1) await this.#catchUp(db);
        const transactions = this.#run(taken, changed, answers);
        await writeBatch(db, this.vault, { transactions, changed, version, shared: this.shared });
        return version;
      });
    } catch (error) {
      for (const { reject } of taken) reject(error);
      return;
    }
    this.#publish(changed);
    for (const answer of answers) answer();
  }

  /** Runs changes in order until the batch is full; the rest go from `taken` back to the queue. */
  #run(taken: Queued[], changed: State, answers: (() => void)[]): Transaction[] {
    const transactions: Transaction[] = [];
    let events = 0;
    for (let index = 0; index < taken.length; index++) {
      const { run, reject } = taken[index]!;
      const transaction = new Transaction(changed, this.vault, Date.now());
      try {
        answers.push(run(transaction));
        for (const table of Object.values(transaction.state)) table.mergeIntoParent();
        transactions.push(transaction);
        events += transaction.events.length;
      } catch (error) {
        answers.push(() => reject(error));
      }
      if (events >= MAX_BATCH_EVENTS) this.#queue.unshift(...taken.splice(index + 1));
    }
    return transactions;
  }

  async #catchUp(db: Database): Promise<void> {
    const rows = await db.selectFrom("records").selectAll().where("version", ">", this.#version).execute();
    if (rows.length === 0) return;
    const changed = newState(this.state);
    for (const { kind, scope, name, version, body } of rows) {
      changed[kind as Kind].set(name, body === null ? null : JSON.parse(body), scope);
      this.#version = Math.max(this.#version, version);
    }
    this.#publish(changed);
  }

  #publish(changed: State): void {
    for (const table of Object.values(changed)) table.mergeIntoParent();
    for (const listener of this.#listeners) listener(changed);
  }
}
