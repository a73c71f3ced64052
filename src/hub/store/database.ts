/** Connects to SQLite or PostgreSQL. Nothing else in the store knows which. */
import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { Kysely, PostgresDialect, SqliteDialect, type SqliteStatement } from "kysely";
import { type Logger, messageOf } from "../../api/logger.ts";
import type { StateOptions } from "../options.ts";
import type { Database, Dialect } from "./schema.ts";

export interface Connection extends AsyncDisposable {
  db: Database;
  dialect: Dialect;
}

export function sqlitePath({ stateDir }: StateOptions): string {
  return join(stateDir, "hub.db");
}

/** With `exclusive`, a SQLite database is refused to any other such connection until this one ends. */
export async function connect(
  options: StateOptions,
  { exclusive, log }: { exclusive: boolean; log: Logger },
): Promise<Connection> {
  if (exclusive) mkdirSync(options.stateDir, { recursive: true, mode: 0o700 });
  if (options.database !== undefined) {
    const db = await openPostgres(options.database, log);
    return { db, dialect: "postgres", [Symbol.asyncDispose]: () => db.destroy() };
  }
  const lock = exclusive ? lockDirectory(options.stateDir) : undefined;
  const db = openSqlite(sqlitePath(options));
  return { db, dialect: "sqlite", [Symbol.asyncDispose]: () => db.destroy().finally(() => lock?.close()) };
}

/** A SQLite file lock, which the kernel releases however the process ends. */
function lockDirectory(directory: string): DatabaseSync {
  const lock = new DatabaseSync(join(directory, "hub.lock"));
  try {
    lock.exec("pragma journal_mode = memory; begin exclusive");
    return lock;
  } catch (cause) {
    lock.close();
    throw new Error(
      `Cannot lock ${directory} (${messageOf(cause)}): another hub is using it. ` +
        "Stop that hub, or give replicas one PostgreSQL with --database.",
    );
  }
}

function openSqlite(path: string): Database {
  const database = (): Promise<{ close(): void; prepare(text: string): SqliteStatement }> => {
    closeSync(openSync(path, "a", 0o600));
    const file = new DatabaseSync(path);
    file.exec("pragma busy_timeout = 10000; pragma journal_mode = wal; pragma synchronous = full");
    return Promise.resolve({ close: () => file.close(), prepare: (text) => prepare(file, text) });
  };
  return new Kysely({ dialect: new SqliteDialect({ database }) });
}

function prepare(file: DatabaseSync, text: string): SqliteStatement {
  // On a full disk SQLite rolls back by itself. Kysely's rollback would then fail, and hide that cause.
  const statement = file.prepare(text === "rollback" && !file.isTransaction ? "select 1" : text);
  return {
    reader: /^select | returning /.test(text),
    all: (parameters) => statement.all(...parameters as SQLInputValue[]),
    run: (parameters) => statement.run(...parameters as SQLInputValue[]),
    iterate: (parameters) => statement.iterate(...parameters as SQLInputValue[]),
  };
}

async function openPostgres(url: string, log: Logger): Promise<Database> {
  if (!/^postgres(ql)?:\/\//.test(url)) {
    throw new Error("--database must be a postgres:// URL. Leave it out to use SQLite in --state-dir.");
  }
  const { default: pg } = await import("pg");
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    max: 8,
    keepAlive: true,
    connectionTimeoutMillis: 10_000,
    query_timeout: 120_000,
    // A replica that hangs inside a transaction must not hold the others' writes for ever.
    idle_in_transaction_session_timeout: 30_000,
  });
  const lost = (error: Error): void => log.warn("lost a database connection", { error: error.message });
  pool.on("connect", (client) => client.on("error", lost));
  pool.on("error", () => {});
  try {
    (await pool.connect()).release();
  } catch (cause) {
    await pool.end();
    throw new Error(`Cannot connect to the database: ${messageOf(cause)}`, { cause });
  }
  return new Kysely({ dialect: new PostgresDialect({ pool }) });
}
