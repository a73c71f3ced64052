import * as v from "valibot";

const DURATION = /^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$/;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
const HINT = "must be a duration such as 30s, 10m, 1h30m or 7d";

export const duration = v.pipe(v.string(HINT), v.maxLength(32), v.regex(DURATION, HINT));

/** Milliseconds in a duration such as `1h30m`. */
export function parseDuration(text: string): number {
  if (!DURATION.test(text)) throw new RangeError(`"${text}" ${HINT}`);
  let total = 0;
  for (const [, amount, unit] of text.matchAll(/([0-9.]+)([a-z]+)/g)) {
    total += Number(amount) * UNIT_MS[unit!]!;
  }
  return total;
}
