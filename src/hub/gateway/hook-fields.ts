/** Computes the fields of `deliver` that belong to the `hooks` capability. */
import type { DeliverMessage } from "../../api/wire.ts";
import type { ContentCache } from "../handover/content-cache.ts";
import { selectSources } from "../handover/sources.ts";
import type { ClusterRecord, PlacementRecord, Target } from "../store/records.ts";

/**
 * Returns `restores` if the assigned delivery is an undo for this cluster. Otherwise returns `hooks: true` if
 * it has runnable hooks that differ from those in the content that the cluster holds.
 */
export async function resolveHookFields(
  contents: ContentCache,
  cluster: ClusterRecord,
  placement: PlacementRecord,
  target: Target,
): Promise<Pick<DeliverMessage, "hooks" | "restores">> {
  const revision = placement.revisions.find(({ number }) => number === target.assigned?.revision);
  // A change of values or secrets after an undo is still that undo for a cluster that has not received it.
  const origin = placement.revisions.find(({ serial }) => serial === revision?.specSerial);
  const heldRevision = target.report?.delivered?.revision ?? 0;
  if (origin?.restores !== undefined && (origin === revision || heldRevision < origin.number)) {
    return { restores: origin.restores };
  }

  const hooksDigest = revision?.summary?.hooksDigest;
  if (hooksDigest === undefined) return {};
  const { delivered } = selectSources(placement, cluster, target);
  if (delivered === undefined || delivered === "unknown") return { hooks: true };
  const held = delivered.summary ?? await contents.loadContent(delivered.content);
  return held.hooksDigest === hooksDigest ? {} : { hooks: true };
}
