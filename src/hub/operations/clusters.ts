/** Changes to Cluster records. */
import { isDeepStrictEqual } from "node:util";
import { type Cluster, MAX_LABELS } from "../../api/cluster.ts";
import type { Change } from "../../api/hub-api-views.ts";
import type { Labels } from "../../api/object.ts";
import { sortKeys } from "../../util/sort-keys.ts";
import { endSession } from "../gateway/presence.ts";
import { invalid, notFound } from "../refusal.ts";
import { nextSerial } from "../rollout/serials.ts";
import { hasFallback } from "../rollout/withholding.ts";
import { type ClusterRecord, presenceOf, type Settings, settingsOf, type State } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";

export function clusterNamed(state: State, name: string): ClusterRecord {
  const cluster = state.clusters.get(name);
  if (!cluster) throw notFound("Cluster", name);
  return cluster;
}

export function newCluster(name: string): ClusterRecord {
  return { name, serial: 0, settings: [] };
}

function same(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify([a])), JSON.parse(JSON.stringify([b])));
}

/** Stores a cluster with these settings. Gives false, and stores nothing, if all is as it was. */
export function saveCluster(
  transaction: Transaction,
  cluster: ClusterRecord,
  change: Partial<Pick<Settings, "labels" | "values" | "secrets">>,
): boolean {
  const { state, vault } = transaction;
  const stored = state.clusters.get(cluster.name);
  const current = cluster.settings.at(-1);
  const { labels = {}, values, secrets = {} } = { ...current, ...change };
  if (Object.keys(labels).length > MAX_LABELS) {
    throw invalid(`Cluster "${cluster.name}" would have more than ${MAX_LABELS} labels`);
  }
  const digest = vault.nameOf(JSON.stringify([sortKeys(labels), values]));
  const unchanged = current?.digest === digest && same(current.secrets, secrets);
  if (unchanged && same(stored, cluster)) return false;
  const serial = nextSerial(transaction, [presenceOf(state, cluster.name).clusterSerial ?? 0]);
  const settings = unchanged
    ? cluster.settings
    : [...neededSettings(state, cluster), { since: serial, labels, values, digest, secrets }];
  state.clusters.set(cluster.name, { ...cluster, serial, settings });
  return true;
}

function neededSettings(state: State, cluster: ClusterRecord): Settings[] {
  if (cluster.settings.length === 0) return [];
  const serials = [
    ...state.placements.values().flatMap(({ revisions }) => revisions.map(({ asOf }) => asOf)),
    ...state.targets.values(cluster.name)
      .flatMap(({ assigned }) => assigned?.delivery ? [assigned.joined, assigned.delivery.settings] : []),
  ];
  const needed = new Set(serials.map((serial) => settingsOf(cluster, serial)));
  return cluster.settings.filter((settings) => needed.has(settings));
}

export function without<T>(map: Record<string, T>, keys: string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}

export function describeLabels(set: Labels, remove: string[] = []): string {
  return [...Object.entries(set).map((pair) => pair.join("=")), ...remove.map((key) => `${key}-`)].join(" ");
}

/** As with kubectl, labels that an earlier apply did not set, such as a token's, stay. */
export function applyCluster(
  transaction: Transaction,
  { metadata: { name, labels = {}, annotations }, spec = {} }: Cluster,
  set: string,
): Change["action"] {
  const stored = transaction.state.clusters.get(name);
  const { values = {}, window, offlineAfter, suspend, revoked = false } = spec;
  const declared = { set, labels: Object.keys(labels).sort(), revoked };
  const changed = saveCluster(
    transaction,
    {
      ...stored ?? newCluster(name),
      annotations,
      window,
      offlineAfter,
      suspend: suspend || undefined,
      declared,
    },
    {
      labels: {
        ...without(stored ? settingsOf(stored).labels : {}, stored?.declared?.labels ?? []),
        ...labels,
      },
      values: Object.keys(values).length > 0 ? transaction.putJson(sortKeys(values)) : undefined,
    },
  );
  if (revoked) revokeKey(transaction, name);
  return !stored ? "created" : changed ? "configured" : "unchanged";
}

export function revokeKey(transaction: Transaction, name: string): void {
  const cluster = clusterNamed(transaction.state, name);
  if (!cluster.enrolment || cluster.enrolment.revoked) return;
  transaction.state.clusters.set(name, { ...cluster, enrolment: { ...cluster.enrolment, revoked: true } });
  endSession(transaction, name, { reason: "Revoked", message: "An operator revoked the cluster's key" });
  transaction.note(name, "Warning", "Revoked", "The cluster's key was revoked");
}

/** Its events, and the record of the Secrets that it was sent, stay. A revoked key stays revoked. */
export function forgetCluster(transaction: Transaction, name: string): void {
  const { state } = transaction;
  const { enrolment } = clusterNamed(state, name);
  if (enrolment && !enrolment.revoked) state.keys.set(enrolment.keyId, null);
  state.clusters.set(name, null);
  for (const [placement] of state.targets.entries(name)) state.targets.set(placement, null, name);
  forgetAgent(transaction, name);
}

/** Drops what an agent reported of itself, which says nothing of the next to take its name. */
export function forgetAgent({ state, statements }: Transaction, name: string): void {
  const { cursors, eventCount } = presenceOf(state, name);
  state.presences.set(name, { cursors, eventCount, offline: [] });
  for (const [placement, { assigned }] of state.targets.entries(name)) {
    // The next agent starts as a new cluster would, and not on a revision that may have failed.
    const kept = assigned &&
      !hasFallback(state.placements.get(placement)!, clusterNamed(state, name), { assigned });
    state.targets.set(placement, kept ? { assigned } : null, name);
  }
  statements.push(async (db) => void await db.deleteFrom("resources").where("cluster", "=", name).execute());
}
