/** Takes in what an agent says. The same for sockets and files. */
import {
  type AckMessage,
  type AgentMessage,
  highestSerial,
  type JournalMessage,
  MAX_PLACEMENTS,
  MAX_REPORTED_RESOURCES,
  type PlacementsMessage,
  type PlacementState,
  type ResourceName,
  type ResourcesMessage,
  type WantMessage,
  withoutDetails,
} from "../../api/wire.ts";
import { describeRef } from "../../api/object.ts";
import { sha256 } from "../../link/digest.ts";
import { LinkError } from "../../link/error.ts";
import { admitJournal } from "../../link/journal-cursors.ts";
import { isSpent, progressOf } from "../rollout/members.ts";
import type { Progress } from "../rollout/outcome.ts";
import { wasRemoved } from "../rollout/serials.ts";
import { hubOf, presenceOf, type Target, updatePresence } from "../store/records.ts";
import { slices } from "../store/rows.ts";
import type { StoredEvent, Transaction } from "../store/transaction.ts";

/** The latest time that a Date can hold. */
const MAX_TIME = 8.64e15;
/** Past this much JSON for one cluster, its resources are kept without their details. */
const MAX_DETAILED_LENGTH = 4 * 1024 * 1024;

/** Gives the acknowledgement to send after the commit, if one is due. */
export function takeReport(
  transaction: Transaction,
  cluster: string,
  message: Exclude<AgentMessage, WantMessage>,
): AckMessage | void {
  switch (message.type) {
    case "agent": {
      const { facts, problems, clusterSerial } = message;
      return updatePresence(transaction.state, cluster, { facts, problems, clusterSerial });
    }
    case "placements":
      return takePlacements(transaction, cluster, message);
    case "resources":
      return takeResources(transaction, cluster, message);
    case "journal":
      return takeJournal(transaction, cluster, message);
  }
}

function takeJournal(transaction: Transaction, cluster: string, message: JournalMessage): AckMessage {
  const { cursors: before, session, offline } = presenceOf(transaction.state, cluster);
  const { cursors, entries, gap, ack } = admitJournal(before, message);
  if (gap) transaction.note(cluster, "Warning", "JournalGap", gap.message);
  const events = entries.map(({ at, resource, type, reason, message, epoch, sequence }): StoredEvent => ({
    ...{ source: "agent", time: Math.min(at, MAX_TIME), type, reason, message, epoch, sequence },
    resource: resource && describeRef(resource),
    late: !session || (offline.length > 0 && at < session.since) || undefined,
  }));
  transaction.addEvents(cluster, events);
  const heard = { heardAt: transaction.now };
  // An agent that cannot read its cluster vouches for none of its earlier reports.
  updatePresence(transaction.state, cluster, {
    cursors,
    session: session && { ...session, ...heard },
    ...session?.synced && heard,
  });
  return ack;
}

function takePlacements(
  { state, now }: Transaction,
  cluster: string,
  { whole, items }: PlacementsMessage,
): void {
  const presence = presenceOf(state, cluster);
  const reports = new Map<string, PlacementState | undefined>(
    whole ? state.targets.entries(cluster).map(([placement]) => [placement, undefined]) : [],
  );
  let strangers = false;
  for (const item of items) {
    const known = state.placements.get(item.placement) !== undefined;
    strangers ||= !known;
    const { placement, delivered, otherHub, removed } = item;
    // Of a Placement that this hub lacks only the numbers are kept, so an agent cannot fill the hub's memory.
    const report = known ? item : { placement, delivered, otherHub, removed };
    reports.set(placement, highestSerial(item) < 0 && !known && !delivered ? undefined : report);
  }
  for (const [placement, report] of reports) {
    const stored = state.targets.get(placement, cluster);
    if (JSON.stringify(stored?.report) === JSON.stringify(report)) continue;
    const target: Target = { ...stored, report };
    if (isSpent(state.placements.get(placement), target)) {
      if (stored) state.targets.set(placement, null, cluster);
      continue;
    }
    const before = progressOf(stored);
    if (progressOf(target)?.step !== before?.step) {
      target.changedAt = now;
      target.trial = trialAfter(before, stored?.trial, now);
    }
    target.removedAsOf = wasRemoved(target) ? stored?.removedAsOf ?? hubOf(state).lastSerial : undefined;
    state.targets.set(placement, report || target.assigned ? target : null, cluster);
  }
  if (
    strangers && state.targets.values(cluster).filter(({ assigned }) => !assigned).length > MAX_PLACEMENTS
  ) {
    throw new LinkError("LimitExceeded", `An agent may report at most ${MAX_PLACEMENTS} Placements`);
  }
  if (whole) {
    const session = presence.session && { ...presence.session, synced: true };
    updatePresence(state, cluster, { session, lastSynced: now, heardAt: now, graceUntil: undefined });
  }
}

function trialAfter(ended: Progress | undefined, trial: Target["trial"], now: number): Target["trial"] {
  if (!trial || !ended || ended.step === "assigned" || ended.step === "held") {
    return { since: now, longestReadyMs: 0 };
  }
  const readyMs = ended.step === "ready" ? now - ended.since : 0;
  return { ...trial, longestReadyMs: Math.max(trial.longestReadyMs, readyMs) };
}

function resourceId(resource: ResourceName): string {
  return sha256(describeRef(resource));
}

function takeResources(transaction: Transaction, cluster: string, message: ResourcesMessage): void {
  const { whole, items, gone = [] } = message;
  const known = presenceOf(transaction.state, cluster).resources;
  const digest = whole ? sha256(JSON.stringify(items)) : undefined;
  if (whole && (known ? known.digest === digest : items.length === 0)) return;
  updatePresence(transaction.state, cluster, { resources: { stalled: 0, reconciling: 0, ...known, digest } });

  const rows = new Map(items.map((item) => [resourceId(item), item]));
  transaction.statements.push(async (db, state) => {
    const own = db.deleteFrom("resources").where("cluster", "=", cluster);
    const replaced = whole ? [] : [...rows.keys(), ...gone.map(resourceId)];
    if (whole) await own.execute();
    for (const ids of slices(replaced)) await own.where("id", "in", ids).execute();
    const kept = whole ? [] : await db.selectFrom("resources").where("cluster", "=", cluster).groupBy("state")
      .select((
        { fn },
      ) => ["state", fn.countAll<number>().as("count"), fn.sum<number>(fn("length", ["body"])).as("length")])
      .execute();
    const room = MAX_REPORTED_RESOURCES - kept.reduce((sum, { count }) => sum + count, 0);
    let length = kept.reduce((sum, group) => sum + group.length, 0);
    const added = [...rows].slice(0, room).map(([id, item]) => {
      const full = JSON.stringify(item);
      const body = (length += full.length) <= MAX_DETAILED_LENGTH
        ? full
        : JSON.stringify(withoutDetails(item));
      return { cluster, id, state: item.state, body };
    });
    for (const slice of slices(added)) await db.insertInto("resources").values(slice).execute();

    const count = (wanted: string): number =>
      (kept.find((group) => group.state === wanted)?.count ?? 0) +
      added.filter((row) => row.state === wanted).length;
    const resources = { digest, stalled: count("Stalled"), reconciling: count("Reconciling") };
    updatePresence(state, cluster, { resources });
  });
}
