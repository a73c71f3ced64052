/** How deliveries are recorded on the cluster. */
import * as v from "valibot";
import { maintenanceWindow } from "../../api/cluster.ts";
import { type Handover, handover } from "../../api/handover.ts";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, type KubeObject, refOf } from "../../api/object.ts";
import {
  bytes32,
  CAPABILITY_FIELDS,
  type DeliverMessage,
  deliverMessage,
  deliveryId,
  natural,
  type RemoveMessage,
  removeMessage,
} from "../../api/wire.ts";
import { type Standing, standingOf } from "./health.ts";
import { isMarked } from "./marks.ts";
import { parseStored, readSecretKey } from "./stored.ts";

/** On a delivery's Bundle and Secrets: the Placement's name. */
export const PLACEMENT_LABEL = "farspoke.io/placement";
/** On the Bundle: a `Stamp`. */
export const DELIVERY_ANNOTATION = "farspoke.io/delivery";
/** On a part or scope Secret: an `Origin`. */
export const ORIGIN_ANNOTATION = "farspoke.io/origin";
export const NOTE_KEY = "note.json";
/**
 * Holds the whole `Note` when its held order has a field that needs a capability. `NOTE_KEY` then omits that
 * order, so an agent of the first release still reads `removed`, and never carries out part of an order.
 */
const EXTENDED_NOTE_KEY = "extended-note.json";

const version = v.literal(1);

const stamp = v.strictObject({
  version,
  hub: bytes32,
  delivered: deliveryId,
  applied: v.optional(deliveryId),
});

/** The delivery that a Secret was first written for, and for a part, its chunk's id. */
export const origin = v.strictObject({ version, hub: bytes32, serial: natural, chunk: v.optional(bytes32) });

/** What must be remembered of a Placement beside its Bundle. */
export const note = v.strictObject({
  version,
  hub: bytes32,
  removed: v.optional(natural),
  /** Waits for a window, and is carried out without the hub. */
  held: v.optional(v.strictObject({
    order: v.variant("type", [deliverMessage, removeMessage]),
    window: maintenanceWindow,
  })),
});

export type Stamp = v.InferOutput<typeof stamp>;
export type Origin = v.InferOutput<typeof origin>;
export type Note = v.InferOutput<typeof note>;

/** Something that a hub asks for a Placement. */
export type Order = DeliverMessage | RemoveMessage;

/** Returns the data of the Secret that stores `content`. */
export function encodeNote(content: Note): Record<string, Note> {
  const order: Record<string, unknown> = content.held?.order ?? {};
  const isExtended = Object.values(CAPABILITY_FIELDS).flat().some((field) => order[field] !== undefined);
  return isExtended
    ? { [NOTE_KEY]: { ...content, held: undefined }, [EXTENDED_NOTE_KEY]: content }
    : { [NOTE_KEY]: content };
}

/** Reads the note that `encodeNote` stored in `secret`. */
export function decodeNote(secret: KubeObject | undefined): Note | undefined {
  return readSecretKey(note, secret, EXTENDED_NOTE_KEY) ?? readSecretKey(note, secret, NOTE_KEY);
}

export function serialOf(order: Order): number {
  return order.type === "deliver" ? order.serial : order.removes;
}

/** Puts orders in sequence: a tombstone comes after the delivery that it names, and before the next. */
export function rankOf(order: Order): number {
  return order.type === "deliver" ? order.serial : order.removes + 0.5;
}

/** A Bundle that a delivery made, without its bulk. */
export interface DeliveredBundle extends Standing {
  uid: string;
  stamp: Stamp;
  /** The annotation as it is written. It guards the next write. */
  stampText: string;
  /** The Secret that holds its scope. Every write has a new one. */
  scope: string;
  parts: string[];
  serviceAccount?: { name: string; namespace?: string };
  orphans: boolean;
  handover?: Handover;
  rollbackId?: string;
}

const deliveredSpec = v.object({
  secretRefs: v.optional(v.array(v.object({ name: v.string() })), []),
  serviceAccount: v.optional(v.object({ name: v.string(), namespace: v.optional(v.string()) })),
  deletionPolicy: v.optional(v.string()),
  handover: v.fallback(v.optional(handover), undefined),
  rollbackId: v.optional(v.string()),
});

/** Nothing for a Bundle that no delivery made. */
export function asDelivered(bundle: KubeObject): DeliveredBundle | undefined {
  const { uid = "", annotations = {} } = bundle.metadata;
  const stampText = annotations[DELIVERY_ANNOTATION] ?? "";
  const parsed = isMarked(bundle) ? parseStored(stamp, stampText, describeRef(refOf(bundle))) : undefined;
  if (!parsed) return undefined;
  const { secretRefs, serviceAccount, deletionPolicy, handover, rollbackId } = v.parse(
    deliveredSpec,
    bundle.spec,
  );
  return {
    ...standingOf(bundle),
    uid,
    stamp: parsed,
    stampText,
    scope: annotations[ANNOTATION.scope] ?? "",
    parts: secretRefs.map(({ name }) => name),
    serviceAccount,
    orphans: deletionPolicy === "Orphan",
    handover,
    rollbackId,
  };
}
