/** Adding to a Placement's history. */
import { highestSerial } from "../../api/wire.ts";
import {
  newestOf,
  type PlacementRecord,
  type Revision,
  type Rollout,
  type Target,
} from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import { progressOf } from "./members.ts";
import { selectEvictedRevisions } from "./retention.ts";
import { nextSerial } from "./serials.ts";

/** A revision number further ahead than this is an agent's invention. */
const MAX_REVISION_LEAD = 1_000_000;

export type RevisionSpec = Pick<
  Revision,
  "content" | "summary" | "readsCluster" | "orphan" | "selectors" | "secrets" | "policy"
>;

export interface RevisionOptions {
  actor: string;
  cause: string;
  /** Only clusters' settings or secrets changed, which does not overrule a cluster that is Ahead. */
  inputsOnly?: boolean;
  /** Default: now. */
  asOf?: number;
  /** In an undo: the number of the revision that it restores. */
  restores?: number;
  rollout?: Partial<Rollout>;
}

/** Starts the rollout of a new revision, numbered above all that clusters report. A pause stays in force. */
export function addRevision(
  transaction: Transaction,
  placement: PlacementRecord,
  { content, summary, readsCluster, orphan, selectors, secrets, policy }: RevisionSpec,
  { actor, cause, inputsOnly, asOf, restores, rollout }: RevisionOptions,
): PlacementRecord {
  const { state, now } = transaction;
  const previous = placement.revisions.at(-1);
  const targets = state.clusters.entries().flatMap(([name]) => state.targets.get(placement.name, name) ?? []);
  const reports = targets.map(({ report }) => report)
    .filter((report) => report !== undefined && report.otherHub === undefined);
  const last = previous?.number ?? 0;
  const number = 1 + reports
    .map((report) => Math.max(report?.delivered?.revision ?? 0, report?.waiting?.revision ?? 0))
    .reduce(
      (most, reported) => reported > most && reported < last + MAX_REVISION_LEAD ? reported : most,
      last,
    );
  const serial = nextSerial(transaction, reports.map(highestSerial));
  const earlier = placement.revisions.map((revision) =>
    revision === previous && hasFailedEverywhere(revision, targets)
      ? { ...revision, outcome: "Failed" as const }
      : revision
  );
  const revisions = [...earlier, {
    ...{ number, serial, content, readsCluster, orphan, selectors, secrets, policy, time: now, actor, cause },
    summary,
    restores,
    specSerial: inputsOnly && previous ? previous.specSerial : serial,
    asOf: asOf ?? serial,
    outcome: rollout?.failure === undefined ? undefined : "Failed" as const,
  }];
  const dropped = selectEvictedRevisions(revisions, placement.stable, targets);
  const next: PlacementRecord = {
    ...placement,
    revisions: revisions.filter((revision) => !dropped.includes(revision)),
    forgotten: Math.max(placement.forgotten, dropped.at(-1)?.serial ?? 0),
    rollout: { stage: 0, promoted: -1, excused: [], pausedBy: placement.rollout.pausedBy, ...rollout },
    gone: undefined,
  };
  state.placements.set(placement.name, next);
  return next;
}

/** Without a policy a failure does not stop the rollout, so only now is it final. An undo skips such a revision. */
function hasFailedEverywhere({ number, outcome, policy }: Revision, targets: Target[]): boolean {
  const steps = targets.filter(({ assigned }) => assigned?.revision === number && assigned.delivery)
    .map((target) => progressOf(target)?.step);
  return !policy && outcome === undefined && steps.includes("stalled") && !steps.includes("ready");
}

/** Rolls out what `to` held, with the values and secrets of its time. */
export function addUndo(
  transaction: Transaction,
  placement: PlacementRecord,
  to: Revision,
  actor: string,
): PlacementRecord {
  const { complete, promoted } = placement.rollout;
  const from = newestOf(placement).number;
  return addRevision(transaction, placement, to, {
    actor,
    cause: `Undo of revision ${from}, back to ${to.number}`,
    asOf: to.asOf,
    restores: to.number,
    // Gates that let a half-finished rollout through do not hold up its undoing.
    rollout: {
      pausedBy: undefined,
      promoted: complete ? -1 : promoted,
      undo: { proven: to.outcome === "Complete" },
    },
  });
}
