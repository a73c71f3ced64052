/** How the CLI and the dashboard word what the hub's API answers. It runs in browsers too. */
import type { ClusterSummary, PlacementSummary, TargetCounts, TargetState } from "./hub-api-views.ts";

export type Tone = "good" | "busy" | "warn" | "bad" | "away" | "idle";

const STATES_BY_TONE: Record<Tone, string[]> = {
  good: ["Ready", "Online", "Complete", "Done", "True", "created"],
  busy: ["Progressing", "Soaking", "Active", "Rolling", "Removing", "configured"],
  warn: ["AwaitingPromotion", "Paused", "Ahead", "Warning", "Unknown"],
  bad: ["Failed", "False", "NotReady", "Revoked", "deleted"],
  away: ["Offline", "Stale"],
  idle: [],
};

const TONES = new Map(
  Object.entries(STATES_BY_TONE).flatMap(([tone, states]) => states.map((state) => [state, tone as Tone])),
);

/** The colour of a state, a phase or an action. */
export function toneOf(state: string): Tone {
  return TONES.get(state) ?? "idle";
}

/** One word for a cluster: its health while it is online, and otherwise why that is unknown. */
export function clusterStatus({ state, health }: ClusterSummary): string {
  return state === "Online" ? health : state;
}

const BAR_ORDER: TargetState[] = ["Ready", "Progressing", "Removing", "Failed", "Ahead", "Stale", "Waiting"];

/** The states that some cluster is in, with how many, in the order of a progress bar. */
export function countsByState(counts: TargetCounts): [TargetState, number][] {
  return BAR_ORDER.filter((state) => counts[state] > 0).map((state) => [state, counts[state]]);
}

export function phaseOf({ deleting, phase }: PlacementSummary): string {
  return deleting && phase === "Progressing" ? "Removing" : phase;
}

/** `45s`, `12m`, `3h20m`, `9d`. */
export function span(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 120) return `${seconds}s`;
  if (minutes < 120) return `${minutes}m`;
  if (hours < 48) return `${hours}h${minutes % 60 > 0 ? `${minutes % 60}m` : ""}`;
  return `${Math.floor(hours / 24)}d`;
}

export function ago(time: string | undefined): string {
  return time === undefined ? "never" : `${span(Date.now() - Date.parse(time))} ago`;
}

/** A fact or a value on one line. */
export function inline(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function labelPairs(labels: Record<string, string> = {}): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`).sort();
}
