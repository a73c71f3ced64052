/**
 * What a hub says to an agent. These schemas are strict: an agent that meets a field or a message that it does
 * not know applies none of it and reports `AgentTooOld`.
 *
 * Order comes from serials. The hub keeps one for each cluster's record, and one for each Placement on each
 * cluster. Any growing integers will do. A serial grows only through an operator's change, and then to above
 * every serial that the agent has reported. An agent ignores whatever is not above what it holds from the same
 * hub, so a repeated message, an old file or a hub restored from a backup changes nothing. Serials from
 * another hub (other keys) do not count: after a rejoin the Bundles stay, and a delivery replaces its namesake.
 */
import * as v from "valibot";
import { maintenanceWindow } from "./cluster.ts";
import { anyMap, dnsSubdomain, text } from "./fields.ts";
import { handover } from "./handover.ts";
import { clusterScope } from "./scope.ts";
import { bytes32, journalPosition, natural, problem } from "./wire-fields.ts";

/** The most content in one delivery, before compression. */
export const MAX_CONTENT_BYTES = 32 * 1024 * 1024;
export const MAX_CHUNKS = 1024;

/** Chunks are named by the SHA-256 of their bytes before compression. */
export const chunkIds = v.pipe(v.array(bytes32), v.maxLength(MAX_CHUNKS));

/** One chunk, Brotli-compressed. The bytes travel raw, after the message's JSON. */
export const chunk = v.strictObject({
  id: bytes32,
  data: v.custom<Uint8Array>((value) => value instanceof Uint8Array),
});
const chunks = v.pipe(v.array(chunk), v.maxLength(MAX_CHUNKS));

/**
 * The Cluster record. It becomes the Secret `farspoke-cluster`. Send it before any delivery, whenever its
 * serial is above the agent's `clusterSerial`. A new window also governs the deliveries that already wait.
 */
const clusterMessage = v.strictObject({
  type: v.literal("cluster"),
  serial: natural,
  cluster: clusterScope,
  window: v.optional(maintenanceWindow),
});

/**
 * A Placement's revision for this cluster. Send it only after `placements` with `whole`, and only when its
 * serial is above `highestSerial` of the agent's state, or equal with `damaged`. A later one supersedes one that
 * is still in transfer or waits for a window. The agent answers with `want` until it has every chunk, and with
 * `placements` once the Bundle is written, waits or is rejected. Over one session, once is enough: the agent
 * retries its own failures. A return to an older revision is a delivery with a new serial.
 */
export const deliverMessage = v.strictObject({
  type: v.literal("deliver"),
  placement: dnsSubdomain,
  serial: natural,
  revision: natural,
  /** The hub's own name for what is delivered, such as a keyed hash. It is echoed, and readable on the Bundle. */
  digest: v.optional(text),
  /** The Placement's share of `bundleFields`. The agent checks it against its own schema. */
  spec: anyMap,
  /** The cluster's name, labels and values as they were for this delivery. */
  cluster: clusterScope,
  /** The values of the secrets that the Placement names. */
  secrets: v.optional(v.record(v.string(), v.string())),
  /** Joined in this order, the chunks give one JSON resource item a line. */
  content: chunkIds,
  /** Chunks sent unasked, to spare a small delivery the round trip. */
  chunks: v.optional(chunks),
  ignoreWindow: v.optional(v.boolean()),
  /** Becomes the Bundle's `spec.handover`. */
  handover: v.optional(handover),
  /** The content has hooks that must run. Its only effect is that an agent without `hooks` rejects the message. */
  hooks: v.optional(v.literal(true)),
  /** In an undo: the number of the revision that it restores. */
  restores: v.optional(natural),
});

/** The whole answer to one `want`; answers keep the order of the wants. Empty when the delivery is no longer on offer. */
const chunksMessage = v.strictObject({
  type: v.literal("chunks"),
  placement: dnsSubdomain,
  serial: natural,
  chunks,
});

/**
 * A tombstone, the only thing that removes a Bundle: absence means nothing. It removes the delivery with serial
 * `removes` or an earlier one, never a later one nor another hub's. The agent remembers it and reports it as
 * `removed`; a later delivery needs a serial above it.
 */
export const removeMessage = v.strictObject({
  type: v.literal("remove"),
  placement: dnsSubdomain,
  removes: natural,
  /** The last revision said so. It holds also for a cluster that skipped that revision. */
  deletionPolicy: v.optional(v.literal("Orphan")),
  ignoreWindow: v.optional(v.boolean()),
  /** Written to the Bundle's `spec.handover`, and observed by its controller, before the Bundle is deleted. */
  handover: v.optional(handover),
});

/**
 * Takes back a delivery or tombstone, with this serial or an earlier one, that is still in transfer or waits for
 * a window. It undoes nothing that was carried out, and the same order may be sent again.
 */
const recallMessage = v.strictObject({
  type: v.literal("recall"),
  placement: dnsSubdomain,
  serial: natural,
});

/** Sent for every `journal`, after the commit: the agent may forget this epoch's entries up to here. */
const ackMessage = v.strictObject({ type: v.literal("ack"), ...journalPosition.entries });

/** The last message of a session that the hub ends, with a `RefusalReason` or `ShuttingDown`. */
const goodbyeMessage = v.strictObject({ type: v.literal("goodbye"), ...problem.entries });

export const hubMessage = v.variant("type", [
  clusterMessage,
  deliverMessage,
  chunksMessage,
  removeMessage,
  recallMessage,
  ackMessage,
  goodbyeMessage,
]);

export type Chunk = v.InferOutput<typeof chunk>;
export type ClusterMessage = v.InferOutput<typeof clusterMessage>;
export type DeliverMessage = v.InferOutput<typeof deliverMessage>;
export type RemoveMessage = v.InferOutput<typeof removeMessage>;
export type RecallMessage = v.InferOutput<typeof recallMessage>;
export type AckMessage = v.InferOutput<typeof ackMessage>;
export type HubMessage = v.InferOutput<typeof hubMessage>;
