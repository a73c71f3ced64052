import type { Result } from "./report.ts";

export interface Settings<Size extends string = string> {
  sizes: Record<Size, number>;
  runs: number;
  /** Set for the scenarios that have a `duration`. */
  durationMs: number;
  /** The peers to run, by name. */
  peers: string[];
  /** Whether peers also run at their default rate limits. */
  peerDefaults: boolean;
}

export interface Scenario<Size extends string = string> {
  name: string;
  summary: string;
  /** Each size at full scale, and under `--small`. */
  sizes: Record<Size, [full: number, small: number]>;
  duration?: [full: string, small: string];
  run(settings: Settings<Size>): Promise<Result>;
}

/** Infers the names of the sizes. */
export function scenario<Size extends string>(definition: Scenario<Size>): Scenario<Size> {
  return definition;
}
