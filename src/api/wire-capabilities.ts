/** Protocol features that are newer than the first release, and that hub and agent negotiate. */
import * as v from "valibot";
import type { DeliverMessage, RemoveMessage } from "./wire-down.ts";
import { word } from "./wire-fields.ts";

/** For each capability, the top-level fields of `deliver` and `remove` that need it. */
export const CAPABILITY_FIELDS = {
  hooks: ["hooks", "restores"],
  handover: ["handover"],
} as const satisfies Record<string, readonly (keyof DeliverMessage | keyof RemoveMessage)[]>;

export type Capability = keyof typeof CAPABILITY_FIELDS;
export type CapabilityField = typeof CAPABILITY_FIELDS[Capability][number];

/** The capabilities of this version. */
export const CAPABILITIES: readonly Capability[] = Object.keys(CAPABILITY_FIELDS) as Capability[];

const MAX_CAPABILITY_COUNT = 256;

/** A peer's capability names, which may include unknown ones. Absent means none. */
export const capabilityNames = v.optional(v.pipe(v.array(word), v.maxLength(MAX_CAPABILITY_COUNT)));

/** Returns the capabilities that this version has in common with a peer that lists `peerNames`. */
export function negotiateCapabilities(peerNames: readonly string[] = []): Capability[] {
  return CAPABILITIES.filter((capability) => peerNames.includes(capability));
}

/**
 * Returns `order` without the fields that need a capability outside `capabilities`. The fields in
 * `requiredFields` stay regardless, so that an agent without the capability rejects the order as `AgentTooOld`.
 */
export function omitUnsupportedFields<T extends DeliverMessage | RemoveMessage>(
  order: T,
  capabilities: readonly Capability[],
  requiredFields: readonly CapabilityField[] = [],
): T {
  const omittedFields: string[] = CAPABILITIES.filter((capability) => !capabilities.includes(capability))
    .flatMap((capability) => CAPABILITY_FIELDS[capability])
    .filter((field) => !requiredFields.includes(field));
  return Object.fromEntries(Object.entries(order).filter(([field]) => !omittedFields.includes(field))) as T;
}
