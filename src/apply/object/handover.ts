/** Decides what happens to a desired object that another owner holds. */
import { compileObjectPatterns } from "../../api/handover.ts";
import type { Ledger } from "../../api/ledger.ts";
import { groupKindOf, type KubeObject, NAMESPACE } from "../../api/object.ts";
import { hasCode } from "../../kube/errors.ts";
import { getPath } from "../../util/get-path.ts";
import { parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import { hashObjectId } from "../desired.ts";
import { ReconcileError } from "../failure.ts";
import { listPeerLedgers } from "../ledger/peers.ts";
import { OWNER_LABEL, parseStamp } from "../ownership.ts";
import { getSharingManager } from "./adopt.ts";
import type { ObjectWrite } from "./write.ts";

/**
 * `Take`: the object is being handed over to us. `Ceded`: the other Bundle took it from our current generation, whose
 * successor has not arrived yet. `Share`: it is a Namespace, which several Bundles may declare.
 */
export type HandoverDecision = { type: "Take"; from: Ledger } | { type: "Ceded" } | { type: "Share" };

const matchers = new WeakMap<string[], ReturnType<typeof compileObjectPatterns>>();

/** @throws ReconcileError `OwnedByOther` if the object stays with its owner. */
export function decideHandover(
  write: ObjectWrite,
  live: KubeObject,
  { bundle, ledger }: ApplyContext,
): HandoverDecision {
  const ownerId = live.metadata.labels![OWNER_LABEL];
  const peer = bundle?.isPrivileged
    ? listPeerLedgers(ledger).find((other) => other.ownerId === ownerId)
    : undefined;
  if (peer) {
    const taken = peer.takenFrom?.[ledger.value.owner.name];
    if (taken?.generation === bundle?.generation && taken?.ids.includes(hashObjectId(write.id))) {
      return { type: "Ceded" };
    }
    const patterns = ledger.value.handover?.take?.find(({ bundle }) => bundle === peer.owner.name)?.objects;
    if (patterns && !matchers.has(patterns)) matchers.set(patterns, compileObjectPatterns(patterns));
    if (patterns && matchers.get(patterns)!(write.ref)) return { type: "Take", from: peer };
    if (groupKindOf(write.ref) === NAMESPACE.kind) return { type: "Share" };
  }
  throw new ReconcileError("OwnedByOther", `it belongs to ${parseStamp(live.metadata)!.owner}`);
}

/** Tells the Bundle of the ledger `from`, through our ledger, that it has not lost the object to a conflict. */
export async function recordTakeover(
  { id }: ObjectWrite,
  from: Ledger,
  { ledger }: ApplyContext,
): Promise<void> {
  const generation = (await ledger.client.get(from.owner, { metadataOnly: true }))?.metadata.generation;
  if (generation === undefined) return;
  const { takenFrom } = ledger.value;
  const previous = takenFrom?.[from.owner.name];
  const ids = [...new Set(previous?.generation === generation ? previous.ids : []).add(hashObjectId(id))];
  await ledger.save({ takenFrom: { ...takenFrom, [from.owner.name]: { generation, ids } } });
}

/**
 * Applies our labels and annotations to a Namespace that another Bundle owns, with a field manager of our own.
 * @returns Whether it had to write.
 * @throws ReconcileError `FieldConflict` if a Bundle that declares the Namespace gives one of them another value.
 */
export async function applySharedNamespace(
  { client, content, owner, id }: ObjectWrite,
  live: KubeObject,
  { ledger }: ApplyContext,
): Promise<boolean> {
  const manager = getSharingManager(owner.id);
  const applied = live.metadata.managedFields?.find((entry) => entry.manager === manager)?.fieldsV1;
  const isCurrent = (["labels", "annotations"] as const).every((map) => {
    const held = Object.keys(getPath(applied, "f:metadata", `f:${map}`) ?? {}).filter((key) => key !== ".");
    const desired = Object.entries(content.metadata[map] ?? {});
    return held.length === desired.length &&
      desired.every(([key, value]) => held.includes(`f:${key}`) && live.metadata[map]?.[key] === value);
  });
  if (isCurrent) return false;

  const namespace = { ...parseBody(content), metadata: { ...content.metadata, uid: live.metadata.uid } };
  try {
    await client.apply(namespace, { manager, metadataOnly: true });
  } catch (error) {
    if (!hasCode(error, 409) || !error.details.causes?.length) throw error;
    const claimants = listPeerLedgers(ledger).filter(({ claims }) => claims?.includes(hashObjectId(id)));
    const managers = ["farspoke", ...claimants.map(({ ownerId }) => getSharingManager(ownerId))];
    const conflicts = error.details.causes.filter(({ message }) =>
      managers.some((name) => message?.includes(`"${name}"`))
    );
    if (conflicts.length > 0) {
      const fields = conflicts.map(({ field }) => field).join(", ");
      const others = [parseStamp(live.metadata)!.owner, ...claimants.map(({ owner }) => owner.name)].join(
        " or ",
      );
      throw new ReconcileError(
        "FieldConflict",
        `${fields}: ${others} declares this Namespace with another value`,
      );
    }
    await client.apply(namespace, { manager, metadataOnly: true, force: true });
  }
  return true;
}
