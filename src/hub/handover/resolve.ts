/** Computes an order's `handover` from the hub's state, and loads only the contents that can affect it. */
import type { Handover } from "../../api/handover.ts";
import { type Content, loadClusterScope } from "../store/content.ts";
import { type ClusterRecord, newestOf, type PlacementRecord, type Target } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { ContentCache } from "./content-cache.ts";
import {
  decideDeleteAfter,
  decideOrphan,
  decideRelease,
  decideTake,
  hasDroppedObjects,
  type PlacementObjects,
} from "./decide.ts";
import { type HandoverSpec, listBundleDependencies } from "./declarations.ts";
import { NO_OBJECTS, type ObjectSet, UNKNOWN_OBJECTS } from "./object-set.ts";
import { canDropObjects, isUpToDate, type PlacementSources, selectSources, type Source } from "./sources.ts";

export interface HandoverContext {
  store: Store;
  contents: ContentCache;
}

export interface ResolvedHandover {
  handover?: Handover;
  /** An agent that lacks the `handover` capability cannot carry out the order. */
  isRequired: boolean;
}

/** Computes `handover` for the order that `target` assigns to `placement` on `cluster`. */
export async function resolveHandover(
  context: HandoverContext,
  cluster: ClusterRecord,
  placement: PlacementRecord,
  target: Target,
): Promise<ResolvedHandover> {
  const { store } = context;
  const ownSources = selectSources(placement, cluster, target);
  // Read before the first await, so that all Placements are from one state.
  const changingSources = selectChangingPlacements(store, cluster, placement.name);
  if (changingSources.length === 0 && !canDropObjects(ownSources, ownSources.assigned)) {
    return { isRequired: false };
  }

  const loadObjects = createObjectLoader(context, cluster);
  const own = await loadObjects(ownSources);
  const otherSources = hasDroppedObjects(own)
    ? selectOtherPlacements(store, cluster, placement.name)
    : changingSources;
  const others = await Promise.all(otherSources.map(loadObjects));
  const [orphan, release, take] = [decideOrphan(own), decideRelease(own, others), decideTake(own, others)];
  const spec = await loadSpec(store, ownSources.assigned ?? ownSources.delivered);
  const isTombstone = !ownSources.assigned;
  const deleteAfter = isTombstone
    ? decideDeleteAfter(
      placement.name,
      await loadDependencies(store, cluster, [ownSources, ...changingSources]),
    )
    : undefined;

  const lists = { orphan: orphan.entries, release: release.entries, take: take.entries, deleteAfter };
  const deletesObjects = isTombstone
    ? !target.assigned?.orphan && spec.deletionPolicy !== "Orphan"
    : spec.prune !== false;
  return {
    handover: Object.values(lists).some((list) => list !== undefined) ? lists : undefined,
    isRequired: (deletesObjects && (orphan.isRequired || release.isRequired)) ||
      (take.isRequired && (spec.adopt ?? "Never") === "Never"),
  };
}

/** Selects the other Placements that may hold an object on `cluster` that their newest revision drops. */
function selectChangingPlacements(
  { state }: Store,
  cluster: ClusterRecord,
  ownName: string,
): PlacementSources[] {
  return state.targets.entries(cluster.name).flatMap(([name, target]) => {
    const placement = state.placements.get(name);
    if (name === ownName || !placement || isUpToDate(placement, target)) return [];
    const sources = selectSources(placement, cluster, target);
    return canDropObjects(sources, sources.newest) ? [sources] : [];
  });
}

/** Selects the other Placements that may hold or declare an object on `cluster`. */
function selectOtherPlacements(
  { state }: Store,
  cluster: ClusterRecord,
  ownName: string,
): PlacementSources[] {
  return state.placements.values().filter(({ name, gone }) => name !== ownName && !gone)
    .map((placement) => selectSources(placement, cluster, state.targets.get(placement.name, cluster.name)))
    .filter(({ history, newest }) => history.length > 0 || newest);
}

/** Returns a function that renders each distinct source once for `cluster`. */
function createObjectLoader(
  { store, contents }: HandoverContext,
  cluster: ClusterRecord,
): (sources: PlacementSources) => Promise<PlacementObjects> {
  const renderedSets = new Map<string, ObjectSet>();

  async function loadSet(source: Source | undefined): Promise<ObjectSet> {
    if (source === undefined) return NO_OBJECTS;
    if (source === "unknown") return UNKNOWN_OBJECTS;
    const { readsCluster, render } = await contents.loadContent(source.content);
    if (!readsCluster || !source.settings) return render();
    const scope = await loadClusterScope(store, cluster.name, source.settings);
    return renderedSets.getOrInsertComputed(
      `${source.content}.${source.settings.digest}`,
      () => render(scope),
    );
  }

  return async ({ name, history, applied, assigned, newest }) => ({
    name,
    history: await Promise.all(
      history.map(async ({ source, isReported }) => ({ objects: await loadSet(source), isReported })),
    ),
    applied: await loadSet(applied),
    assigned: await loadSet(assigned),
    newest: await loadSet(newest),
  });
}

async function loadSpec(store: Store, source: Source | undefined): Promise<HandoverSpec> {
  return source && source !== "unknown" ? (await store.blobs.json<Content>(source.content)).spec : {};
}

/**
 * Returns the Bundle names in `dependsOn` for each Placement that is leaving `cluster`. That includes one whose
 * Bundle is already deleted, because finalizers may still hold its objects.
 * @param changingSources Those Placements that may still hold objects on `cluster`.
 */
async function loadDependencies(
  store: Store,
  cluster: ClusterRecord,
  changingSources: PlacementSources[],
): Promise<Map<string, string[]>> {
  const dependencies = new Map<string, string[]>();
  for (const placement of store.state.placements.values()) {
    const target = store.state.targets.get(placement.name, cluster.name);
    const isRemoved = placement.gone || (target?.assigned && !target.assigned.delivery);
    if (isRemoved) dependencies.set(placement.name, newestOf(placement).summary?.dependencies ?? []);
  }
  for (const { name, history, assigned, newest } of changingSources) {
    if (assigned && newest) continue;
    const specs = await Promise.all(history.map(({ source }) => loadSpec(store, source)));
    dependencies.set(name, specs.flatMap(listBundleDependencies));
  }
  return dependencies;
}
