/** When to dial again. */

const FIRST_CEILING_MS = 1000;
export const LAST_CEILING_MS = 30_000;
const LAST_REFUSED_CEILING_MS = 30 * 60_000;

/** Full jitter: anywhere between nothing and a ceiling that doubles with each failure in a row. */
export function redialDelay(failures: number, random: () => number = Math.random): number {
  return random() * Math.min(LAST_CEILING_MS, FIRST_CEILING_MS * 2 ** failures);
}

/** A refusal costs a whole handshake on a metered link, so the ceiling is a tenth of how long it has stood. */
export function refusedDelay(refusedForMs: number, random: () => number = Math.random): number {
  return random() * Math.min(LAST_REFUSED_CEILING_MS, Math.max(LAST_CEILING_MS, refusedForMs / 10));
}
