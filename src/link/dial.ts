/** The agent's end of the handshake. */
import { Buffer } from "node:buffer";
import type { Agent } from "node:http";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { WebSocket } from "ws";
import {
  CAPABILITIES,
  challenge,
  type Enrolment,
  helloAnswer,
  LINK_PATH,
  MAX_HEARTBEAT_MS,
  MIN_HEARTBEAT_MS,
  negotiateCapabilities,
  PROTOCOL_VERSION,
  type PublicKeys,
} from "../api/wire.ts";
import { Channel } from "./channel.ts";
import { importSharedKey } from "./cipher.ts";
import { open, seal } from "./envelope.ts";
import { LinkError } from "./error.ts";
import { keyId, type KeyRing, throwawayRecipient } from "./keys.ts";
import { DEFAULT_HEARTBEAT_MS, HANDSHAKE_TIMEOUT_MS, MAX_BACKLOG_BYTES, MAX_FRAME_BYTES } from "./limits.ts";
import { readAs, readHubMessage, readJson } from "./read.ts";
import { type AgentSession, Session } from "./session.ts";

export interface DialOptions {
  /** The hub's `https://` or `wss://` URL. */
  url: string;
  /** The PEM certificates to trust. Default: the runtime's own. */
  ca?: string | string[];
  /** A host name that the certificate may have in place of the one dialled. */
  otherHostname?: string;
  /** Opens the connection, as through a proxy. */
  agent?: Agent;
  hub: PublicKeys;
  keys: KeyRing;
  instance: string;
  enrolment?: Enrolment;
  /** The capability names to offer. Default: `CAPABILITIES`. */
  capabilities?: readonly string[];
  /** Default: 30 s. */
  heartbeatMs?: number;
  /** Gives up the attempt. It does not end the session that an attempt has made. */
  signal?: AbortSignal;
}

/** The hub itself said no, as opposed to being out of reach. */
export class Refused extends LinkError {}

/** The address of a hub's WebSocket. Throws for a URL that would not use TLS. */
export function linkUrl(hubUrl: string): URL {
  const url = URL.parse(hubUrl);
  if (url?.protocol !== "https:" && url?.protocol !== "wss:") {
    throw new LinkError("InvalidHubUrl", "The hub's URL must start with https:// or wss://");
  }
  return new URL(`wss://${url.host}${url.pathname.replace(/\/+$/, "")}${LINK_PATH}`);
}

/** One attempt to reach the hub. Rejects with a `LinkError`. */
export async function dialHub(options: DialOptions): Promise<AgentSession> {
  const { ca, agent, otherHostname, signal } = options;
  signal?.throwIfAborted();
  const eitherName = (hostname: string, certificate: PeerCertificate): Error | undefined =>
    checkServerIdentity(otherHostname!, certificate) && checkServerIdentity(hostname, certificate);
  // The types of ws have this option return a boolean, but it goes to node:tls, which wants an Error.
  const names: object = otherHostname === undefined ? {} : { checkServerIdentity: eitherName };
  const channel = new Channel(
    new WebSocket(linkUrl(options.url), {
      ...names,
      ca,
      agent,
      maxPayload: MAX_FRAME_BYTES,
      perMessageDeflate: false,
    }),
  );
  // Deliveries may follow the welcome before it has been opened.
  channel.backlogLimit = MAX_BACKLOG_BYTES;
  const cancel = (): void => channel.abort("Cancelled", "The attempt was given up");
  const late = `The hub did not answer in ${HANDSHAKE_TIMEOUT_MS / 1000} s`;
  signal?.addEventListener("abort", cancel);
  try {
    return await channel.handshake(() => handshake(channel, options), late);
  } finally {
    signal?.removeEventListener("abort", cancel);
  }
}

async function handshake(channel: Channel, options: DialOptions): Promise<AgentSession> {
  const { hub, keys, instance, enrolment, capabilities = CAPABILITIES } = options;
  const hubId = keyId(hub);
  const offered = readAs(challenge, readJson(await channel.read(), "the challenge"), "the challenge");
  if (offered.hub !== hubId) throw otherHub();

  const recipient = await throwawayRecipient();
  const wanted = Math.round(options.heartbeatMs ?? DEFAULT_HEARTBEAT_MS);
  const hello = {
    protocol: PROTOCOL_VERSION,
    nonce: offered.nonce,
    replyKey: recipient.publicKey,
    instance,
    heartbeatMs: Math.min(MAX_HEARTBEAT_MS, Math.max(MIN_HEARTBEAT_MS, wanted)),
    enrolment,
    capabilities,
  };
  channel.write(Buffer.from(await seal("hello", hello, keys, hub.encrypt)));

  const opened = await open("answer", await channel.read(), recipient);
  if (opened.keyId !== hubId) throw otherHub();
  const answer = readAs(helloAnswer, opened.body, "the hub's answer");
  if (answer.type === "refusal") throw new Refused(answer.reason, answer.message);
  return new Session(channel, {
    cluster: answer.cluster,
    capabilities: negotiateCapabilities(answer.capabilities),
    heartbeatMs: answer.heartbeatMs,
    sendKey: await importSharedKey(answer.upKey),
    receiveKey: await importSharedKey(answer.downKey),
    read: readHubMessage,
  });
}

function otherHub(): LinkError {
  return new LinkError(
    "UnknownHub",
    "The hub at this address has other keys than the one that this agent joined. " +
      "Restore that hub from a backup, or start the agent with a --join token of the new one",
  );
}
