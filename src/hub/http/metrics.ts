/** `/metrics`, computed afresh for each scrape so that a deleted record's series go with it. */
import process from "node:process";
import { Counter, Gauge, Registry } from "prom-client";
import { CLUSTER_STATES, ROLLOUT_PHASES, TARGET_STATES } from "../../api/hub-api-views.ts";
import { VERSION } from "../../version.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { hubOf, presenceOf } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { lastSeenOf } from "../views/clusters.ts";
import { countBy } from "../views/paging.ts";
import { livePlacements, placementSummary } from "../views/placements.ts";
import { connectionOf } from "../views/targets.ts";

export interface MetricsSources {
  store: Store;
  gateway: Gateway;
  /** When the hub's own CA, or the certificate that it was given, expires. */
  certificateExpiry(): number | undefined;
}

export async function metricsResponse(
  { store: { state }, gateway, certificateExpiry }: MetricsSources,
): Promise<Response> {
  const registry = new Registry();
  const now = Date.now();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name: `farspoke_hub_${name}`, help, labelNames, registers: [registry] });

  gauge("build_info", "The hub's version.", "version").set({ version: VERSION }, 1);
  gauge("resident_memory_bytes", "This replica's resident memory.").set(process.memoryUsage.rss());
  gauge("connected_agents", "Agents connected to this replica.").set(gateway.connected);
  gauge("restore_pending", "1 until an admin confirms a restore.").set(hubOf(state).restore ? 1 : 0);
  const expiry = certificateExpiry();
  if (expiry !== undefined) {
    gauge("ca_expiry_timestamp_seconds", "When the hub's own CA, or its given certificate, expires.")
      .set(expiry / 1000);
  }
  const bytes = new Counter({
    name: "farspoke_hub_link_bytes_total",
    help: "WebSocket payload between this replica and agents.",
    labelNames: ["direction"],
    registers: [registry],
  });
  for (const [direction, total] of Object.entries(gateway.bytes)) bytes.inc({ direction }, total);

  const clusters = state.clusters.values();
  const byState = gauge("clusters", "Clusters by state.", "state");
  const counts = countBy(CLUSTER_STATES, clusters.map((cluster) => connectionOf(state, cluster, now)));
  for (const state of CLUSTER_STATES) byState.set({ state }, counts[state]);
  const lastSeen = gauge(
    "cluster_last_seen_timestamp_seconds",
    "When a cluster was last heard from.",
    "cluster",
  );
  for (const { name } of clusters) {
    const time = lastSeenOf(presenceOf(state, name), now);
    if (time !== undefined) lastSeen.set({ cluster: name }, time / 1000);
  }

  const targets = gauge("placement_clusters", "A Placement's clusters by state.", "placement", "state");
  const phases = gauge("rollout_phase", "1 for the phase that a rollout is in.", "placement", "phase");
  const paused = gauge("rollout_paused", "1 while a rollout is paused or has failed.", "placement");
  for (const record of livePlacements(state)) {
    const { name: placement, clusters, phase: current } = placementSummary(state, record);
    for (const state of TARGET_STATES) targets.set({ placement, state }, clusters[state]);
    for (const phase of ROLLOUT_PHASES) phases.set({ placement, phase }, Number(phase === current));
    paused.set({ placement }, Number(current === "Paused" || current === "Failed"));
  }
  return new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } });
}
