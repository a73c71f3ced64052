/** Views of the whole fleet. */
import {
  CLUSTER_HEALTHS,
  CLUSTER_STATES,
  type FleetSummary,
  type RestoreStatus,
  ROLLOUT_PHASES,
} from "../../api/hub-api-views.ts";
import { VERSION } from "../../version.ts";
import { errandOf } from "../gateway/outbox.ts";
import { advance } from "../rollout/advance.ts";
import { isAhead } from "../rollout/serials.ts";
import { hubOf, presenceOf, type State, updateHub } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { clusterSummarizer } from "./clusters.ts";
import { countBy, iso } from "./paging.ts";
import { livePlacements, placementSummary } from "./placements.ts";

const MAX_LABEL_KEYS = 100;
const MAX_LABEL_VALUES = 50;

export function fleetSummary(state: State): FleetSummary {
  const clusters = state.clusters.values().map(clusterSummarizer(state));
  const labels = new Map<string, Set<string>>();
  for (const cluster of clusters) {
    for (const [key, value] of Object.entries(cluster.labels)) {
      if (!labels.has(key) && labels.size < MAX_LABEL_KEYS) labels.set(key, new Set());
      const values = labels.get(key);
      if (values && values.size < MAX_LABEL_VALUES) values.add(value);
    }
  }
  const { total: _, ...health } = countBy(CLUSTER_HEALTHS, clusters.map(({ health }) => health));
  return {
    version: VERSION,
    clusters: countBy(CLUSTER_STATES, clusters.map(({ state }) => state)),
    health,
    placements: countBy(
      ROLLOUT_PHASES,
      livePlacements(state).map((one) => placementSummary(state, one).phase),
    ),
    labels: Object.fromEntries([...labels].map(([key, values]) => [key, [...values].sort()])),
    restorePending: hubOf(state).restore !== undefined,
  };
}

/** Rehearses the confirmation, and lists what it would send and what it would leave. */
export function restoreStatus(store: Store): RestoreStatus {
  const { restore } = hubOf(store.state);
  if (!restore) return { pending: false, unheard: [], differences: [] };
  const draft = store.draft();
  const { state } = draft;
  updateHub(state, { restore: undefined });
  for (const [name] of state.placements.entries()) advance(draft, name);

  const status: RestoreStatus = {
    pending: true,
    backupTime: iso(restore.backupTime),
    unheard: [],
    differences: [],
  };
  const clusters = state.clusters.values().filter(({ enrolment }) => enrolment && !enrolment.revoked);
  for (const cluster of clusters.map(({ name }) => name).sort()) {
    if ((presenceOf(state, cluster).lastSynced ?? 0) < restore.at) status.unheard.push(cluster);
    for (const [placement, target] of state.targets.entries(cluster)) {
      const errand = errandOf(state, state.clusters.get(cluster)!, placement, target);
      const assignment = errand?.type === "assign" ? errand.assignment : undefined;
      if (!assignment && !isAhead(state.placements.get(placement), target)) continue;
      status.differences.push({
        cluster,
        placement,
        hubRevision: target.assigned?.revision,
        clusterRevision: target.report?.delivered?.revision,
        effect: !assignment ? "Keep" : assignment.delivery ? "Deliver" : "Remove",
      });
    }
  }
  return status;
}
