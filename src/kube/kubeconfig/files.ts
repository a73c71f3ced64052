import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync } from "node:fs";
import { messageOf } from "../../api/logger.ts";
import { MAX_KUBECONFIG_BYTES } from "./document.ts";
import { Rejected } from "./verdict.ts";

export type ReadFile = (path: string) => Buffer;

/** Reads a kubeconfig, or a file that one names. It stops at the size limit, also on an endless stream. */
export function readBoundedFile(path: string): Buffer {
  const chunks: Buffer[] = [];
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    for (let size = 0; size <= MAX_KUBECONFIG_BYTES;) {
      const chunk = Buffer.allocUnsafe(16384);
      const length = readSync(descriptor, chunk, 0, chunk.length, null);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      size += length;
    }
  } catch (error) {
    throw new Rejected(`Cannot read ${path}: ${messageOf(error)}`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  throw new Rejected(`${path} is larger than the limit of ${MAX_KUBECONFIG_BYTES} bytes`);
}
