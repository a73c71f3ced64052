import type { Contender } from "./contender.ts";
import type { Job } from "./jobs.ts";
import {
  atLeast,
  atMost,
  count,
  megabytes,
  type Result,
  spread,
  time,
  times,
  type Verdict,
} from "./report.ts";
import { median, pairedRatio } from "./statistics.ts";

export const PHASES = ["create", "update", "remove"] as const;
type Phase = typeof PHASES[number];

interface Sample {
  ms: number;
  cpu: number;
  serverCpu: number;
  writes: number;
  rejected: number;
}

/** What was measured of one contender. */
export interface Lane {
  name: string;
  role: Contender<Job>["role"];
  samples: Record<Phase, Sample[]>;
  memory?: { idle: number; after: number; peak: number };
  failure?: string;
}

function series(lane: Lane, phase: Phase, field: keyof Sample = "ms"): number[] {
  return lane.samples[phase].map((sample) => sample[field]);
}

function ratio(lane: Lane, baseline: Lane, phase: Phase): number {
  return pairedRatio(series(lane, phase), series(baseline, phase));
}

export function raceResult(lanes: Lane[], judged: boolean): Result {
  const floor = lanes.find(({ role }) => role === "floor")!;
  const farspoke = lanes.find(({ role }) => role === "farspoke")!;
  const finished = lanes.filter(({ failure }) => !failure);
  const peers = finished.filter(({ role }) => role === "peer" || role === "limited");

  const timings = {
    header: [
      "Phase",
      "Contender",
      "Median",
      "Spread",
      "To floor",
      "First",
      "CPU",
      "Server CPU",
      "Writes",
      "429s",
    ],
    rows: PHASES.flatMap((phase) =>
      finished.map((lane) => [
        phase,
        lane.name,
        time(median(series(lane, phase))),
        spread(series(lane, phase)),
        times(ratio(lane, floor, phase)),
        time(series(lane, phase)[0]!),
        time(median(series(lane, phase, "cpu"))),
        time(median(series(lane, phase, "serverCpu"))),
        count(median(series(lane, phase, "writes"))),
        count(median(series(lane, phase, "rejected"))),
      ])
    ),
  };
  const memory = {
    header: ["Contender", "Resident at start", "At the end", "Peak"],
    rows: lanes.filter(({ role }) => role !== "floor" && role !== "reference").map((
      { name, memory, failure },
    ) =>
      failure
        ? [name, `failed: ${failure}`]
        : [name, ...[memory!.idle, memory!.after, memory!.peak].map(megabytes)]
    ),
  };

  function verdictsOf(phase: Phase): Verdict[] {
    const verdicts = [atMost(`${phase}, to the floor`, ratio(farspoke, floor, phase), 1.25, times)];
    const [fastest] = peers.toSorted((a, b) => median(series(a, phase)) - median(series(b, phase)));
    if (fastest) {
      verdicts.push(
        atLeast(`${phase}, speed over ${fastest.name}`, ratio(fastest, farspoke, phase), 2, times),
      );
    }
    return verdicts;
  }
  return { tables: [timings, memory], verdicts: judged ? PHASES.flatMap(verdictsOf) : [] };
}
