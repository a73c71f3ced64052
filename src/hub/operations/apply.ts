/** `apply`: many Clusters and Placements in one transaction. */
import type { Cluster } from "../../api/cluster.ts";
import { parseDuration } from "../../api/duration.ts";
import type { Caller, Change } from "../../api/hub-api-views.ts";
import type { RouteRequest } from "../../api/hub-api.ts";
import { messageOf } from "../../api/logger.ts";
import { someOf } from "../../api/wording.ts";
import { nextOpening } from "../../link/window.ts";
import { invalid } from "../refusal.ts";
import { isDeletion, newestOf } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { applyCluster, forgetCluster } from "./clusters.ts";
import { changeOf, conclude, guardRemovals } from "./conclude.ts";
import { addDifferences } from "./differences.ts";
import { mayChange, requirePlacement, requireRole } from "./permissions.ts";
import { applyPlacement, type PreparedPlacement, preparePlacement, removePlacement } from "./placements.ts";

type Request = RouteRequest<"apply"> & { maxRemovals: number };

export async function apply(store: Store, request: Request, caller: Caller): Promise<Change[]> {
  const { clusters, placements, dryRun } = request;
  if (clusters.length + placements.length === 0) throw invalid("There is no Cluster or Placement to apply");
  if (clusters.length > 0) requireRole(caller, "admin", "apply Clusters");
  for (const { metadata } of placements) requirePlacement(caller, metadata.name);
  refuseRepeats([...clusters, ...placements].map(({ kind, metadata }) => `${kind} "${metadata.name}"`));
  clusters.forEach(checkWindow);

  const prepared: PreparedPlacement[] = [];
  for (const placement of placements) prepared.push(await preparePlacement(placement, store.vault));
  if (!dryRun) return await store.write((transaction) => applyAll(transaction, request, prepared, caller));
  const draft = store.draft();
  const changes = applyAll(draft, { ...request, maxRemovals: Infinity }, prepared, caller);
  await addDifferences(store, draft, request, changes);
  return changes;
}

function refuseRepeats(names: string[]): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) throw invalid(`${name} is given twice`);
    seen.add(name);
  }
}

function checkWindow({ metadata: { name }, spec }: Cluster): void {
  if (!spec?.window) return;
  try {
    if (parseDuration(spec.window.duration) === 0) throw new RangeError("Its duration is zero");
    nextOpening(spec.window, Date.now());
  } catch (error) {
    throw invalid(`Cluster "${name}": spec.window is not valid: ${messageOf(error)}`);
  }
}

function applyAll(
  transaction: Transaction,
  request: Request,
  prepared: PreparedPlacement[],
  caller: Caller,
): Change[] {
  const { state } = transaction;
  const { set, prune, maxRemovals } = request;
  const actor = caller.name;
  const clusters = new Map(
    request.clusters.map((cluster) => [cluster.metadata.name, applyCluster(transaction, cluster, set)]),
  );
  const placements = new Map(
    prepared.map((item) => [item.document.metadata.name, applyPlacement(transaction, item, { set, actor })]),
  );
  // A kind is pruned only when the request holds that kind, so that applying one folder cannot empty another's.
  if (prune && clusters.size > 0) {
    const absent = state.clusters.values().filter(({ name, declared }) =>
      declared?.set === set && !clusters.has(name)
    )
      .map(({ name }) => name);
    guardRemovals("delete the records and keys of", absent, maxRemovals);
    for (const name of absent) {
      forgetCluster(transaction, name);
      clusters.set(name, "deleted");
    }
  }
  for (const placement of prune && placements.size > 0 ? state.placements.values() : []) {
    const { name } = placement;
    if (placement.set !== set || placements.has(name) || isDeletion(newestOf(placement))) continue;
    if (!mayChange(caller, name)) continue;
    removePlacement(transaction, name, actor);
    placements.set(name, "deleted");
  }

  const configured = [...clusters].filter(([, action]) => action !== "unchanged").map(([name]) => name);
  const cause = `Applied Cluster ${someOf(configured.length > 0 ? configured : [...clusters.keys()])}`;
  const changes = [
    ...[...clusters].map(([name, action]) => changeOf("Cluster", name, action)),
    ...conclude(transaction, { actor, cause, maxRemovals, clusters: [...clusters.keys()], placements }),
  ];
  for (const { kind, name, action, revision } of changes.filter(({ action }) => action !== "unchanged")) {
    transaction.audit(
      actor,
      "apply",
      `${kind}/${name}`,
      revision ? `${action}, revision ${revision}` : action,
    );
  }
  return changes;
}
