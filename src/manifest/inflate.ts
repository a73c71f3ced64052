import { Buffer } from "node:buffer";
import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { LimitError, ManifestError } from "./errors.ts";
import { formatBytes, MAX_INPUT_BYTES } from "./limits.ts";

/** `app.tmpl.yaml` for `app.tmpl.yaml.br`. */
export function inflatedName(key: string): string {
  return key.replace(/\.(br|gz)$/, "");
}

/** Decompresses by the ending of `key`, `.br` or `.gz`; any other key's bytes come back as they are. */
export function inflate(key: string, bytes: Uint8Array, maxBytes: number = MAX_INPUT_BYTES): Uint8Array {
  const format = key.endsWith(".br") ? "Brotli" : key.endsWith(".gz") ? "gzip" : undefined;
  const tooLarge = (): LimitError =>
    new LimitError(`inflates to more than ${formatBytes(Math.max(0, maxBytes))}`, { source: key });
  let inflated = bytes;
  try {
    const options = { maxOutputLength: Math.max(1, maxBytes) };
    if (format) inflated = (format === "gzip" ? gunzipSync : unbrotli)(bytes, options);
  } catch (error) {
    throw error instanceof RangeError
      ? tooLarge()
      : new ManifestError(`not valid ${format}`, { source: key });
  }
  if (inflated.length > maxBytes) throw tooLarge();
  return inflated;
}

/**
 * Deno gives what it has of a stream that was cut short, and half a stream would prune the other half.
 * Only a whole stream leaves an added byte unread.
 */
function unbrotli(bytes: Uint8Array, options: { maxOutputLength: number }): Uint8Array {
  const padded = Buffer.concat([bytes, new Uint8Array(1)]);
  const result: unknown = brotliDecompressSync(padded, { ...options, info: true });
  const { buffer, engine } = result as { buffer: Uint8Array; engine: { bytesWritten: number } };
  if (engine.bytesWritten !== bytes.length) throw new Error("the stream does not end where its bytes do");
  return buffer;
}
