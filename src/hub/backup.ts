/**
 * A backup is gzipped JSON lines: a header with the encryption key, then rows of each table as of one moment,
 * then an end mark. It is the same for both dialects, so it also moves a hub from one to the other.
 */
import { createReadStream, existsSync, statSync } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { sql } from "kysely";
import * as v from "valibot";
import { messageOf, silentLogger } from "../api/logger.ts";
import type { BackupSummary, StateOptions } from "./options.ts";
import { readIfPresent, writePrivateFile } from "../link/private-file.ts";
import { connect, sqlitePath } from "./store/database.ts";
import type { HubRecord, PlacementRecord } from "./store/records.ts";
import { type Database, migrate, PRIMARY_KEYS, refuseNewer } from "./store/schema.ts";
import { keyPath, openVault, Vault } from "./store/vault.ts";

const ROWS_PER_LINE = 200;
const TABLES = Object.keys(PRIMARY_KEYS) as (keyof typeof PRIMARY_KEYS)[];

const header = v.object({
  farspokeBackup: v.number(),
  time: v.number(),
  version: v.number(),
  key: v.string(),
});
const part = v.union([
  v.object({ table: v.picklist(TABLES), rows: v.array(v.record(v.string(), v.unknown())) }),
  v.object({ end: v.literal(true) }),
]);

/** Writes the hub's state and keys to `file`. The hub may be running. */
export async function backup(file: string, options: StateOptions): Promise<BackupSummary> {
  if (options.database === undefined && !existsSync(sqlitePath(options))) {
    throw new Error(
      `Cannot back up: ${sqlitePath(options)} does not exist. Give the hub's --state-dir or --database.`,
    );
  }
  if (existsSync(file) && !await isBackup(file)) {
    throw new Error(`Cannot back up to ${file}: it exists and is not a backup. Choose another name.`);
  }
  await using connection = await connect(options, { exclusive: false, log: silentLogger });
  const snapshot = connection.db.transaction();
  const time = Date.now();
  return await (connection.dialect === "postgres" ? snapshot.setIsolationLevel("repeatable read") : snapshot)
    .execute(async (db) => {
      const { format, version } = await db.selectFrom("meta").selectAll().executeTakeFirstOrThrow();
      refuseNewer("the hub's database", format);
      const { key } = await openVault(db, keyPath(options));
      const lines = linesOf(db, { farspokeBackup: format, time, version, key });
      await writePrivateFile(file, pipeline(Readable.from(lines), createGzip(), () => {}), { replace: true });
      return await summarize(db, time);
    });
}

/** An empty file, as `mktemp` makes, may be replaced too. */
async function isBackup(file: string): Promise<boolean> {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size === 0) return stats.isFile();
  const lines = readLines(file);
  const first = await lines.next().catch(() => undefined);
  await lines.return(undefined);
  return v.is(v.pipe(v.string(), v.parseJson(), header), first?.value);
}

async function* linesOf(db: Database, first: v.InferOutput<typeof header>): AsyncGenerator<string> {
  yield `${JSON.stringify(first)}\n`;
  for (const table of TABLES) {
    const columns = sql.join(PRIMARY_KEYS[table].map((column) => sql.ref(column)));
    for (let last: Record<string, unknown> | undefined;;) {
      const after = last &&
        sql`where (${columns}) > (${sql.join(PRIMARY_KEYS[table].map((column) => last![column]))})`;
      const { rows } = await sql<Record<string, unknown>>`select * from ${sql.table(table)} ${after ?? sql``}
        order by ${columns} limit ${ROWS_PER_LINE}`.execute(db);
      if (!(last = rows.at(-1))) break;
      const text = table === "blobs"
        ? rows.map(({ id, body }) => ({ id, body: Buffer.from(body as Uint8Array).toString("base64") }))
        : rows;
      yield `${JSON.stringify({ table, rows: text })}\n`;
    }
  }
  yield `${JSON.stringify({ end: true })}\n`;
}

/** Fills an empty database from `file`. The hub then delivers nothing until an admin confirms. */
export async function restore(file: string, options: StateOptions): Promise<BackupSummary> {
  const lines = readLines(file);
  const read = async <S extends v.GenericSchema>(schema: S): Promise<v.InferOutput<S>> => {
    const result = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), (await lines.next()).value);
    if (!result.success) {
      throw new Error(`Cannot restore ${file}: it is not a whole backup of a Farspoke hub`);
    }
    return result.output;
  };
  try {
    const { farspokeBackup: format, time, version, key } = await read(header);
    refuseNewer(`the backup ${file}`, format);
    await using connection = await connect(options, { exclusive: true, log: silentLogger });
    return await connection.db.transaction().execute(async (db) => {
      await migrate(db, connection.dialect, format);
      await refuseToOverwrite(db, options, key);
      for (let next = await read(part); "table" in next; next = await read(part)) {
        const rows = next.table === "blobs"
          ? next.rows.map(({ id, body }) => ({ id, body: Buffer.from(String(body), "base64") }))
          : next.rows;
        await db.insertInto(next.table).values(rows as never).execute();
      }
      // Reading past the end is what checks gzip's checksum.
      await lines.next();
      await db.updateTable("meta").set({ version, key_check: new Vault(key).check }).execute();
      await migrate(db, connection.dialect);
      await markRestored(db, time);
      if (!existsSync(keyPath(options))) {
        await writePrivateFile(keyPath(options), `${key}\n`, { replace: false });
      }
      return await summarize(db, time);
    });
  } finally {
    await lines.return(undefined);
  }
}

async function* readLines(file: string): AsyncGenerator<string> {
  try {
    yield* createInterface({ input: pipeline(createReadStream(file), createGunzip(), () => {}) });
  } catch (error) {
    throw new Error(`Cannot restore ${file}: it is missing, damaged or not a backup (${messageOf(error)})`);
  }
}

async function refuseToOverwrite(db: Database, options: StateOptions, key: string): Promise<void> {
  if (await db.selectFrom("records").select("kind").limit(1).executeTakeFirst()) {
    const place = options.database === undefined ? options.stateDir : "the database";
    throw new Error(
      `Cannot restore: ${place} already holds a hub. Restore into an empty one; nothing was changed.`,
    );
  }
  if (((await readIfPresent(keyPath(options)))?.trim() ?? key) !== key) {
    throw new Error(
      `Cannot restore: ${keyPath(options)} holds another key. Give --key-file a path that is free.`,
    );
  }
}

async function markRestored(db: Database, backupTime: number): Promise<void> {
  const row = await db.selectFrom("records").select("body").where("kind", "=", "hub")
    .executeTakeFirstOrThrow();
  const hub: HubRecord = { ...JSON.parse(row.body!), restore: { backupTime, at: Date.now() } };
  await db.updateTable("records").set({ body: JSON.stringify(hub) }).where("kind", "=", "hub").execute();
}

async function summarize(db: Database, time: number): Promise<BackupSummary> {
  const rows = await db.selectFrom("records").select(["kind", "body"])
    .where("kind", "in", ["clusters", "placements"]).where("body", "is not", null).execute();
  const placements = rows.filter(({ kind }) => kind === "placements").map(({ body }): PlacementRecord =>
    JSON.parse(body!)
  );
  return {
    time: new Date(time).toISOString(),
    clusters: rows.length - placements.length,
    placements: placements.filter(({ gone }) => !gone).length,
  };
}
