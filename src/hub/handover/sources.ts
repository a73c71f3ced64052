/** Selects, from the records alone, the contents that matter for one Placement on one cluster. Pure. */
import type { DeliveryId } from "../../api/wire.ts";
import { getOldestHeldRevision } from "../rollout/retention.ts";
import { wantOf } from "../rollout/wants.ts";
import {
  type BlobId,
  type ClusterRecord,
  type ContentSummary,
  type Delivery,
  isDeletion,
  newestOf,
  type PlacementRecord,
  type Revision,
  type Settings,
  settingsOf,
  type Target,
} from "../store/records.ts";

/** A stored content, with the cluster settings that its templates read. */
export interface StoredSource {
  content: BlobId;
  summary?: ContentSummary;
  /** Absent if the hub no longer stores them. */
  settings?: Settings;
}

/** `unknown` is content that the hub does not store. */
export type Source = StoredSource | "unknown";

/** The counterpart of `PlacementObjects` before any content is loaded. */
export interface PlacementSources {
  name: string;
  history: { source: Source; isReported: boolean }[];
  applied?: Source;
  delivered?: Source;
  assigned?: StoredSource;
  newest?: StoredSource;
}

/** Returns the revisions whose content is stored. That of a deletion may have been collected. */
function listStoredRevisions({ revisions }: PlacementRecord): Revision[] {
  return revisions.filter((revision) => !isDeletion(revision));
}

/** Reports whether the cluster holds nothing but the newest revision's delivery, or is about to. */
export function isUpToDate(placement: PlacementRecord, { assigned, report }: Target): boolean {
  return assigned?.delivery !== undefined && assigned.revision === newestOf(placement).number &&
    report?.otherHub === undefined &&
    (report?.applied
      ? report.applied.serial === assigned.serial
      : assigned.firstRevision === assigned.revision &&
        (report?.delivered?.serial ?? assigned.serial) === assigned.serial);
}

export function selectSources(
  placement: PlacementRecord,
  cluster: ClusterRecord,
  target: Target | undefined,
): PlacementSources {
  const revisions = listStoredRevisions(placement);
  const { assigned, report } = target ?? {};

  function resolveDelivery({ content, settings }: Delivery): StoredSource {
    const summary = revisions.findLast((revision) => revision.content === content)?.summary;
    return { content, summary, settings: settingsOf(cluster, settings) };
  }

  // An agent's digest is resolved only among this Placement's own contents.
  function resolveReported({ digest = "" }: DeliveryId): Source {
    if (digest === assigned?.delivery?.digest) return resolveDelivery(assigned.delivery);
    const [content, settingsDigest] = digest.split(".");
    const revision = revisions.findLast((revision) => revision.content === content);
    const settings = cluster.settings.find(({ digest }) => digest === settingsDigest);
    return revision ? { content: revision.content, summary: revision.summary, settings } : "unknown";
  }

  const [applied, delivered] = [report?.applied, report?.delivered].map((id) => id && resolveReported(id));
  const assignedSource = assigned?.delivery && resolveDelivery(assigned.delivery);
  const newestDelivery = wantOf(newestOf(placement), cluster, target)?.delivery;

  // The cluster may have received any revision since the oldest that it holds, without reporting it.
  const oldestRevision = getOldestHeldRevision(target);
  const history: (PlacementSources["history"][number] & { revision: number })[] = revisions
    .filter(({ number }) => number >= oldestRevision && number <= (assigned?.revision ?? 0))
    .map(({ number, content, summary, asOf }) => ({
      source: { content, summary, settings: settingsOf(cluster, Math.max(asOf, assigned!.joined)) },
      isReported: false,
      revision: number,
    }));
  const isReported = report?.otherHub === undefined;
  if (applied) history.push({ source: applied, isReported, revision: report!.applied!.revision });
  if (delivered) history.push({ source: delivered, isReported, revision: report!.delivered!.revision });
  if (assignedSource) {
    history.push({ source: assignedSource, isReported: false, revision: assigned!.revision });
  }
  return {
    name: placement.name,
    history: history.sort((first, second) => first.revision - second.revision),
    applied,
    delivered,
    assigned: assignedSource,
    newest: newestDelivery && resolveDelivery(newestDelivery),
  };
}

function hasSameObjects(source: Source, current: StoredSource): boolean {
  if (source === "unknown") return false;
  const hasSameItems = source.content === current.content ||
    (source.summary !== undefined && source.summary.objectsDigest === current.summary?.objectsDigest);
  const hasConstantNames = current.summary !== undefined && !current.summary.hasTemplatedNames;
  return hasSameItems && (hasConstantNames || source.settings?.digest === current.settings?.digest);
}

/** Returns false if the digests prove that `current` declares every object in `history`. */
export function canDropObjects({ history }: PlacementSources, current: StoredSource | undefined): boolean {
  return history.some(({ source }) => !current || !hasSameObjects(source, current));
}
