import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { brotliCompressSync } from "node:zlib";
import * as fc from "fast-check";
import { MAX_CONTENT_BYTES } from "../../src/api/wire.ts";
import {
  cut,
  inflateChunk,
  MAX_CHUNK_BYTES,
  MIN_CHUNK_BYTES,
  packContent,
  unpackContent,
} from "../../src/link/chunks.ts";
import { sha256 } from "../../src/link/digest.ts";

const noise = (seed: number, outputLength: number) =>
  createHash("shake128", { outputLength }).update(`${seed}`).digest();
const item = (data: unknown) => ({
  manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data },
});

Deno.test("any bytes are cut into pieces within the bounds that join up again", async () => {
  const run = fc.oneof(
    fc.tuple(fc.nat(), fc.integer({ min: 1, max: 300_000 })).map(([seed, size]) => noise(seed, size)),
    fc.tuple(fc.nat(600_000), fc.string({ minLength: 1 })).map(([size, fill]) => Buffer.alloc(size, fill)),
  );
  await fc.assert(
    fc.property(fc.array(run, { maxLength: 4 }), (runs) => {
      const bytes = Buffer.concat(runs);
      const pieces = [...cut(bytes)];
      assert.ok(Buffer.concat(pieces).equals(bytes));
      assert.ok(pieces.every(({ length }) => length > 0 && length <= MAX_CHUNK_BYTES));
      assert.ok(pieces.slice(0, -1).every(({ length }) => length >= MIN_CHUNK_BYTES));
    }),
    { seed: 1, numRuns: 60 },
  );
});

Deno.test("an insertion, deletion or change anywhere makes only a few new chunks", async () => {
  const before = noise(0, 3_000_000);
  const known = new Set([...cut(before)].map(sha256));
  assert.ok(known.size > 30);
  await fc.assert(
    fc.property(
      fc.nat(before.length),
      fc.nat(200),
      fc.uint8Array({ maxLength: 200 }),
      (at, removed, added) => {
        const after = Buffer.concat([before.subarray(0, at), added, before.subarray(at + removed)]);
        assert.ok([...cut(after)].filter((piece) => !known.has(sha256(piece))).length <= 3);
      },
    ),
    { seed: 2, numRuns: 40 },
  );
});

Deno.test("cuts stay where they are from release to release, so an upgrade resends nothing", () => {
  assert.deepEqual([...cut(noise(0, 300_000))].map(({ length }) => length), [
    60335,
    54586,
    36362,
    62614,
    86103,
  ]);
});

Deno.test("items come back as they were packed, also when a cut falls inside a character", async () => {
  const long = fc.tuple(fc.string({ unit: "grapheme", minLength: 1 }), fc.nat(20_000)).map(([text, n]) =>
    text.repeat(n)
  );
  await fc.assert(
    fc.asyncProperty(fc.array(fc.oneof(fc.jsonValue(), long), { maxLength: 5 }), async (values) => {
      const items = JSON.parse(JSON.stringify(values.map(item)));
      const { content, chunks } = await packContent(items);
      assert.equal(chunks.length, new Set(content).size);
      assert.deepEqual(unpackContent(content.map((id) => chunks.find((chunk) => chunk.id === id)!)), items);
    }),
    { seed: 3, numRuns: 40 },
  );
});

Deno.test("content past the limit, and a chunk that is wrong or inflates too far, are refused", async () => {
  await assert.rejects(packContent([item("x".repeat(MAX_CONTENT_BYTES))]), /above the limit/);
  const large = Buffer.alloc(MAX_CHUNK_BYTES + 1);
  for (const data of [brotliCompressSync(large), brotliCompressSync("other"), Buffer.from("not brotli")]) {
    assert.throws(() => inflateChunk({ id: sha256(large), data }), { reason: "InvalidDelivery" });
  }
});
