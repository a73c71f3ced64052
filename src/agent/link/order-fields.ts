/** Computes the Bundle fields that depend on both an order and the cluster's state. Pure. */
import type { Handover } from "../../api/handover.ts";
import type { DeliverMessage } from "../../api/wire.ts";
import { normalizePatterns } from "../../link/pattern-limits.ts";
import type { DeliveredBundle } from "./delivery-format.ts";

/**
 * Returns `spec.handover` for an order. An order that waited for a window may predate another Placement's
 * `take`, so `takenPatterns`, the objects that other Placements take from this one, are added to `release`.
 */
export function mergeHandover(
  handover: Handover | undefined,
  takenPatterns: readonly string[],
): Handover | undefined {
  if (takenPatterns.length === 0) return handover;
  return { ...handover, release: normalizePatterns([...handover?.release ?? [], ...takenPatterns]) };
}

/**
 * Returns `spec.rollbackId` for a delivery. An undo is a rollback only on a cluster that holds a revision later
 * than the restored one. A repair keeps the previous value.
 * @param previous The last Bundle that the same hub delivered.
 */
export function computeRollbackId(
  { serial, restores }: DeliverMessage,
  previous: DeliveredBundle | undefined,
): string | undefined {
  if (!previous) return undefined;
  const { delivered } = previous.stamp;
  if (delivered.serial === serial) return previous.rollbackId;
  return restores !== undefined && delivered.revision > restores ? String(serial) : undefined;
}
