/** Each running hub keeps a record alive. The sessions of one that stopped are ended by whichever still runs. */
import { endSession } from "./gateway/presence.ts";
import type { Transaction } from "./store/transaction.ts";

const MISSED_BEATS = 3;

export interface Replica {
  id: string;
  intervalMs: number;
  /** How long rollouts wait for the agents of a replica that stopped. */
  graceMs: number;
}

/** `alone`: no other hub can be running on this database. */
export function beat(transaction: Transaction, { id, intervalMs, graceMs }: Replica, alone: boolean): void {
  const { state, now } = transaction;
  const isLate = (record: { seenAt: number; intervalMs: number }): boolean =>
    now >= record.seenAt + MISSED_BEATS * record.intervalMs;
  const own = state.replicas.get(id);
  state.replicas.set(id, { seenAt: now, intervalMs });
  // After an outage of the database every replica is late, so each gives the others a beat's time.
  if (own && isLate(own)) return;

  const stopped = new Map(
    state.replicas.entries().filter(([other, record]) => other !== id && (alone || isLate(record))),
  );
  if (stopped.size === 0) return;
  for (const other of stopped.keys()) state.replicas.set(other, null);
  for (const [cluster, { session }] of state.presences.entries()) {
    if (!session || state.replicas.get(session.replica)) continue;
    const why = { reason: "HubStopped", message: "The hub that it was connected to stopped" };
    endSession(transaction, cluster, why, {
      lastSeen: stopped.get(session.replica)?.seenAt,
      graceUntil: now + graceMs,
    });
  }
}

/** Tells the others at once that this replica has stopped. */
export function leave({ state, now }: Transaction, { id }: Replica): void {
  state.replicas.set(id, { seenAt: now, intervalMs: 0 });
}
