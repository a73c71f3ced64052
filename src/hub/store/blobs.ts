import type { BlobId } from "./records.ts";
import type { Database } from "./schema.ts";
import type { Vault } from "./vault.ts";

const CACHE_BYTES = 64 * 1024 * 1024;
/** What an entry costs beside its content. */
const ENTRY_BYTES = 512;

/** Reads and decrypts blobs. A fleet that asks for one at once costs one read. */
export class Blobs {
  readonly #cache = new Map<BlobId, { content: Promise<Buffer>; bytes: number }>();
  readonly #parsed = new WeakMap<Buffer, unknown>();
  #bytes = 0;

  constructor(private readonly db: Database, private readonly vault: Vault) {}

  read(id: BlobId): Promise<Buffer> {
    const cached = this.#cache.get(id);
    if (cached) return cached.content;
    const entry = { content: this.#load(id), bytes: 0 };
    this.#cache.set(id, entry);
    entry.content.then(({ length }) => {
      this.#bytes += entry.bytes = length + ENTRY_BYTES;
      this.#evict();
    }, () => this.#cache.delete(id));
    return entry.content;
  }

  /** Callers share the value, and must not change it. */
  async json<T>(id: BlobId): Promise<T> {
    const content = await this.read(id);
    if (!this.#parsed.has(content)) this.#parsed.set(content, JSON.parse(content.toString()));
    return this.#parsed.get(content) as T;
  }

  async #load(id: BlobId): Promise<Buffer> {
    const row = await this.db.selectFrom("blobs").select("body").where("id", "=", id).executeTakeFirst();
    if (!row) throw new Error(`Cannot read blob ${id}: it is not in the database`);
    return this.vault.open(id, row.body);
  }

  #evict(): void {
    for (const [id, { bytes }] of this.#cache) {
      if (this.#bytes <= CACHE_BYTES) return;
      if (bytes === 0) continue;
      this.#cache.delete(id);
      this.#bytes -= bytes;
    }
  }
}
