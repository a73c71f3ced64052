/**
 * Serials order deliveries. A revision's serial is the time of the operator's change, so one made after a restore
 * is above whatever the lost state gave out, even to clusters that have not reported yet.
 */
import { highestSerial } from "../../api/wire.ts";
import { hubOf, newestOf, type PlacementRecord, type Target, updateHub } from "../store/records.ts";
import type { Transaction } from "../store/transaction.ts";

/** The serials between two revisions' are for repeated deliveries of the first. */
const STEP = 1000;
/** A serial further ahead of the clock than this is an agent's invention, and moves nobody's numbering. */
const MAX_LEAD_MS = 10 * 365 * 86_400_000;

export function serialAt(time: number): number {
  return time * STEP;
}

/** The serial of the revision that a delivery's serial came from. */
export function baseOf(serial: number): number {
  return serial - serial % STEP;
}

export function isCredible(serial: number, now: number): boolean {
  return serial < serialAt(now + MAX_LEAD_MS);
}

export function nextSerial({ state, now }: Transaction, reported: number[] = []): number {
  const highest = reported.filter((serial) => isCredible(serial, now))
    .reduce((a, b) => Math.max(a, b), hubOf(state).lastSerial);
  const serial = Math.max(serialAt(now), baseOf(highest) + STEP);
  updateHub(state, { lastSerial: serial });
  return serial;
}

/** Whether the agent has carried out a tombstone that covers the assigned delivery, and so would ignore it. */
export function wasRemoved({ assigned, report }: Target): boolean {
  return assigned?.delivery !== undefined && (report?.removed ?? -1) >= assigned.serial;
}

/** Whether the agent holds a delivery or tombstone that this hub has no memory of, and no operator has overruled since. */
export function isAhead(placement: PlacementRecord | undefined, target: Target | undefined): boolean {
  const held = highestSerial(target?.report);
  if (
    placement && target && wasRemoved(target) && newestOf(placement).specSerial <= (target.removedAsOf ?? -1)
  ) return true;
  if (held < 0 || held === target?.assigned?.serial) return false;
  if (!placement) return true;
  const base = baseOf(held);
  return base > Math.max(newestOf(placement).specSerial, placement.forgotten) &&
    !placement.revisions.some(({ serial }) => serial === base);
}
