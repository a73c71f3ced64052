const IMMEDIATE_REPAIR_COUNT = 5;
const INITIAL_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 300_000;
const BACKOFF_RESET_MS = 30_000;

/** Rate-limits the repair of an object that another writer keeps reverting. */
export class DriftBackoff {
  readonly #entries = new Map<string, { repairCount: number; notBefore: number; expiresAt: number }>();

  /**
   * Reserves a drift repair for `objectId`.
   * @returns 0 if the repair may start now, else the remaining backoff in milliseconds.
   */
  reserveRepair(objectId: string): number {
    const now = performance.now();
    const entry = this.#entries.get(objectId);
    if (entry && now < entry.notBefore) return entry.notBefore - now;
    const repairCount = entry && now < entry.expiresAt ? entry.repairCount + 1 : 1;
    const backoffMs = repairCount < IMMEDIATE_REPAIR_COUNT
      ? 0
      : Math.min(MAX_BACKOFF_MS, INITIAL_BACKOFF_MS * 2 ** (repairCount - IMMEDIATE_REPAIR_COUNT));
    const expiresAt = now + 2 * backoffMs + BACKOFF_RESET_MS;
    this.#entries.set(objectId, { repairCount, notBefore: now + backoffMs, expiresAt });
    return 0;
  }

  deleteExpiredEntries(): void {
    for (const [id, { expiresAt }] of this.#entries) {
      if (expiresAt < performance.now()) this.#entries.delete(id);
    }
  }
}
