/** The database's tables, and the migrations that make them, for both dialects. */
import { type Kysely, sql } from "kysely";

export interface Tables {
  /** One row. Updating it is the lock that orders the writes of all replicas. */
  meta: { format: number; version: number; key_check: string | null };
  /** The state that replicas mirror in memory. A null body is a deletion that others have yet to read. */
  records: { kind: string; scope: string; name: string; version: number; body: string | null };
  /** Encrypted content, named by a keyed hash. */
  blobs: { id: string; body: Uint8Array };
  /** `number` counts within the cluster. */
  events: { id: number; cluster: string; number: number; received: number; type: string; body: string };
  audit: { id: number; subject: string; body: string };
  resources: { cluster: string; id: string; state: string; body: string };
  /** `names` is a blob. */
  sent_secrets: { cluster: string; placement: string; names: string; first_sent: number; last_sent: number };
}

export type Database = Kysely<Tables>;
export type Dialect = "sqlite" | "postgres";

/** The columns that identify a row, for every table but `meta`. */
export const PRIMARY_KEYS = {
  records: ["kind", "scope", "name"],
  blobs: ["id"],
  events: ["id"],
  audit: ["id"],
  resources: ["cluster", "id"],
  sent_secrets: ["cluster", "placement", "names"],
} as const;

const MIGRATIONS: ((dialect: Dialect) => string[])[] = [
  (dialect) => {
    const [bytes, whole] = dialect === "sqlite" ? ["blob", "integer"] : ["bytea", "bigint"];
    return [
      `create table records (kind text not null, scope text not null, name text not null,
        version ${whole} not null, body text, primary key (kind, scope, name))`,
      `create index records_by_version on records (version)`,
      `create table blobs (id text primary key, body ${bytes} not null)`,
      `create table events (id ${whole} primary key, cluster text not null, number ${whole} not null,
        received ${whole} not null, type text not null, body text not null)`,
      `create index events_by_cluster on events (cluster, number)`,
      `create table audit (id ${whole} primary key, subject text not null, body text not null)`,
      `create index audit_by_subject on audit (subject, id)`,
      `create table resources (cluster text not null, id text not null, state text not null,
        body text not null, primary key (cluster, id))`,
      `create table sent_secrets (cluster text not null, placement text not null, names text not null,
        first_sent ${whole} not null, last_sent ${whole} not null, primary key (cluster, placement, names))`,
    ];
  },
];

export const FORMAT = MIGRATIONS.length;

/** "farspoke" in ASCII, cut to what a bigint holds. */
const MIGRATION_LOCK = 0x6661727370;

export function refuseNewer(what: string, format: number): void {
  if (format <= FORMAT) return;
  throw new Error(
    `Cannot open ${what}: it has format ${format}, from a newer Farspoke, and this one reads up to ${FORMAT}. ` +
      "Nothing was changed. Run the newer version.",
  );
}

/** Brings the tables to `format`. Replicas that start together take turns. */
export async function migrate(db: Database, dialect: Dialect, format: number = FORMAT): Promise<void> {
  if (dialect === "postgres") await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(db);
  await sql`create table if not exists meta (format integer not null, version bigint not null, key_check text)`
    .execute(db);
  const meta = await db.selectFrom("meta").select("format").executeTakeFirst();
  if (!meta) await db.insertInto("meta").values({ format: 0, version: 0 }).execute();
  const found = meta?.format ?? 0;
  refuseNewer("the hub's database", found);
  if (found >= format) return;
  for (const statement of MIGRATIONS.slice(found, format).flatMap((migration) => migration(dialect))) {
    await sql.raw(statement).execute(db);
  }
  await db.updateTable("meta").set({ format }).execute();
}
