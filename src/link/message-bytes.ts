/** A message as bytes: the length of its JSON, the JSON, then the raw bytes of its `chunks`. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { isRecord } from "../api/object.ts";
import { type Chunk, MAX_CHUNKS, natural } from "../api/wire.ts";
import { LinkError } from "./error.ts";
import { readAs, readJson } from "./read.ts";

export interface Message {
  type: string;
  chunks?: Chunk[];
}

const chunkSizes = v.pipe(v.array(v.looseObject({ size: natural })), v.maxLength(MAX_CHUNKS));

export function encodeMessage(message: Message): Buffer {
  const chunks = message.chunks?.map(({ id, data }) => ({ id, size: data.length }));
  const json = Buffer.from(JSON.stringify({ ...message, chunks }));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json, ...message.chunks?.map(({ data }) => data) ?? []]);
}

export function decodeMessage(bytes: Buffer): unknown {
  let offset = 0;
  const take = (size: number): Buffer => {
    if (offset + size > bytes.length) {
      throw new LinkError("ProtocolError", "Cannot read a message: it is cut short");
    }
    return bytes.subarray(offset, offset += size);
  };
  const message = readJson(take(take(4).readUInt32BE()), "a message");
  if (!isRecord(message) || message.chunks === undefined) return message;
  const chunks = readAs(chunkSizes, message.chunks, "a message's chunks");
  return { ...message, chunks: chunks.map(({ size, ...chunk }) => ({ ...chunk, data: take(size) })) };
}
