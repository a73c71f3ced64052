/** What a dry run shows of each change. Secret values are masked here. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../api/hub-api-views.ts";
import type { RouteRequest } from "../../api/hub-api.ts";
import type { ResourceItem } from "../../api/owner.ts";
import { maskSecrets } from "../../manifest/mask.ts";
import { sortKeys } from "../../util/sort-keys.ts";
import { type Content, describeItem, loadItems } from "../store/content.ts";
import {
  type ClusterRecord,
  isDeletion,
  newestOf,
  type PlacementRecord,
  type Revision,
  settingsOf,
} from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";

type Json = Record<string, unknown>;
type Parts = Map<string, Json>;

export async function addDifferences(
  store: Store,
  draft: Transaction,
  request: RouteRequest<"apply">,
  changes: Change[],
): Promise<void> {
  const read = async <T>(id: string): Promise<T> => {
    const unwritten = draft.blobs.get(id);
    return unwritten ? JSON.parse(Buffer.from(unwritten).toString()) : await store.blobs.json<T>(id);
  };
  const clusterParts = async (cluster: ClusterRecord | undefined): Promise<Parts> => {
    if (!cluster) return new Map();
    const { name, annotations, window, offlineAfter, suspend, declared } = cluster;
    const { labels, values } = settingsOf(cluster);
    const revoked = declared?.revoked || undefined;
    const spec = { values: values && await read(values), window, offlineAfter, suspend, revoked };
    return new Map([[`Cluster/${name}`, { metadata: { labels, annotations }, spec }]]);
  };
  const placementParts = async (placement?: PlacementRecord, given?: ResourceItem[]): Promise<Parts> => {
    if (!placement || isDeletion(newestOf(placement))) return new Map();
    const { name, labels, annotations } = placement;
    const content = await read<Content>(newestOf(placement).content);
    const spec = specOf(newestOf(placement), content);
    const parts: Parts = new Map([[`Placement/${name}`, { metadata: { labels, annotations }, spec }]]);
    const seen = new Map<string, number>();
    for (const item of given ?? await loadItems(store, content)) {
      const object = describeItem(item);
      const nth = seen.set(object, (seen.get(object) ?? 0) + 1).get(object)!;
      parts.set(nth === 1 ? object : `${object} (${nth})`, item.manifest ?? { ...item });
    }
    return parts;
  };

  const given = new Map(request.placements.map(({ metadata, spec }) => [metadata.name, spec.resources]));
  // Read before the first wait, while the state is still what the draft was made from.
  const records = changes.filter(({ action }) => action !== "unchanged").map((change) => ({
    change,
    clusters: [draft.before, draft.state].map(({ clusters }) => clusters.get(change.name)),
    placements: [draft.before, draft.state].map(({ placements }) => placements.get(change.name)),
  }));
  for (const { change, clusters, placements } of records) {
    change.differences = change.kind === "Cluster"
      ? compare(await clusterParts(clusters[0]), await clusterParts(clusters[1]))
      : compare(
        await placementParts(placements[0]),
        await placementParts(placements[1], given.get(change.name)),
      );
  }
}

/** A Placement's `spec` without its resources. */
export function specOf({ selectors, secrets, policy }: Revision, content: Content): Json {
  const names = Object.keys(secrets);
  return {
    ...selectors === "all" ? { allClusters: true } : { clusterSelectors: selectors },
    ...names.length > 0 && { secrets: names },
    ...policy && { rollout: policy },
    ...content.spec,
  };
}

function compare(before: Parts, after: Parts): Change["differences"] {
  const plain = (part: Json | undefined): Json | undefined =>
    part && sortKeys(JSON.parse(JSON.stringify(part)));
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((object) => {
    const [was, is] = [plain(before.get(object)), plain(after.get(object))];
    if (isDeepStrictEqual(was, is)) return [];
    return { object, before: was && masked(was, is, "before"), after: is && masked(is, was, "after") };
  });
}

/** Shows only whether each Secret value equals that of `other`. */
function masked(part: Json, other: Json | undefined, side: string): Json {
  return maskSecrets(
    part,
    (secret, counterpart) => isDeepStrictEqual(secret, counterpart) ? "***" : `*** (${side})`,
    other,
  );
}
