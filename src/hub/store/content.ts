/** A revision's content, as it is stored: one blob that names the blobs of its chunks. */
import { describeRef } from "../../api/object.ts";
import type { ResourceItem } from "../../api/owner.ts";
import type { ClusterScope } from "../../api/scope.ts";
import { packContent, unpackContent } from "../../link/chunks.ts";
import { sortKeys } from "../../util/sort-keys.ts";
import type { BlobId, Settings } from "./records.ts";
import type { Store } from "./store.ts";
import type { Transaction } from "./transaction.ts";
import type { Vault } from "./vault.ts";

export interface Content {
  /** The fields that pass on to the Bundle. */
  spec: Record<string, unknown>;
  chunks: string[];
  /** Each item, as `Kind/namespace/name`. */
  objects: string[];
}

export interface PackedRevision {
  readsCluster: boolean;
  put(transaction: Transaction): BlobId;
}

export function chunkBlobId(vault: Vault, chunkId: string): BlobId {
  return vault.nameOf(`chunk ${chunkId}`);
}

export function describeItem({ manifest, template }: ResourceItem): string {
  const { kind, metadata: { namespace, name } } = (manifest ?? template)!;
  return describeRef({ kind, namespace: namespace ? String(namespace) : undefined, name: String(name) });
}

/** The slow part of storing content, done before its transaction. */
export async function packRevision(
  spec: Record<string, unknown>,
  resources: ResourceItem[],
): Promise<PackedRevision> {
  const items = sortKeys(resources);
  const packed = await packContent(items);
  const content: Content = {
    spec: sortKeys(spec),
    chunks: packed.content,
    objects: items.map(describeItem),
  };
  return {
    // A Farspoke resource among the manifests may expand templates of its own.
    readsCluster: items.some(({ manifest }) => !manifest || manifest.apiVersion.startsWith("farspoke.io/")),
    put(transaction: Transaction): BlobId {
      for (const { id, data } of packed.chunks) {
        transaction.blobs.set(chunkBlobId(transaction.vault, id), data);
      }
      return transaction.putJson(content);
    },
  };
}

export function loadChunk({ blobs, vault }: Store, chunkId: string): Promise<Uint8Array> {
  return blobs.read(chunkBlobId(vault, chunkId));
}

/** Returns what templates read as `cluster` for the cluster `name` with these settings. */
export async function loadClusterScope(
  store: Store,
  name: string,
  { labels, values }: Settings,
): Promise<ClusterScope> {
  return { name, labels, values: values ? await store.blobs.json(values) : {} };
}

export async function loadItems(store: Store, content: Content): Promise<ResourceItem[]> {
  const chunks = [];
  for (const id of content.chunks) chunks.push({ id, data: await loadChunk(store, id) });
  return unpackContent(chunks);
}
