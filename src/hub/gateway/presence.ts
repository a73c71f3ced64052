/** A cluster's comings and goings. */
import type { Problem } from "../../api/wire.ts";
import { type Presence, presenceOf, type Session, updatePresence } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";

const KEPT_OFFLINE_STRETCHES = 20;

/** `graceMs` is how long rollouts wait for the agent to say what it holds. */
export function startSession(
  transaction: Transaction,
  cluster: string,
  session: Session,
  graceMs: number,
): void {
  const { state, now } = transaction;
  endSession(transaction, cluster, { reason: "Reconnected", message: "The agent opened a new connection" });
  const [last, ...earlier] = presenceOf(state, cluster).offline;
  const offline = last ? [{ to: now, ...last }, ...earlier] : [];
  updatePresence(state, cluster, {
    transport: "socket",
    session,
    offline,
    lastSeen: now,
    graceUntil: now + graceMs,
  });
  transaction.note(cluster, "Normal", "Connected", "The agent connected");
}

export function endSession(
  transaction: Transaction,
  cluster: string,
  { reason, message }: Problem,
  { lastSeen = transaction.now, graceUntil }: Pick<Presence, "lastSeen" | "graceUntil"> = {},
): void {
  const { session, offline, heardAt = 0 } = presenceOf(transaction.state, cluster);
  if (!session) return;
  const from = Math.max(lastSeen, session.heardAt ?? session.since, heardAt);
  const why = message ? `${reason}: ${message}` : reason;
  updatePresence(transaction.state, cluster, {
    session: undefined,
    lastSeen: from,
    graceUntil,
    offline: [{ from, reason: why }, ...offline].slice(0, KEPT_OFFLINE_STRETCHES),
  });
  transaction.addEvents(cluster, [
    { source: "hub", time: from, type: "Warning", reason: "Disconnected", message: why },
  ]);
}

/** The session has answered a probe. */
export function recordSignOfLife({ state, now }: Transaction, cluster: string): void {
  const session = { ...presenceOf(state, cluster).session!, challenged: undefined, polled: undefined };
  updatePresence(state, cluster, { session, heardAt: now });
}
