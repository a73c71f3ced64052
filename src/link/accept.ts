/** The hub's end of the handshake. */
import { Buffer } from "node:buffer";
import type { WebSocket } from "ws";
import {
  type AgentMessage,
  agentMessage,
  type Capability,
  type Enrolment,
  hello,
  type HubMessage,
  MIN_HEARTBEAT_MS,
  negotiateCapabilities,
  PROTOCOL_VERSION,
  type PublicKeys,
  type RefusalReason,
} from "../api/wire.ts";
import { Channel } from "./channel.ts";
import { importSharedKey } from "./cipher.ts";
import { open, seal } from "./envelope.ts";
import { LinkError } from "./error.ts";
import { type KeyRing, random32 } from "./keys.ts";
import { DEFAULT_HEARTBEAT_MS } from "./limits.ts";
import { readAs } from "./read.ts";
import { type HubSession, Session } from "./session.ts";

/** An agent that has proved that it holds `keys`. */
export interface Applicant {
  keyId: string;
  keys: PublicKeys;
  instance: string;
  enrolment?: Enrolment;
  /** The capabilities that both ends have. */
  capabilities: Capability[];
}

export type Admission = { cluster: string } | { refused: RefusalReason; message: string };

export interface AcceptOptions {
  keys: KeyRing;
  /** Default: 30 s. */
  heartbeatMs?: number;
  admit(applicant: Applicant): Admission | Promise<Admission>;
}

/**
 * Challenges the peer of a new socket, and asks `admit` who it is. Rejects with a `LinkError`, and the socket
 * closed, when the peer is refused or misbehaves. A peer that hangs up after being admitted still gives a
 * session, whose `closed` resolves at once.
 */
export async function acceptAgent(socket: WebSocket, options: AcceptOptions): Promise<HubSession> {
  const channel = new Channel(socket);
  return await channel.handshake(() => handshake(channel, options), "No hello came in time");
}

async function handshake(channel: Channel, options: AcceptOptions): Promise<HubSession> {
  const { keys } = options;
  const nonce = random32();
  channel.write(Buffer.from(JSON.stringify({ protocol: PROTOCOL_VERSION, hub: keys.id, nonce })));

  const { body, ...sender } = await open("hello", await channel.read(), keys.recipient);
  const said = readAs(hello, body, "a hello");
  if (said.nonce !== nonce) throw new LinkError("Tampered", "The hello answers another challenge");
  const answer = async (reply: unknown): Promise<void> =>
    channel.write(Buffer.from(await seal("answer", reply, keys, said.replyKey)));

  const capabilities = negotiateCapabilities(said.capabilities);
  const admission: Admission = said.protocol === PROTOCOL_VERSION
    ? await options.admit({ ...sender, instance: said.instance, enrolment: said.enrolment, capabilities })
    : {
      refused: "UnsupportedProtocol",
      message:
        `The agent speaks protocol ${said.protocol} and the hub ${PROTOCOL_VERSION}: upgrade the older`,
    };
  if ("refused" in admission) {
    await answer({ type: "refusal", reason: admission.refused, message: admission.message });
    channel.close(admission.refused, admission.message);
    throw new LinkError(admission.refused, admission.message);
  }

  const { cluster } = admission;
  const ours = Math.max(MIN_HEARTBEAT_MS, Math.round(options.heartbeatMs ?? DEFAULT_HEARTBEAT_MS));
  const heartbeatMs = Math.min(said.heartbeatMs, ours);
  const [upKey, downKey] = [random32(), random32()];
  const [sendKey, receiveKey] = await Promise.all([importSharedKey(downKey), importSharedKey(upKey)]);
  await answer({ type: "welcome", cluster, heartbeatMs, upKey, downKey, capabilities });
  return new Session(channel, { cluster, capabilities, heartbeatMs, sendKey, receiveKey, read, farewell });
}

function read(value: unknown): AgentMessage {
  return readAs(agentMessage, value, "an agent's message");
}

function farewell(problem: { reason: string; message: string }): HubMessage {
  return { type: "goodbye", ...problem };
}
