/** Writes a batch of transactions with a few large statements. */
import type { Kind, State } from "./records.ts";
import type { Database, Tables } from "./schema.ts";
import type { Transaction } from "./transaction.ts";
import type { Vault } from "./vault.ts";

/** Keeps a statement's parameters within what both dialects take. */
const ROWS_PER_STATEMENT = 500;
const BLOBS_PER_STATEMENT = 32;

export function* slices<T>(items: T[], size: number = ROWS_PER_STATEMENT): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

export interface Batch {
  transactions: Transaction[];
  /** Their changes to the state, merged. */
  changed: State;
  version: number;
  /** Other replicas have to learn of deletions. */
  shared: boolean;
}

export async function writeBatch(db: Database, vault: Vault, batch: Batch): Promise<void> {
  const { transactions, changed } = batch;
  const blobs = new Map(transactions.flatMap((transaction) => [...transaction.blobs]));
  for (const slice of slices([...blobs], BLOBS_PER_STATEMENT)) {
    await db.insertInto("blobs").values(slice.map(([id, content]) => ({ id, body: vault.seal(id, content) })))
      .onConflict((conflict) => conflict.doNothing()).execute();
  }
  for (const slice of slices(transactions.flatMap(({ events }) => events))) {
    await db.insertInto("events").values(slice).execute();
  }
  for (const slice of slices(transactions.flatMap(({ audits }) => audits))) {
    await db.insertInto("audit").values(slice).execute();
  }
  await writeSentSecrets(db, transactions.flatMap(({ sentSecrets }) => sentSecrets));
  for (const statement of transactions.flatMap(({ statements }) => statements)) await statement(db, changed);
  await writeRecords(db, batch);
}

async function writeSentSecrets(db: Database, rows: Tables["sent_secrets"][]): Promise<void> {
  const distinct = new Map(rows.map((row) => [`${row.cluster} ${row.placement} ${row.names}`, row]));
  for (const slice of slices([...distinct.values()])) {
    await db.insertInto("sent_secrets").values(slice).onConflict((conflict) =>
      conflict.columns(["cluster", "placement", "names"])
        .doUpdateSet(({ ref }) => ({ last_sent: ref("excluded.last_sent") }))
    ).execute();
  }
}

async function writeRecords(db: Database, { changed, version, shared }: Batch): Promise<void> {
  const rows: Tables["records"][] = [];
  for (const kind of Object.keys(changed) as Kind[]) {
    for (const { scope, name, record } of changed[kind].changes()) {
      rows.push({ kind, scope, name, version, body: record && JSON.stringify(record) });
    }
  }
  for (const slice of slices(rows)) {
    await db.insertInto("records").values(slice).onConflict((conflict) =>
      conflict.columns(["kind", "scope", "name"])
        .doUpdateSet(({ ref }) => ({ version: ref("excluded.version"), body: ref("excluded.body") }))
    ).execute();
  }
  if (!shared && rows.some(({ body }) => body === null)) {
    await db.deleteFrom("records").where("version", "=", version).where("body", "is", null).execute();
  }
}
