import type {
  ClusterDetail,
  ClusterSummary,
  ResourceView,
  ScopeView,
  TargetView,
} from "../../api/hub-api-views.ts";
import type { Page, RouteRequest } from "../../api/hub-api.ts";
import { byText } from "../../api/sorting.ts";
import type { ResourceStatus } from "../../api/wire.ts";
import { DUPLICATE, hasDuplicate } from "../gateway/duplicates.ts";
import { clusterNamed } from "../operations/clusters.ts";
import { AHEAD, membersOf } from "../rollout/members.ts";
import { loadClusterScope } from "../store/content.ts";
import { type ClusterRecord, type Presence, presenceOf, settingsOf, type State } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { filterOf } from "./filter.ts";
import { iso, pageOf } from "./paging.ts";
import { countTargets, livePlacements } from "./placements.ts";
import { connectionOf, isShown, strayView, targetViewer } from "./targets.ts";

/** Gives each cluster's targets, at one time. */
function targetsViewer(state: State, now: number): (cluster: ClusterRecord) => TargetView[] {
  const viewers = livePlacements(state).sort(byText(({ name }) => name))
    .map((placement) => ({ placement, viewOf: targetViewer(state, placement, now) }));
  return (cluster) => {
    const views: TargetView[] = [];
    for (const { placement, viewOf } of viewers) {
      const [member] = membersOf(state, placement, [cluster]);
      if (member && isShown(member)) views.push(viewOf(member));
    }
    const held = state.targets.entries(cluster.name);
    const shown = new Set(views.map(({ placement }) => placement));
    for (const [name, target] of held) {
      const stray = shown.has(name) ? undefined : strayView(state, cluster.name, name, target);
      if (stray) views.push(stray);
    }
    return views;
  };
}

export function lastSeenOf({ session, lastSeen }: Presence, now: number): number | undefined {
  return session ? now : lastSeen;
}

function summaryOf(state: State, cluster: ClusterRecord, targets: TargetView[], now: number): ClusterSummary {
  const presence = presenceOf(state, cluster.name);
  const { transport, facts, problems = [], resources, session } = presence;
  const connection = connectionOf(state, cluster, now);
  const placements = countTargets(targets);
  const failed = placements.Failed + problems.length + (resources?.stalled ?? 0) > 0;
  const busy = placements.Ready < placements.total || resources?.reconciling || (session && !session.synced);
  return {
    name: cluster.name,
    labels: settingsOf(cluster).labels,
    state: connection,
    health: connection !== "Online" ? "Stale" : failed ? "Failed" : busy ? "Progressing" : "Ready",
    lastSeen: iso(lastSeenOf(presence, now)),
    suspended: cluster.suspend ?? false,
    transport,
    agentVersion: facts?.agentVersion,
    placements,
    warnings: [
      ...hasDuplicate(presence, now) ? [DUPLICATE] : [],
      ...placements.Ahead ? [AHEAD] : [],
      ...problems,
    ],
  };
}

export function clusterSummarizer(state: State): (cluster: ClusterRecord) => ClusterSummary {
  const now = Date.now();
  const targetsOf = targetsViewer(state, now);
  return (cluster) => summaryOf(state, cluster, targetsOf(cluster), now);
}

export function listClusters(state: State, query: RouteRequest<"listClusters">): Page<ClusterSummary> {
  const matches = filterOf(query);
  const summarize = clusterSummarizer(state);
  const now = Date.now();
  const clusters = state.clusters.values().filter((cluster) =>
    matches(cluster.name, settingsOf(cluster).labels) &&
    (!query.state || connectionOf(state, cluster, now) === query.state) &&
    (!query.health || summarize(cluster).health === query.health)
  );
  return pageOf(clusters, query, ({ name }) => name, summarize);
}

const READY: Record<ResourceStatus["state"], ResourceView["ready"]> = {
  Ready: "True",
  Stalled: "False",
  Reconciling: "Unknown",
  Suspended: "Unknown",
};

async function resourcesOf(store: Store, cluster: string, online: boolean): Promise<ResourceView[]> {
  const bundles = store.state.targets.entries(cluster).flatMap(([name, { report }]): ResourceStatus[] =>
    report?.health ? [{ kind: "Bundle", name, ...report.health }] : []
  );
  const rows = await store.db.selectFrom("resources").select("body").where("cluster", "=", cluster).execute();
  const keyOf = ({ kind, namespace = "", name }: ResourceStatus): string => `${kind} ${namespace} ${name}`;
  return [...bundles, ...rows.map(({ body }): ResourceStatus => JSON.parse(body))]
    .sort(byText(keyOf))
    .map(({ state, failures = [], unhealthy = [], ...rest }) => ({
      ...rest,
      ready: online ? READY[state] : "Stale",
      problems: [...failures, ...unhealthy],
    }));
}

export async function clusterDetail(
  store: Store,
  name: string,
  { withValues }: { withValues: boolean },
): Promise<ClusterDetail> {
  const { state } = store;
  const now = Date.now();
  const cluster = clusterNamed(state, name);
  const { facts = {}, offline } = presenceOf(state, name);
  const targets = targetsViewer(state, now)(cluster);
  const summary = summaryOf(state, cluster, targets, now);
  const { values } = await loadClusterScope(store, name, settingsOf(cluster));
  return {
    ...summary,
    annotations: cluster.annotations ?? {},
    valueKeys: Object.keys(values),
    values: withValues ? values : undefined,
    window: cluster.window,
    offlineAfter: cluster.offlineAfter,
    facts,
    enrolledAt: iso(cluster.enrolment?.at),
    keyId: cluster.enrolment?.keyId,
    lastDrop: offline[0] && { time: iso(offline[0].from), reason: offline[0].reason },
    offline: offline.map(({ from, to, reason }) => ({ from: iso(from), to: iso(to), reason })),
    targets,
    resources: await resourcesOf(store, name, summary.state === "Online"),
  };
}

export async function listScopes(store: Store, query: RouteRequest<"listScopes">): Promise<Page<ScopeView>> {
  const { state } = store;
  const matches = filterOf(query);
  const clusters =
    (query.cluster === undefined ? state.clusters.values() : [clusterNamed(state, query.cluster)])
      .filter((cluster) => matches(cluster.name, settingsOf(cluster).labels));
  const shared = state.secrets.entries().map(([name]) => name);
  const page = pageOf(clusters, query, ({ name }) => name, async (cluster) => ({
    ...await loadClusterScope(store, cluster.name, settingsOf(cluster)),
    secrets: [...new Set([...shared, ...Object.keys(settingsOf(cluster).secrets)])].sort(),
  }));
  return { ...page, items: await Promise.all(page.items) };
}
