/** Validation of what a peer sent. Errors name a field and never quote a value. */
import * as v from "valibot";
import { isRecord } from "../api/object.ts";
import { dnsSubdomain } from "../api/fields.ts";
import { type HubMessage, hubMessage, natural } from "../api/wire.ts";
import { LinkError } from "./error.ts";

/** A hub's message that this agent cannot read whole. It stands in for the message, which is not acted on. */
export interface Unreadable {
  type: "unreadable";
  /** The message's own type. */
  of?: unknown;
  field: string;
  delivery?: { placement: string; serial: number; revision?: number };
}

export function fieldOf(issues: readonly [v.BaseIssue<unknown>, ...unknown[]]): string {
  return (v.getDotPath(issues[0]) ?? "(the whole)").slice(0, 200);
}

export function readAs<S extends v.GenericSchema>(schema: S, value: unknown, what: string): v.InferOutput<S> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  throw new LinkError(
    "ProtocolError",
    `Cannot read ${what}: the field ${fieldOf(result.issues)} is not valid`,
  );
}

export function readJson(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new LinkError("ProtocolError", `Cannot read ${what}: it is not JSON`);
  }
}

const namesDelivery = v.object({ placement: dnsSubdomain, serial: natural, revision: v.optional(natural) });

export function readHubMessage(value: unknown): HubMessage | Unreadable {
  const result = v.safeParse(hubMessage, value, { abortEarly: true });
  if (result.success) return result.output;
  const named = v.safeParse(namesDelivery, isRecord(value) ? { serial: value.removes, ...value } : undefined);
  return {
    type: "unreadable",
    of: isRecord(value) ? value.type : undefined,
    field: fieldOf(result.issues),
    delivery: named.success ? named.output : undefined,
  };
}
