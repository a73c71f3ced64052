/** The lists that are read from the database, not the mirror. */
import type { AuditView, EventView, SentSecret } from "../../api/hub-api-views.ts";
import type { Page, RouteRequest } from "../../api/hub-api.ts";
import { invalid, notFound } from "../refusal.ts";
import type { Store } from "../store/store.ts";
import type { StoredAudit, StoredEvent } from "../store/transaction.ts";
import { iso, pageOf } from "./paging.ts";

function cursorOf(after: string | undefined): number {
  if (after === undefined) return Number.MAX_SAFE_INTEGER;
  if (!/^\d{1,15}$/.test(after)) throw invalid("after must be the `next` of the page before");
  return Number(after);
}

/** A deleted cluster's records stay readable under its name. */
function requireKnown({ state }: Store, cluster: string): void {
  if (!state.clusters.get(cluster) && !state.presences.get(cluster)) throw notFound("Cluster", cluster);
}

export async function listEvents(
  store: Store,
  request: RouteRequest<"listEvents">,
): Promise<Page<EventView>> {
  const { cluster, type, limit, after } = request;
  const order = cluster === undefined ? "id" : "number";
  let query = store.db.selectFrom("events").selectAll().where(order, "<", cursorOf(after));
  if (cluster !== undefined) {
    requireKnown(store, cluster);
    query = query.where("cluster", "=", cluster);
  }
  if (type) query = query.where("type", "=", type);
  const rows = await query.orderBy(order, "desc").limit(limit + 1).execute();
  const items = rows.slice(0, limit).map(({ id, cluster, received, body }) => {
    const event: StoredEvent = JSON.parse(body);
    return {
      id,
      cluster,
      ...event,
      time: iso(event.time),
      receivedAt: iso(received),
      late: event.late ?? false,
    };
  });
  return { items, next: rows.length > limit ? String(rows[limit - 1]![order]) : undefined };
}

export async function listAudit(store: Store, request: RouteRequest<"listAudit">): Promise<Page<AuditView>> {
  const { cluster, placement, limit, after } = request;
  const subjects = [...cluster ? [`Cluster/${cluster}`] : [], ...placement ? [`Placement/${placement}`] : []];
  let query = store.db.selectFrom("audit").selectAll().where("id", "<", cursorOf(after));
  if (subjects.length > 0) query = query.where("subject", "in", subjects);
  const rows = await query.orderBy("id", "desc").limit(limit + 1).execute();
  const items = rows.slice(0, limit).map(({ id, subject, body }) => {
    const entry: StoredAudit = JSON.parse(body);
    return { id, subject, ...entry, time: iso(entry.time) };
  });
  return { items, next: rows.length > limit ? String(rows[limit - 1]!.id) : undefined };
}

export async function listSentSecrets(
  store: Store,
  request: RouteRequest<"listSentSecrets">,
): Promise<Page<SentSecret>> {
  requireKnown(store, request.name);
  const rows = await store.db.selectFrom("sent_secrets").selectAll().where("cluster", "=", request.name)
    .orderBy("last_sent").execute();
  const sent = new Map<string, SentSecret>();
  for (const { placement, names, first_sent, last_sent } of rows) {
    for (const secret of await store.blobs.json<string[]>(names)) {
      const key = `${placement} ${secret}`;
      const [firstSent] = [iso(first_sent), sent.get(key)?.firstSent].sort();
      sent.set(key, { placement, secret, firstSent: firstSent!, lastSent: iso(last_sent) });
    }
  }
  return pageOf([...sent], request, ([key]) => key, ([, view]) => view);
}
