/** Changes to Placement records. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../api/hub-api-views.ts";
import type { ResourceItem } from "../../api/owner.ts";
import type { Placement } from "../../api/placement.ts";
import { highestSerial, MAX_PLACEMENTS } from "../../api/wire.ts";
import { Budget } from "../../manifest/budget.ts";
import { located } from "../../manifest/errors.ts";
import { classifyHook } from "../../manifest/item-hook.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { compileItem } from "../../manifest/template.ts";
import { summarizeContent } from "../handover/summary.ts";
import { invalid, notFound } from "../refusal.ts";
import { addRevision, type RevisionSpec } from "../rollout/revisions.ts";
import { isAhead, isCredible } from "../rollout/serials.ts";
import { wantOf } from "../rollout/wants.ts";
import { type PackedRevision, packRevision } from "../store/content.ts";
import {
  type ContentSummary,
  isDeletion,
  newestOf,
  type PlacementRecord,
  type State,
} from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";
import type { Vault } from "../store/vault.ts";
import { fleetSecrets } from "./conclude.ts";

export interface PreparedPlacement {
  document: Placement;
  packed: PackedRevision;
  summary: ContentSummary;
}

export function placementNamed(state: State, name: string): PlacementRecord {
  const placement = state.placements.get(name);
  if (!placement || placement.gone) throw notFound("Placement", name);
  return placement;
}

export async function preparePlacement(document: Placement, vault: Vault): Promise<PreparedPlacement> {
  const { resources, clusterSelectors: _, allClusters: _all, secrets: _secrets, rollout: _rollout, ...spec } =
    document.spec;
  const budget = new Budget();
  resources.forEach((item, index) => checkItem(item, budget, `Placement "${document.metadata.name}"`, index));
  try {
    return {
      document,
      packed: await packRevision(spec, resources),
      summary: summarizeContent(spec, resources, vault),
    };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw invalid(`Cannot apply Placement "${document.metadata.name}": ${error.message}`);
  }
}

/** Refuses now what every agent would refuse later, whatever its cluster's values. */
function checkItem(item: ResourceItem, budget: Budget, source: string, index: number): void {
  const prefix = ["spec", "resources", index, ...item.manifest ? ["manifest"] : []];
  located(
    (path) => ({ source, path: [...prefix, ...path] }),
    () => item.manifest ? prepareObject(item.manifest) : compileItem(item, budget),
  );
  const objectPath = ["spec", "resources", index, item.manifest ? "manifest" : "template"];
  located((path) => ({ source, path: [...objectPath, ...path] }), () => classifyHook(item));
}

/** What a user wrote, in the form in which two are compared. */
function essenceOf({ content, selectors, secrets, policy }: RevisionSpec): unknown {
  return [content, selectors, Object.keys(secrets), policy];
}

/** Applying the same spec again is then an operator's word that it should replace what that cluster holds. */
function hasClusterAhead({ state, now }: Transaction, placement: PlacementRecord): boolean {
  return state.clusters.values().some((cluster) => {
    const target = state.targets.get(placement.name, cluster.name);
    return isAhead(placement, target) && isCredible(highestSerial(target?.report), now) &&
      wantOf(newestOf(placement), cluster, target) !== undefined;
  });
}

export function applyPlacement(
  transaction: Transaction,
  { document: { metadata, spec }, packed, summary }: PreparedPlacement,
  { set, actor }: { set: string; actor: string },
): Change["action"] {
  const { state } = transaction;
  const { name, labels = {}, annotations = {} } = metadata;
  const stored = state.placements.get(name);
  const exists = stored !== undefined && !isDeletion(newestOf(stored));
  if (!exists && state.placements.values().filter(({ gone }) => !gone).length >= MAX_PLACEMENTS) {
    throw invalid(`Cannot create Placement "${name}": a hub holds at most ${MAX_PLACEMENTS}`);
  }
  const blank = { name, revisions: [], forgotten: 0, rollout: { stage: 0, promoted: -1, excused: [] } };
  const placement: PlacementRecord = { ...stored ?? blank, set, labels, annotations };
  const revision: RevisionSpec = {
    content: packed.put(transaction),
    summary,
    readsCluster: packed.readsCluster,
    orphan: spec.deletionPolicy === "Orphan" || undefined,
    selectors: spec.clusterSelectors ?? "all",
    secrets: fleetSecrets(state, spec.secrets ?? []),
    policy: spec.rollout,
  };
  if (
    !exists || !isDeepStrictEqual(essenceOf(revision), essenceOf(newestOf(stored))) ||
    hasClusterAhead(transaction, stored)
  ) {
    addRevision(transaction, placement, revision, { actor, cause: "Applied" });
    return exists ? "configured" : "created";
  }
  if (isDeepStrictEqual(placement, stored)) return "unchanged";
  state.placements.set(name, placement);
  return "configured";
}

/** Starts a rollout that selects no cluster. */
export function removePlacement(transaction: Transaction, name: string, actor: string): void {
  const placement = placementNamed(transaction.state, name);
  const newest = newestOf(placement);
  if (isDeletion(newest)) return;
  addRevision(transaction, placement, { ...newest, selectors: [], secrets: {} }, { actor, cause: "Deleted" });
}
