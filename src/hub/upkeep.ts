/** Keeps the database bounded. */
import { tokenState } from "./operations/tokens.ts";
import { chunkBlobId, type Content } from "./store/content.ts";
import { type BlobId, hubOf, type State } from "./store/records.ts";
import { slices } from "./store/rows.ts";
import type { Database } from "./store/schema.ts";
import type { Store } from "./store/store.ts";
import type { Vault } from "./store/vault.ts";

export const DEFAULT_EVENTS_PER_CLUSTER = 200_000;
const EVENT_LIFETIME_MS = 90 * 86_400_000;
const KEPT_AUDIT_ENTRIES = 1_000_000;
const SPENT_TOKEN_LIFETIME_MS = 30 * 86_400_000;
const ROWS_PER_DELETE = 10_000;

/** Drops each cluster's events beyond the newest `kept`, as they come in. */
export function trimEventsAsTheyCome(store: Store, kept: number, failed: (error: unknown) => void): void {
  const step = Math.ceil(kept / 100);
  const trimmed = new Map<string, number>();
  store.subscribe((changed) => {
    for (const { name, record } of changed.presences.changes()) {
      const last = (record?.eventCount ?? 0) - kept;
      if (last < (trimmed.get(name) ?? 0) + step) continue;
      trimmed.set(name, last);
      store.write(({ statements }) =>
        statements.push(async (db) => {
          await db.deleteFrom("events").where("cluster", "=", name).where("number", "<=", last).execute();
        })
      ).catch(failed);
    }
  });
}

/** Drops old events, audit entries and tokens, and every blob that nothing names any more. */
export async function sweep(store: Store): Promise<void> {
  for (let more = true; more;) {
    await store.write(({ statements, now }) =>
      statements.push(async (db) => {
        const oldest = db.selectFrom("events").select("id").orderBy("id").limit(ROWS_PER_DELETE);
        const { numDeletedRows } = await db.deleteFrom("events").where("id", "in", oldest)
          .where("received", "<", now - EVENT_LIFETIME_MS).executeTakeFirstOrThrow();
        more = Number(numDeletedRows) === ROWS_PER_DELETE;
      })
    );
  }
  await store.write(({ state, statements, now }) => {
    for (const [key, token] of state.tokens.entries()) {
      const ended = Math.max(token.createdAt, token.expiresAt ?? 0);
      if (tokenState(token, now) !== "Active" && ended < now - SPENT_TOKEN_LIFETIME_MS) {
        state.tokens.set(key, null);
      }
    }
    statements.push(async (db, state) => {
      await db.deleteFrom("audit").where("id", "<=", hubOf(state).lastAuditId - KEPT_AUDIT_ENTRIES).execute();
      const named = await namedBlobs(db, store.vault, state);
      const unnamed = (await db.selectFrom("blobs").select("id").execute()).filter(({ id }) =>
        !named.has(id)
      );
      for (const slice of slices(unnamed)) {
        await db.deleteFrom("blobs").where(
          "id",
          "in",
          slice.map(({ id }) => id),
        ).execute();
      }
    });
  });
}

async function namedBlobs(db: Database, vault: Vault, state: State): Promise<Set<BlobId>> {
  const named = new Set<BlobId | null | undefined>([hubOf(state).identity]);
  const contents = new Set<BlobId>();
  const add = ({ content, secrets }: { content: BlobId; secrets?: Record<string, BlobId | null> }): void => {
    contents.add(content);
    for (const id of Object.values(secrets ?? {})) named.add(id);
  };
  for (const { value } of state.secrets.values()) named.add(value);
  for (const { revisions, gone } of state.placements.values()) if (!gone) revisions.forEach(add);
  for (const { name, settings } of state.clusters.values()) {
    for (const { values, secrets } of settings) {
      named.add(values);
      for (const { value } of Object.values(secrets)) named.add(value);
    }
    for (const { assigned } of state.targets.values(name)) if (assigned?.delivery) add(assigned.delivery);
  }
  for (const { names } of await db.selectFrom("sent_secrets").select("names").distinct().execute()) {
    named.add(names);
  }
  for (const slice of slices([...contents])) {
    for (const { id, body } of await db.selectFrom("blobs").selectAll().where("id", "in", slice).execute()) {
      const { chunks }: Content = JSON.parse(vault.open(id, body).toString());
      named.add(id);
      for (const chunk of chunks) named.add(chunkBlobId(vault, chunk));
    }
  }
  return named as Set<BlobId>;
}
