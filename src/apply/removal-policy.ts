/** Decides whether an object that is no longer desired is deleted or released. */
import { compileObjectPatterns } from "../api/handover.ts";
import type { ApplyContext } from "./context.ts";
import { hashObjectId, type ResolvedObject } from "./desired.ts";
import type { OwnedObject } from "./inventory/owned-object.ts";
import { listPeerLedgers } from "./ledger/peers.ts";
import { getEffectiveAdoption } from "./object/adopt.ts";
import { isProtected, type RemovalPolicy } from "./object/remove.ts";

/** Returns undefined for an object that stays owned, because `prune` is false. */
export type PolicySelector = (
  object: Pick<ResolvedObject, "id" | "ref">,
  owned: OwnedObject,
) => RemovalPolicy | undefined;

export function createPolicySelector(context: ApplyContext): PolicySelector {
  const { ledger, bundle, prunePolicy } = context;
  const { handover, adoptions = [], unconfirmedAdoptions = [] } = ledger.value;
  const isHandedOver = compileObjectPatterns(handover?.release);
  const isOrphaned = compileObjectPatterns(handover?.orphan);
  const claimed = new Set(listPeerLedgers(ledger).flatMap(({ claims = [] }) => claims));
  const isRollback = bundle?.rollbackId !== undefined;
  // Undoing a revision must not delete what existed before it.
  const preexisting = new Set(isRollback ? adoptions : unconfirmedAdoptions);
  return ({ id, ref }, owned) => {
    // A hub names these only until their revision is applied, so they are released also with `prune: false`.
    if (isHandedOver(ref)) return "HandOver";
    if (isOrphaned(ref)) return "Orphan";
    if (!prunePolicy) return undefined;
    const hash = claimed.size + preexisting.size > 0 ? hashObjectId(id) : "";
    if (claimed.has(hash)) return "HandOver";
    const adoption = getEffectiveAdoption(context, owned.notes?.adoption);
    const mustStay = adoption === "Share" || preexisting.has(hash) || (adoption && isRollback) ||
      isProtected(ref, owned);
    return mustStay ? "Orphan" : prunePolicy;
  };
}
