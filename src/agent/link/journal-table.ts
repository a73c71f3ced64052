/** The journal's rows in one SQLite database, on disk or in memory. Every method may throw. */
import { Buffer } from "node:buffer";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import type { JournalPosition } from "../../api/wire.ts";
import { MAX_JOURNAL_EPOCHS } from "../../link/journal-cursors.ts";
import { newerState } from "./stored.ts";

const FORMAT_VERSION = 1;
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, epoch TEXT NOT NULL, sequence INTEGER NOT NULL,
    previous TEXT, entry TEXT NOT NULL, UNIQUE (epoch, sequence)
  ) STRICT;
  CREATE TABLE IF NOT EXISTS last (one INTEGER PRIMARY KEY, epoch TEXT NOT NULL, sequence INTEGER NOT NULL) STRICT;
  PRAGMA user_version = ${FORMAT_VERSION};`;

export interface Row extends JournalPosition {
  /** As JSON: where the journal stood before an epoch's first entry. */
  previous: string | null;
  /** As JSON. */
  entry: string;
}

export interface Bounds {
  entries: number;
  bytes: number;
}

export class JournalTable {
  count = 0;
  #bytes = 0;
  readonly #database: DatabaseSync;
  readonly #bounds: Bounds;
  readonly #statements = new Map<string, StatementSync>();

  constructor(path: string, bounds: Bounds) {
    this.#database = new DatabaseSync(path);
    this.#bounds = bounds;
    try {
      const [{ user_version: version } = { user_version: 0 }] = this.#all<{ user_version: number }>(
        "PRAGMA user_version",
      );
      if (version > FORMAT_VERSION) throw newerState(path, version);
      this.#database.exec(`PRAGMA busy_timeout = 250; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256; PRAGMA journal_size_limit = 1048576; ${SCHEMA}`);
      this.#all(
        `DELETE FROM entries WHERE epoch IN
          (SELECT epoch FROM entries GROUP BY epoch ORDER BY max(id) DESC LIMIT -1 OFFSET ?)`,
        MAX_JOURNAL_EPOCHS - 1,
      );
      this.#tally(1, this.#sizeOf("true"));
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  /** The last entry ever added, even if it has since been forgotten. */
  last(): JournalPosition | undefined {
    const [last] = this.#all<JournalPosition>("SELECT epoch, sequence FROM last");
    return last && { ...last };
  }

  /** Adds rows in one commit, then drops the oldest that no longer fit. */
  append(rows: readonly Row[], last: JournalPosition | undefined = rows.at(-1)): void {
    this.#database.exec("BEGIN IMMEDIATE");
    const insert = this.#prepared("INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?)");
    for (const { epoch, sequence, previous, entry } of rows) {
      if (insert.run(epoch, sequence, previous, entry).changes) {
        this.#tally(1, { count: 1, bytes: Buffer.byteLength(entry) });
      }
    }
    if (last) this.#all("INSERT OR REPLACE INTO last VALUES (1, ?, ?)", last.epoch, last.sequence);
    while (this.count > this.#bounds.entries || this.#bytes > this.#bounds.bytes) {
      const excess = Math.max(1, this.count - this.#bounds.entries);
      if (!this.#delete("id IN (SELECT id FROM entries ORDER BY id LIMIT ?)", excess)) {
        this.count = this.#bytes = 0;
      }
    }
    this.#database.exec("COMMIT");
  }

  after(id: number, limit: number): (Row & { id: number })[] {
    return this.#all("SELECT * FROM entries WHERE id > ? ORDER BY id LIMIT ?", id, limit);
  }

  newest(limit: number): Row[] {
    return this.#all<Row>("SELECT * FROM entries ORDER BY id DESC LIMIT ?", limit).reverse();
  }

  forget({ epoch, sequence }: JournalPosition): void {
    this.#delete("epoch = ? AND sequence <= ?", epoch, sequence);
  }

  keepOnly(epoch: string): void {
    this.#delete("epoch != ?", epoch);
  }

  close(): void {
    this.#database.close();
  }

  #delete(where: string, ...values: (string | number)[]): number {
    const size = this.#sizeOf(where, ...values);
    if (size.count > 0) this.#all(`DELETE FROM entries WHERE ${where}`, ...values);
    this.#tally(-1, size);
    return size.count;
  }

  #sizeOf(where: string, ...values: (string | number)[]): { count: number; bytes: number } {
    const sql = `SELECT count(*) AS count, total(octet_length(entry)) AS bytes FROM entries WHERE ${where}`;
    return this.#all<{ count: number; bytes: number }>(sql, ...values)[0]!;
  }

  #tally(sign: 1 | -1, { count, bytes }: { count: number; bytes: number }): void {
    this.count += sign * count;
    this.#bytes += sign * bytes;
  }

  #all<T>(sql: string, ...values: (string | number)[]): T[] {
    return this.#prepared(sql).all(...values) as T[];
  }

  #prepared(sql: string): StatementSync {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#database.prepare(sql));
    return this.#statements.get(sql)!;
  }
}
