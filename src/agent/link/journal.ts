/** The entries that the hub has yet to acknowledge. No method throws: without a usable disk it lives in memory. */
import { randomBytes } from "node:crypto";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import * as v from "valibot";
import { messageOf } from "../../api/logger.ts";
import {
  type JournalEntry,
  type JournalMessage,
  journalMessage,
  type JournalPosition,
  MAX_JOURNAL_BATCH,
  type Problem,
} from "../../api/wire.ts";
import { Flusher } from "./flusher.ts";
import { bounded } from "./health.ts";
import { type Bounds, JournalTable, type Row } from "./journal-table.ts";
import { journalFile } from "./locations.ts";
import { hasReason, NEWER_STATE } from "./stored.ts";

const DISK_BOUNDS: Bounds = { entries: 200_000, bytes: 64 * 1024 * 1024 };
const MEMORY_BOUNDS: Bounds = { entries: 10_000, bytes: 4 * 1024 * 1024 };
/** A batch arrives whole or not at all, so it stays small enough for a poor link. */
const BATCH_BYTES = 128 * 1024;
const RETRY_DISK_MS = 10_000;

export interface JournalOptions {
  /** Entries were committed, and can be read. */
  appended?(): void;
  /** The disk failed, or works again. */
  problem?(problem: Problem | undefined): void;
  bounds?: Bounds;
}

