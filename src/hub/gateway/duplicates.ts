/**
 * Telling a restarted agent from a cloned disk. The newcomer marks the old session as challenged, and whichever
 * replica holds that session probes it and answers if it lives.
 */
import { setTimeout } from "node:timers/promises";
import type { Problem } from "../../api/wire.ts";
import { type Presence, presenceOf, updatePresence } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";

export const PROBE_TIMEOUT_MS = 4000;
const ANSWER_TIMEOUT_MS = PROBE_TIMEOUT_MS + 500;
const POLL_MS = 25;
/** How long after the last attempt a cluster still shows the warning. */
const WARNING_MS = 15 * 60_000;

export const DUPLICATE = {
  reason: "DuplicateIdentity",
  message: "Two running agents hold this cluster's key, as after a disk is cloned. Enrol the copy afresh",
} as const satisfies Problem;

export function hasDuplicate({ duplicateAt = -Infinity }: Presence, now: number): boolean {
  return now < duplicateAt + WARNING_MS;
}

/** Whether the session `id` of the cluster is still there and answers. */
export async function challenge(store: Store, cluster: string, id: string): Promise<boolean> {
  await store.write(({ state }) => {
    const { session } = presenceOf(state, cluster);
    if (session?.id === id) updatePresence(state, cluster, { session: { ...session, challenged: true } });
  });
  for (let waited = 0; waited < ANSWER_TIMEOUT_MS; waited += POLL_MS) {
    const { session } = presenceOf(store.state, cluster);
    if (session?.id !== id) return false;
    if (!session.challenged) return true;
    await setTimeout(POLL_MS);
  }
  return false;
}

/** Call it when a session has shown that it lives. */
export function noteDuplicate(transaction: Transaction, cluster: string): void {
  const { state, now } = transaction;
  const presence = presenceOf(state, cluster);
  if (!presence.session?.challenged) return;
  if (!hasDuplicate(presence, now)) transaction.note(cluster, "Warning", DUPLICATE.reason, DUPLICATE.message);
  updatePresence(state, cluster, { duplicateAt: now });
}
