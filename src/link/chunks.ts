/** A delivery's content, cut where the bytes themselves say, so that an edit changes only the chunks around it. */
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { brotliCompress, brotliDecompressSync, constants } from "node:zlib";
import type { ResourceItem } from "../api/owner.ts";
import { type Chunk, MAX_CHUNKS, MAX_CONTENT_BYTES } from "../api/wire.ts";
import { sha256 } from "./digest.ts";
import { LinkError } from "./error.ts";

export const MIN_CHUNK_BYTES = MAX_CONTENT_BYTES / MAX_CHUNKS;
export const MAX_CHUNK_BYTES = 256 * 1024;
/** A cut falls where this many top bits of the rolling hash are zero: on average 32 KiB past the minimum. */
const CUT_BITS = 15;
/** The hash forgets a byte after this many more. */
const HASH_WINDOW = 32;

const GEAR = Int32Array.from(
  { length: 256 },
  (_, byte) => createHash("sha256").update(Uint8Array.of(byte)).digest().readInt32BE(),
);

export interface PackedContent {
  /** The chunks' ids in order. One may repeat. */
  content: string[];
  /** Each chunk once. */
  chunks: Chunk[];
  /** The size before compression. */
  bytes: number;
}

export function* cut(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    const earliest = start + MIN_CHUNK_BYTES;
    const latest = Math.min(bytes.length, start + MAX_CHUNK_BYTES);
    let hash = 0;
    for (end = Math.min(latest, earliest - HASH_WINDOW); end < latest;) {
      hash = ((hash << 1) + GEAR[bytes[end++]!]!) | 0;
      if (hash >>> (32 - CUT_BITS) === 0 && end >= earliest) break;
    }
    yield bytes.subarray(start, end);
  }
}

export async function packContent(items: readonly ResourceItem[]): Promise<PackedContent> {
  const bytes = Buffer.from(items.map((item) => `${JSON.stringify(item)}\n`).join(""));
  if (bytes.length > MAX_CONTENT_BYTES) {
    throw new RangeError(`Its resources are ${bytes.length} bytes, above the limit of ${MAX_CONTENT_BYTES}`);
  }
  const content: string[] = [];
  const chunks = new Map<string, Chunk>();
  for (const piece of cut(bytes)) {
    const id = sha256(piece);
    content.push(id);
    if (chunks.has(id)) continue;
    const data = await promisify(brotliCompress)(piece, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
    chunks.set(id, { id, data });
  }
  return { content, chunks: [...chunks.values()], bytes: bytes.length };
}

/** A chunk's bytes, checked against its id. */
export function inflateChunk({ id, data }: Chunk): Buffer {
  try {
    const bytes = brotliDecompressSync(data, { maxOutputLength: MAX_CHUNK_BYTES });
    if (sha256(bytes) === id) return bytes;
  } catch { /* Reported below, with a wrong digest. */ }
  throw new LinkError("InvalidDelivery", "A chunk is damaged, too large, or not the one that its id names");
}

/** The items of content that `packContent` made, given its chunks in order. */
export function unpackContent(chunks: readonly Chunk[]): ResourceItem[] {
  const lines = Buffer.concat(chunks.map(inflateChunk)).toString().split("\n");
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
