const CHEAP_MS = 100;
const REUSE_FACTOR = 10;
const MAX_REUSE_MS = 5000;

/** Reuses a costly answer for a while, so that many dashboards on a large fleet take little of the hub's time. */
export function reusingWhenCostly<T>(compute: () => T): () => T {
  let last: { value: T; until: number } | undefined;
  return () => {
    const started = performance.now();
    if (last && started < last.until) return last.value;
    const value = compute();
    const cost = performance.now() - started;
    last = cost < CHEAP_MS
      ? undefined
      : { value, until: started + Math.min(MAX_REUSE_MS, cost * REUSE_FACTOR) };
    return value;
  };
}