export class Journal {
  readonly #stateDir: string;
  readonly #options: JournalOptions;
  readonly #epoch = randomBytes(9).toString("base64url");
  #table: JournalTable = new JournalTable(":memory:", MEMORY_BOUNDS);
  readonly #flusher: Flusher;
  #onDisk = false;
  #last: JournalPosition | undefined;
  #unsaved: JournalEntry[] = [];
  #failure: string | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  constructor(stateDir: string, options: JournalOptions = {}) {
    this.#stateDir = stateDir;
    this.#options = options;
    // SQLite syncs its log only at a checkpoint. It takes no lock on that file, so closing it here drops none.
    this.#flusher = new Flusher(`${journalFile(stateDir)}-wal`, (error) => {
      if (this.#onDisk && !this.#closed) this.#moveToMemory(error);
    });
    this.#moveToDisk();
  }

  get size(): number {
    return this.#table.count + this.#unsaved.length;
  }

  /** Entries of one turn of the event loop share a commit. */
  record(entry: JournalEntry): void {
    if (this.#unsaved.push(entry) === 1) queueMicrotask(() => this.#save());
  }

  /** Gives batches from the oldest entry on, and nothing when it has caught up. */
  reader(): () => JournalMessage | undefined {
    let [table, id] = [this.#table, 0];
    return () =>
      this.#use((current) => {
        if (current !== table) [table, id] = [current, 0];
        const rows = firstBatch(current.after(id, MAX_JOURNAL_BATCH));
        const message = messageFrom(rows);
        id = rows.at(-1)?.id ?? id;
        return message;
      });
  }

  acknowledge(position: JournalPosition): void {
    this.#use((table) => table.forget(position));
  }

  /** Drops what earlier runs of the agent have left. */
  forgetEarlierRuns(): void {
    this.#use((table) => table.keepOnly(this.#epoch));
  }

  close(): void {
    this.#save();
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#table.close();
  }

  #save(): void {
    if (this.#unsaved.length === 0) return;
    const rows = this.#unsaved.splice(0).map((entry): Row => {
      const previous = this.#last;
      const continues = previous?.epoch === this.#epoch;
      this.#last = { epoch: this.#epoch, sequence: continues ? previous.sequence + 1 : 1 };
      return {
        ...this.#last,
        previous: continues ? null : JSON.stringify(previous) ?? null,
        entry: JSON.stringify(entry),
      };
    });
    this.#use((table) => table.append(rows));
    if (this.#onDisk) this.#flusher.flush();
    this.#options.appended?.();
  }

  #use<T>(work: (table: JournalTable) => T): T | undefined {
    if (this.#closed) return undefined;
    try {
      return work(this.#table);
    } catch (error) {
      if (!this.#onDisk) throw error;
      this.#moveToMemory(error);
      return work(this.#table);
    }
  }

  #moveToMemory(cause: unknown): void {
    const disk = this.#table;
    this.#table = new JournalTable(":memory:", MEMORY_BOUNDS);
    this.#onDisk = false;
    // A full disk can still be read. What cannot be rescued shows at the hub as a gap.
    if (!isCorruption(cause)) attempt(() => this.#table.append(disk.newest(MEMORY_BOUNDS.entries)));
    attempt(() => disk.close());
    if (isCorruption(cause)) this.#setAside(cause);
    this.#diskFailed(cause);
  }

  #moveToDisk(): void {
    let disk: JournalTable | undefined;
    try {
      mkdirSync(this.#stateDir, { recursive: true, mode: 0o700 });
      disk = new JournalTable(journalFile(this.#stateDir), this.#options.bounds ?? DISK_BOUNDS);
      const last = this.#last ?? disk.last();
      disk.append(this.#table.newest(MEMORY_BOUNDS.entries), last);
      this.#last = last;
    } catch (error) {
      attempt(() => disk?.close());
      if (isCorruption(error) && this.#setAside(error)) return this.#moveToDisk();
      return this.#diskFailed(error);
    }
    this.#table.close();
    this.#table = disk;
    this.#onDisk = true;
    this.#flusher.flush();
    this.#failure = undefined;
    this.#options.problem?.(undefined);
  }

  #diskFailed(cause: unknown): void {
    const problem = {
      reason: hasReason(cause, NEWER_STATE) ? NEWER_STATE : "StateDirUnusable",
      message: `The journal is kept in memory, and a restart loses it. In ${this.#stateDir}: ${
        messageOf(cause)
      }`,
    };
    if (this.#failure === undefined) this.#warn(problem);
    this.#failure = problem.reason;
    this.#options.problem?.(problem);
    this.#retry = setTimeout(() => this.#moveToDisk(), RETRY_DISK_MS);
  }

  #setAside(cause: unknown): boolean {
    const path = journalFile(this.#stateDir);
    return attempt(() => {
      renameSync(path, `${path}.corrupt`);
      for (const suffix of ["-wal", "-shm"]) rmSync(path + suffix, { force: true });
      this.#warn({ reason: "JournalCorrupt", message: `Moved to ${path}.corrupt: ${messageOf(cause)}` });
    });
  }

  #warn(problem: Problem): void {
    this.record({ at: Math.max(0, Date.now()), type: "Warning", ...bounded(problem) });
  }
}

/** The leading rows that are consecutive in one epoch and fit a batch. */
function firstBatch<T extends Row>(rows: T[]): T[] {
  let bytes = 0;
  const end = rows.findIndex(({ epoch, sequence, entry }, index) =>
    epoch !== rows[0]!.epoch || sequence !== rows[0]!.sequence + index ||
    ((bytes += entry.length) > BATCH_BYTES && index > 0)
  );
  return end < 0 ? rows : rows.slice(0, end);
}

function messageFrom(rows: Row[]): JournalMessage | undefined {
  if (!rows[0]) return undefined;
  const { epoch, sequence, previous } = rows[0];
  // Bytes that rotted on disk must not reach the hub, which would end every session over them.
  return v.parse(journalMessage, {
    type: "journal",
    epoch,
    sequence,
    previous: sequence > 1 ? { epoch, sequence: sequence - 1 } : JSON.parse(previous ?? "null") ?? undefined,
    entries: rows.map(({ entry }) => JSON.parse(entry)),
  });
}

function isCorruption(error: unknown): boolean {
  return error instanceof SyntaxError || v.isValiError(error) ||
    /malformed|not a database/.test(messageOf(error));
}

function attempt(work: () => void): boolean {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}
