/** Loads and compiles each content once, however many clusters get it. */
import { type Content, loadItems } from "../store/content.ts";
import type { BlobId } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { type CompiledDeclarations, compileDeclarations } from "./declarations.ts";
import { digestHooks } from "./summary.ts";

/** The bound on the total weight of the cache. A content weighs its item count plus `ENTRY_WEIGHT`. */
const MAX_CACHE_WEIGHT = 200_000;
const ENTRY_WEIGHT = 10;

export interface IndexedContent extends CompiledDeclarations {
  hooksDigest?: string;
}

/** A least-recently-used cache of `IndexedContent` by content id. */
export class ContentCache {
  readonly #store: Store;
  /** Least recently used first. `weight` is 0 while an entry is loading. */
  readonly #entries = new Map<BlobId, { content: Promise<IndexedContent>; weight: number }>();
  #totalWeight = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  loadContent(id: BlobId): Promise<IndexedContent> {
    const entry = this.#entries.get(id) ?? { content: this.#indexContent(id), weight: 0 };
    this.#entries.delete(id);
    this.#entries.set(id, entry);
    return entry.content;
  }

  async #indexContent(id: BlobId): Promise<IndexedContent> {
    try {
      const content = await this.#store.blobs.json<Content>(id);
      const items = await loadItems(this.#store, content);
      const indexed = {
        ...compileDeclarations(content.spec, items),
        hooksDigest: digestHooks(items, this.#store.vault),
      };
      this.#totalWeight += this.#entries.get(id)!.weight = items.length + ENTRY_WEIGHT;
      this.#evictEntries();
      return indexed;
    } catch (error) {
      this.#entries.delete(id);
      throw error;
    }
  }

  #evictEntries(): void {
    for (const [id, { weight }] of this.#entries) {
      if (this.#totalWeight <= MAX_CACHE_WEIGHT) return;
      if (weight > 0) this.#entries.delete(id);
      this.#totalWeight -= weight;
    }
  }
}
