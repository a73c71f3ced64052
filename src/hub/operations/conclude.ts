/** What follows from an operator's change: new revisions, the removal guard, and the first deliveries. */
import type { Change } from "../../api/hub-api-views.ts";
import { byText } from "../../api/sorting.ts";
import { someOf } from "../../api/wording.ts";
import { Refusal } from "../refusal.ts";
import { advance } from "../rollout/advance.ts";
import { addRevision } from "../rollout/revisions.ts";
import { wantOf } from "../rollout/wants.ts";
import {
  type ClusterRecord,
  newestOf,
  type PlacementRecord,
  type Revision,
  type State,
} from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import { failedClusters } from "./rollouts.ts";

const MAX_LISTED = 50;

export interface Conclusion {
  actor: string;
  /** For the history of the Placements that the change reaches through their clusters or secrets. */
  cause: string;
  maxRemovals: number;
  /** The clusters whose settings were given, even if they are the same as before. */
  clusters?: string[];
  /** The fleet's secret that was set or deleted. */
  secret?: string;
  /** What was done to Placements directly. */
  placements?: Map<string, Change["action"]>;
}

export function changeOf(kind: Change["kind"], name: string, action: Change["action"]): Change {
  return { kind, name, action, gained: [], lost: [], differences: [] };
}

export function fleetSecrets(state: State, names: string[]): Revision["secrets"] {
  return Object.fromEntries(names.toSorted().map((name) => [name, state.secrets.get(name)?.value ?? null]));
}

export function guardRemovals(what: string, clusters: string[], maxRemovals: number): void {
  if (clusters.length <= maxRemovals) return;
  throw new Refusal(
    409,
    "TooManyRemovals",
    `This would ${what} ${clusters.length} clusters, above the limit of ${maxRemovals}: ` +
      `${
        someOf(clusters, MAX_LISTED)
      }. Nothing was changed. If you mean it, pass --max-removals ${clusters.length}.`,
  );
}

export function conclude(transaction: Transaction, conclusion: Conclusion): Change[] {
  const { state, before } = transaction;
  const touched = (conclusion.clusters ?? []).flatMap((name) => state.clusters.get(name) ?? []);
  const changes: Change[] = [];
  for (const [name, placement] of state.placements.entries().sort(byText(([name]) => name))) {
    if (placement.gone) continue;
    const revised = (): boolean =>
      newestOf(state.placements.get(name)!).number !== before.placements.get(name)?.revisions.at(-1)?.number;
    if (!revised()) reviseForInputs(transaction, placement, touched, conclusion);
    const action = conclusion.placements?.get(name) ?? "unchanged";
    const newest = newestOf(state.placements.get(name)!);
    const change = changeOf("Placement", name, action === "unchanged" && revised() ? "configured" : action);
    compareMembers(transaction, change, revised() ? state.clusters.values() : touched);
    if (!revised() && change.gained.length + change.lost.length === 0 && !conclusion.placements?.has(name)) {
      continue;
    }

    const losing = change.lost.filter((cluster) =>
      !state.clusters.get(cluster)!.enrolment || state.targets.get(name, cluster)?.assigned?.delivery
    );
    guardRemovals(`remove Placement "${name}" from`, losing, conclusion.maxRemovals);
    advance(transaction, name, touched);
    changes.push({ ...change, revision: newest.number });
  }
  return changes;
}

/** Adds a revision if a cluster that has the Placement would now get something else, or lose it. */
function reviseForInputs(
  transaction: Transaction,
  placement: PlacementRecord,
  touched: ClusterRecord[],
  { actor, cause, secret }: Conclusion,
): void {
  const { state } = transaction;
  const newest = newestOf(placement);
  const secrets = fleetSecrets(state, Object.keys(newest.secrets));
  const differs = (cluster: ClusterRecord): boolean => {
    const target = state.targets.get(placement.name, cluster.name);
    return target?.assigned?.delivery !== undefined &&
      wantOf(newest, cluster, target)?.delivery.digest !==
        wantOf({ ...newest, asOf: Infinity }, cluster, target)?.delivery.digest;
  };
  const forFleet = secret !== undefined && secrets[secret] !== newest.secrets[secret];
  const reached = touched.filter(differs);
  if (!forFleet && reached.length === 0) return;
  // Only a change for a cluster that has failed can be the cure, so any other leaves a stopped rollout stopped.
  const { failure, resumeAfter } = placement.rollout;
  const failed = new Set(failure === undefined ? [] : failedClusters(transaction, placement));
  const mayCure = forFleet || reached.some(({ name }) => failed.has(name));
  const rollout = mayCure ? {} : { failure, resumeAfter };
  addRevision(transaction, placement, { ...newest, secrets }, { actor, cause, inputsOnly: true, rollout });
}

function compareMembers({ state, before }: Transaction, change: Change, clusters: ClusterRecord[]): void {
  const selectedIn = (view: State, cluster: string): boolean => {
    const [placement, record] = [view.placements.get(change.name), view.clusters.get(cluster)];
    return placement !== undefined && record !== undefined &&
      wantOf(newestOf(placement), record, view.targets.get(change.name, cluster)) !== undefined;
  };
  for (const { name } of clusters) {
    const selected = selectedIn(state, name);
    if (selected !== selectedIn(before, name)) (selected ? change.gained : change.lost).push(name);
  }
  change.gained.sort();
  change.lost.sort();
}
