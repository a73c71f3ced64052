/** Which CAs belong in the bundle: the source's, and those that it held within the overlap. Pure. */
import type { CAInjectionStatus } from "../../api/ca-injection.ts";
import { timestamp } from "../../api/status.ts";
import { readCertificates } from "../../manifest/pem.ts";
import type { Trusted } from "./state.ts";

/** In a source; and as many again that were replaced. */
export const MAX_CERTIFICATES = 256;
const MOST_SHOWN = 16;

export function nextTrusted(before: Trusted[], current: string[], overlapMs: number, now: number): Trusted[] {
  const inSource = new Set(current);
  const replaced = before
    .filter(({ pem }) => !inSource.has(pem))
    // A time in the future was read from a wrong clock, and must not keep a CA trusted for years.
    .map(({ pem, replacedAt = now }) => ({ pem, replacedAt: Math.min(replacedAt, now) }))
    .filter(({ replacedAt }) => now < replacedAt + overlapMs)
    .sort((a, b) => b.replacedAt - a.replacedAt);
  return [...[...inSource].sort().map((pem) => ({ pem })), ...replaced.slice(0, MAX_CERTIFICATES)];
}

/** When the next replaced CA is to be dropped; Infinity if there is none. */
export function nextDrop(trusted: Trusted[], overlapMs: number): number {
  return Math.min(...trusted.map(({ replacedAt = Infinity }) => replacedAt + overlapMs));
}

export function describeTrusted(trusted: Trusted[], overlapMs: number): CAInjectionStatus["certificates"] {
  return trusted.slice(0, MOST_SHOWN).flatMap(({ pem, replacedAt }) =>
    readCertificates(pem).map(({ fingerprint, notAfter }) => ({
      fingerprint,
      notAfter: timestamp(notAfter.getTime()),
      trustedUntil: replacedAt === undefined ? undefined : timestamp(replacedAt + overlapMs),
    }))
  );
}
