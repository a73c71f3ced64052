/** The value below which `fraction` of the samples lie, by nearest rank. */
export function percentile(samples: number[], fraction: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(fraction * samples.length) - 1)];
  if (value === undefined) throw new RangeError("Cannot take a percentile of no samples");
  return value;
}

export function median(samples: number[]): number {
  const negated = samples.map((sample) => -sample);
  return (percentile(samples, 0.5) - percentile(negated, 0.5)) / 2;
}

/** The median of round-by-round ratios, in which a drift of the machine cancels. */
export function pairedRatio(samples: number[], baseline: number[]): number {
  if (samples.length !== baseline.length) return median(samples) / median(baseline);
  return median(samples.map((sample, round) => sample / baseline[round]!));
}
