/**
 * What an agent says to a hub. No message names a cluster: an agent speaks only for the one that its key
 * enrolled. A hub skips fields that it does not know.
 */
import * as v from "valibot";
import { dnsSubdomain } from "./fields.ts";
import { chunkIds } from "./wire-down.ts";
import { bytes32, journalPosition, natural, problem, sentence, word } from "./wire-fields.ts";

export const MAX_JOURNAL_BATCH = 1000;
export const MAX_PLACEMENTS = 2000;
export const MAX_REPORTED_RESOURCES = 10_000;
export const MAX_REPORTED_PROBLEMS = 20;

/** What an agent says of itself. It is shown, and selects nothing. */
export const facts = v.object({
  agentVersion: word,
  platform: v.optional(word),
  kubernetesVersion: v.optional(word),
  nodes: v.optional(natural),
  /** The UID of `kube-system`. */
  clusterUid: v.optional(word),
  /** The ceiling set with `--hub-service-account`. */
  serviceAccount: v.optional(sentence),
});

/** Sent first in every session, and again on a change. */
const agentStateMessage = v.object({
  type: v.literal("agent"),
  facts,
  /** What is wrong with the agent itself: a rejected kubeconfig, `StateDirUnusable`, `AgentTooOld`. */
  problems: v.pipe(v.array(problem), v.maxLength(MAX_REPORTED_PROBLEMS)),
  /** The serial of the Cluster record that it holds from this hub. */
  clusterSerial: v.optional(natural),
});

const resourceName = v.object({ kind: word, namespace: v.optional(word), name: word });

const objectProblems = v.pipe(
  v.array(v.object({ object: sentence, ...problem.entries })),
  v.maxLength(MAX_REPORTED_PROBLEMS),
);

/** How one Farspoke resource stands. A status that describes an earlier spec counts as `Reconciling`. */
export const health = v.object({
  state: v.picklist(["Ready", "Reconciling", "Stalled", "Suspended"]),
  ...problem.entries,
  summary: v.optional(v.object({ desired: natural, applied: natural, failed: natural })),
  failures: v.optional(objectProblems),
  unhealthy: v.optional(objectProblems),
});

const resourceStatus = v.object({ ...resourceName.entries, ...health.entries });

export const deliveryId = v.object({ serial: natural, revision: natural, digest: v.optional(word) });

/**
 * All that an agent holds of one Placement. The agent is `Ahead` when `highestSerial` of this is above what the
 * hub has given it: the hub then sends nothing, and numbers its next revision and serial above these.
 */
const placementState = v.object({
  placement: dnsSubdomain,
  /** Written as a Bundle. This is the acknowledgement. */
  delivered: v.optional(deliveryId),
  /** The last delivery whose objects were all applied. */
  applied: v.optional(deliveryId),
  /** The Bundle's health. It always describes `delivered`. */
  health: v.optional(health),
  /** The key id of the hub that delivered the Bundle, when that was another hub. Its serials do not count. */
  otherHub: v.optional(bytes32),
  /** The Bundle, or a Secret of it, was deleted on the cluster: send the same serial again. */
  damaged: v.optional(v.boolean()),
  /** The highest `removes` carried out. */
  removed: v.optional(natural),
  /**
   * Taken but not carried out; a tombstone has no `revision`. With `Window` it is stored on the cluster and needs
   * no hub any more. With `Transfer` or `WriteFailed` it is lost with the session.
   */
  waiting: v.optional(v.object({
    serial: natural,
    revision: v.optional(natural),
    reason: v.picklist(["Window", "Transfer", "WriteFailed"]),
    message: sentence,
    /** When the window opens, in milliseconds by the agent's clock. */
    until: v.optional(natural),
  })),
  /**
   * Refused, with the earlier Bundle left as it was: `AgentTooOld`, `AlreadyExists`, `ServiceAccountNotAllowed` or
   * `InvalidDelivery`. It fails a rollout as a stall does. Offer it again in the next session.
   */
  rejected: v.optional(v.object({ serial: natural, revision: v.optional(natural), ...problem.entries })),
});

/**
 * With `whole`, everything that the agent holds: sent once a session, as soon as it has read its cluster. An
 * agent that cannot read its cluster never sends it. Without `whole`, each item replaces its namesake.
 */
export const placementsMessage = v.object({
  type: v.literal("placements"),
  whole: v.boolean(),
  items: v.pipe(v.array(placementState), v.maxLength(MAX_PLACEMENTS)),
});

/** Every Farspoke resource but the delivered Bundles. `whole` replaces all that the hub knew. */
export const resourcesMessage = v.object({
  type: v.literal("resources"),
  whole: v.boolean(),
  items: v.pipe(v.array(resourceStatus), v.maxLength(MAX_REPORTED_RESOURCES)),
  gone: v.optional(v.pipe(v.array(resourceName), v.maxLength(MAX_REPORTED_RESOURCES))),
});

const journalEntry = v.object({
  /** Milliseconds by the agent's clock: shown, and never used for order. */
  at: natural,
  /** Absent when the entry is about the agent itself. */
  resource: v.optional(resourceName),
  type: v.picklist(["Normal", "Warning"]),
  ...problem.entries,
});

/**
 * Consecutive entries of one epoch, the first at `sequence`. Pass it through `admitJournal`, commit the entries
 * with the new cursors, then `ack`. The agent repeats whatever was not acknowledged.
 */
export const journalMessage = v.object({
  type: v.literal("journal"),
  ...journalPosition.entries,
  /** The entry before the first; absent at the start of a journal. A hub that never got it shows a gap. */
  previous: v.optional(journalPosition),
  entries: v.pipe(v.array(journalEntry), v.minLength(1), v.maxLength(MAX_JOURNAL_BATCH)),
});

/** Asks for chunks. A hub serves only those of a delivery that it offered in this session. */
const wantMessage = v.object({
  type: v.literal("want"),
  placement: dnsSubdomain,
  serial: natural,
  ids: chunkIds,
});

export const agentMessage = v.variant("type", [
  agentStateMessage,
  placementsMessage,
  resourcesMessage,
  journalMessage,
  wantMessage,
]);

export type Facts = v.InferOutput<typeof facts>;
export type Health = v.InferOutput<typeof health>;
export type ResourceName = v.InferOutput<typeof resourceName>;
export type ResourceStatus = v.InferOutput<typeof resourceStatus>;
export type DeliveryId = v.InferOutput<typeof deliveryId>;
export type PlacementState = v.InferOutput<typeof placementState>;
export type JournalEntry = v.InferOutput<typeof journalEntry>;
export type AgentStateMessage = v.InferOutput<typeof agentStateMessage>;
export type PlacementsMessage = v.InferOutput<typeof placementsMessage>;
export type ResourcesMessage = v.InferOutput<typeof resourcesMessage>;
export type JournalMessage = v.InferOutput<typeof journalMessage>;
export type WantMessage = v.InferOutput<typeof wantMessage>;
export type AgentMessage = v.InferOutput<typeof agentMessage>;

/** The highest serial from this hub that the agent has carried out or stored; -1 for none. */
export function highestSerial(state: PlacementState | undefined): number {
  return Math.max(
    state?.otherHub === undefined ? state?.delivered?.serial ?? -1 : -1,
    state?.removed ?? -1,
    state?.waiting?.reason === "Window" ? state.waiting.serial : -1,
  );
}

/** For when there is no room to say more. */
export function withoutDetails<T extends Health>(health: T): T {
  return { ...health, message: health.message.slice(0, 100), failures: undefined, unhealthy: undefined };
}
