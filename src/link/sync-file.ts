/**
 * Sync files, for sites without a network. Lines of text: a header with the format's version and the recipient's
 * key id, an envelope, and in a hub's file one encrypted chunk a line. Nothing else shows from outside.
 */
import { Buffer } from "node:buffer";
import {
  type AgentFile,
  agentFile,
  type Chunk,
  hubFile,
  type HubMessage,
  type PublicKeys,
} from "../api/wire.ts";
import { decrypt, encrypt, importSharedKey } from "./cipher.ts";
import { open, seal } from "./envelope.ts";
import { LinkError } from "./error.ts";
import { keyId, type KeyRing, random32 } from "./keys.ts";
import { MAX_SYNC_FILE_BYTES } from "./limits.ts";
import type { LoadChunk } from "./offers.ts";
import { readAs, readHubMessage, type Unreadable } from "./read.ts";

const FORMAT_VERSION = 1;
const HEADER = /^\uFEFF?farspoke-sync (\d+) ([\w-]+)/;
/** Enough of a file's start for `recipientOf`. */
export const SYNC_HEADER_BYTES = 128;

export const hubFileName = (cluster: string): string => `${cluster}.to-agent.farspoke`;
/** The key id keeps apart the files of boxes that still have the same default name. */
export const agentFileName = (name: string, id: string): string =>
  `${name}.${Buffer.from(id, "base64url").toString("hex", 0, 4)}.to-hub.farspoke`;

/** These also pass the names that file managers give to copies, but not their hidden side files. */
export const isHubFileName = (name: string): boolean => /^[^.].*\.to-agent\b.*\.farspoke$/i.test(name);
export const isAgentFileName = (name: string): boolean => /^[^.].*\.to-hub\b.*\.farspoke$/i.test(name);

export interface HubFileContent {
  cluster: string;
  seen: number;
  messages: HubMessage[];
}

export interface OpenedHubFile {
  cluster: string;
  seen: number;
  messages: (HubMessage | Unreadable)[];
  chunk(id: string): Promise<Chunk>;
}

export async function sealAgentFile(file: AgentFile, keys: KeyRing, hub: PublicKeys): Promise<Buffer> {
  return join(hub, [await seal("agent-file", file, keys, hub.encrypt)]);
}

/** Whether to trust the keys that signed it is for the caller to decide. */
export async function openAgentFile(
  bytes: Uint8Array,
  keys: KeyRing,
): Promise<AgentFile & { keyId: string; keys: PublicKeys }> {
  const { body, ...sender } = await open("agent-file", split(bytes, keys).next(), keys.recipient);
  return { ...readAs(agentFile, body, "the sync file"), ...sender };
}

export async function sealHubFile(
  content: HubFileContent,
  { keys, to, loadChunk }: { keys: KeyRing; to: PublicKeys; loadChunk: LoadChunk },
): Promise<Buffer> {
  const messages = content.messages.map((message) => ({ ...message, chunks: undefined }));
  const chunkIds = [
    ...new Set(messages.flatMap((message) => message.type === "deliver" ? message.content : [])),
  ];
  const chunkKey = random32();
  const key = await importSharedKey(chunkKey);
  const lines = [await seal("hub-file", { ...content, messages, chunkIds, chunkKey }, keys, to.encrypt)];
  for (const id of chunkIds) {
    const data = await loadChunk(id);
    if (!data) throw new Error(`Cannot write the sync file for "${content.cluster}": a chunk is missing`);
    lines.push((await encrypt(data, key, id)).toString("base64url"));
  }
  return join(to, lines);
}

export async function openHubFile(bytes: Uint8Array, keys: KeyRing, hub: PublicKeys): Promise<OpenedHubFile> {
  const lines = split(bytes, keys);
  const opened = await open("hub-file", lines.next(), keys.recipient);
  if (opened.keyId !== keyId(hub)) {
    throw new LinkError("UnknownHub", "The sync file is not from the hub that this agent joined");
  }
  const { cluster, seen, messages, chunkIds, chunkKey } = readAs(hubFile, opened.body, "the sync file");
  const key = await importSharedKey(chunkKey);
  const chunkLines = new Map(chunkIds.map((id) => [id, lines.next()]));
  return {
    cluster,
    seen,
    messages: messages.map(readHubMessage),
    async chunk(id: string): Promise<Chunk> {
      return {
        id,
        data: await decrypt(Buffer.from(chunkLines.get(id)?.toString() ?? "", "base64url"), key, id),
      };
    },
  };
}

/** The key id that a file is addressed to. */
export function recipientOf(bytes: Uint8Array): string {
  const [, version, recipient] = HEADER.exec(Buffer.from(bytes.subarray(0, SYNC_HEADER_BYTES)).toString()) ??
    [];
  if (!recipient) throw new LinkError("BadSyncFile", "It is not a Farspoke sync file");
  if (Number(version) !== FORMAT_VERSION) {
    throw new LinkError(
      "BadSyncFile",
      `The sync file has format ${version}, from a newer Farspoke: upgrade this one`,
    );
  }
  return recipient;
}

export function checkSyncFileSize(size: number): void {
  if (size > MAX_SYNC_FILE_BYTES) {
    throw new LinkError(
      "LimitExceeded",
      `A sync file of ${size} bytes exceeds the limit of ${MAX_SYNC_FILE_BYTES}`,
    );
  }
}

function join(to: PublicKeys, lines: string[]): Buffer {
  checkSyncFileSize(lines.reduce((size, line) => size + line.length + 1, SYNC_HEADER_BYTES));
  return Buffer.from([`farspoke-sync ${FORMAT_VERSION} ${keyId(to)}`, ...lines, ""].join("\n"));
}

/** Reads the lines after the header, one by one. Windows line ends, as a text-mode transfer leaves, are fine. */
function split(bytes: Uint8Array, keys: KeyRing): { next(): Buffer } {
  checkSyncFileSize(bytes.length);
  if (recipientOf(bytes) !== keys.id) {
    throw new LinkError("OtherRecipient", "The sync file is addressed to another hub or agent");
  }
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  let start = 0;
  const next = (): Buffer => {
    const end = file.indexOf("\n", start);
    if (end < 0) throw new LinkError("BadSyncFile", "The sync file is cut short: copy it again");
    const line = file.subarray(start, file[end - 1] === 0x0d ? end - 1 : end);
    start = end + 1;
    return line;
  };
  next();
  return { next };
}
