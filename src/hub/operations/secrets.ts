import { notFound } from "../refusal.ts";
import { settingsOf } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import { clusterNamed, saveCluster, without } from "./clusters.ts";

/** Sets a secret for one cluster or for the fleet, or with no `value` deletes it. */
export function storeSecret(
  transaction: Transaction,
  { name, cluster, value }: { name: string; cluster?: string; value?: string },
): void {
  const { state, now } = transaction;
  const record = cluster === undefined ? undefined : clusterNamed(state, cluster);
  const stored = record
    ? new Map(Object.entries(settingsOf(record).secrets)).get(name)
    : state.secrets.get(name);
  if (value === undefined && !stored) throw notFound("Secret", name);
  const secret = value === undefined ? null : { value: transaction.putJson(value), updatedAt: now };
  if (secret?.value === stored?.value) return;
  if (!record) return state.secrets.set(name, secret);
  const others = without(settingsOf(record).secrets, [name]);
  saveCluster(transaction, record, { secrets: secret ? { ...others, [name]: secret } : others });
}
