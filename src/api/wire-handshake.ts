/**
 * How a session starts, and what a sync file holds.
 *
 * 1. The hub sends a `challenge` in the clear.
 * 2. The agent answers with a `hello`, signed by its key and encrypted to the hub's.
 * 3. The hub answers with a `welcome` or a `refusal`, signed by its key and encrypted to a key that the agent
 *    made for this one handshake. A welcome holds the keys of the session's frames.
 */
import * as v from "valibot";
import { dnsSubdomain } from "./fields.ts";
import { capabilityNames } from "./wire-capabilities.ts";
import { bytes32, natural, problem, word } from "./wire-fields.ts";
import { agentMessage } from "./wire-up.ts";

export const MIN_HEARTBEAT_MS = 100;
export const MAX_HEARTBEAT_MS = 3_600_000;
const heartbeatMs = v.pipe(natural, v.minValue(MIN_HEARTBEAT_MS), v.maxValue(MAX_HEARTBEAT_MS));

export const challenge = v.object({ protocol: natural, hub: bytes32, nonce: bytes32 });

/**
 * Present until the agent has been welcomed once. The hub decides in this order:
 * - A key that it knows is that cluster: the token is not looked at and no use is spent. If the key was revoked
 *   or replaced, it is `Revoked`, whatever token it brings.
 * - An unknown key without a token is `UnknownKey`; with a wrong, expired, revoked or spent one, `InvalidToken`.
 * - A bound token gives its own name, and is an `InvalidToken` with another `name`. An unbound one takes `name`,
 *   or else `defaultName`.
 * - The name is `NameTaken` when it has a Cluster record and the token is unbound, or when it has a live key and
 *   the token was not made with `--replace`. Replacing ends the old key's session.
 */
export const enrolment = v.object({
  secret: word,
  /** From `--name`. */
  name: v.optional(dnsSubdomain),
  /** From the host's name. */
  defaultName: dnsSubdomain,
});

export const hello = v.object({
  protocol: natural,
  nonce: bytes32,
  replyKey: bytes32,
  /**
   * Random for each process. A second session of the same instance replaces the first. One of another instance
   * does so only if the first fails `probe()`; else it is refused as `DuplicateIdentity`, which the cluster shows.
   */
  instance: word,
  heartbeatMs,
  enrolment: v.optional(enrolment),
  capabilities: capabilityNames,
});

export const welcome = v.object({
  type: v.literal("welcome"),
  cluster: dnsSubdomain,
  /** The shorter of the two ends' settings. */
  heartbeatMs,
  upKey: bytes32,
  downKey: bytes32,
  /** The capabilities that both ends have. */
  capabilities: capabilityNames,
});

/** A refused agent changes nothing on its cluster, and keeps trying at its slowest pace. */
export const refusal = v.object({ type: v.literal("refusal"), ...problem.entries });

export type RefusalReason =
  | "UnknownKey"
  | "InvalidToken"
  | "NameTaken"
  | "Revoked"
  | "DuplicateIdentity"
  | "UnsupportedProtocol"
  | "RateLimited"
  | "Unavailable";

export const helloAnswer = v.variant("type", [welcome, refusal]);

/**
 * An agent's sync file. It is cumulative: its whole status and every entry not yet acknowledged. The hub
 * decides who it is as for a `hello`, and always admits its journal. It takes the status only from a file whose
 * `counter` is above that of the last file from this key.
 */
export const agentFile = v.object({
  counter: natural,
  enrolment: v.optional(enrolment),
  capabilities: capabilityNames,
  messages: v.array(agentMessage),
});

/**
 * A hub's sync file for one agent. It is cumulative: the Cluster record, an `ack` for each known epoch, and each
 * delivery, with all of its chunks, and each tombstone that the agent has not confirmed. It also serves as the
 * welcome. Serials make its order of no account.
 */
export const hubFile = v.object({
  cluster: dnsSubdomain,
  /** The highest `counter` that the hub has seen from this key. */
  seen: natural,
  /** Each is a `HubMessage`, read on its own so that one that is too new spoils no other. */
  messages: v.array(v.unknown()),
  /** The chunks that follow the envelope, and the key that they are encrypted with. */
  chunkIds: v.array(bytes32),
  chunkKey: bytes32,
});

export type Enrolment = v.InferOutput<typeof enrolment>;
export type AgentFile = v.InferOutput<typeof agentFile>;
