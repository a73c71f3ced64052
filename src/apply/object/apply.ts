/** Makes one object match its desired state. */
import { ANNOTATION } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import { getDeletionPolicy } from "../../manifest/helm-annotations.ts";
import type { Action } from "../change-set.ts";
import type { Content } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import { ReconcileError } from "../failure.ts";
import type { Inventory, RecordResponse } from "../inventory/inventory.ts";
import { NO_FIELDS, type OwnedObject, toOwnedObject } from "../inventory/owned-object.ts";
import {
  type Adoption,
  computeMark,
  findProvenOwner,
  OWNER_LABEL,
  OWNERSHIP,
  parseStamp,
} from "../ownership.ts";
import { disownReplicas, findAutoscaledContent } from "../workload/autoscaling.ts";
import { adoptObject, getEffectiveAdoption, takeSoleOwnership } from "./adopt.ts";
import { applySharedNamespace, decideHandover, recordTakeover } from "./handover.ts";
import { allowsRecreation, changesImmutableField, deleteForRecreation } from "./recreate.ts";
import { removeObject } from "./remove.ts";
import { createObject, updateObject } from "./resolve-rejection.ts";
import {
  createWrite,
  formatOwnershipAnnotations,
  type ObjectWrite,
  patchOwnership,
  retryOnConflict,
} from "./write.ts";

/** Thrown instead of repairing an object whose repair is backing off. */
export class DriftBackoffError extends ReconcileError {
  readonly remainingMs: number;

  constructor(remainingMs: number, manager: string | undefined) {
    const cause = manager
      ? `the field manager "${manager}" keeps changing it`
      : "something keeps removing it or its fields";
    super("Contested", `${cause}, so its repair is backing off`);
    this.remainingMs = remainingMs;
  }
}

export interface ApplyObjectOptions {
  /** Create or adopt the object, but do not update one that exists. */
  skipsUpdate?: boolean;
}

/** `Gone`: the object that the request was for no longer exists. */
type Result = Action | "Gone" | undefined;

/**
 * Creates, adopts, updates or repairs `object`.
 * @returns undefined if nothing had to be written.
 */
export function applyObject(
  object: ResolvedObject,
  inventory: Inventory,
  context: ApplyContext,
  { skipsUpdate = false }: ApplyObjectOptions = {},
): Promise<Action | undefined> {
  const { state, client } = context;
  return inventory.write(object.key, async (record) => {
    const parseResponse: RecordResponse = (response) => response && toOwnedObject(response);
    const applier = new ObjectApplier(object, context, client.dryRun ? parseResponse : record, skipsUpdate);
    const known = inventory.get(object.key);
    const isOwned = known?.ownerId === state.owner.id;
    let result =
      await (isOwned ? applier.reconcileOwned(known) : applier.acquire(state.foreignObjects.has(object.id)));
    if (result === "Gone") result = await applier.acquire(false);
    if (result === "Gone") throw new ReconcileError("RequestFailed", "it kept changing while being written");
    if (!client.dryRun) state.lostObjects.delete(object.id);
    return result;
  });
}

class ObjectApplier {
  readonly #write: ObjectWrite;
  readonly #context: ApplyContext;
  readonly #record: RecordResponse;
  readonly #skipsUpdate: boolean;
  #hasReservedRepair = false;

  constructor(object: ResolvedObject, context: ApplyContext, record: RecordResponse, skipsUpdate: boolean) {
    this.#write = createWrite(object, context);
    this.#context = context;
    this.#record = record;
    this.#skipsUpdate = skipsUpdate;
  }

  /** For an object that is ours. */
  async reconcileOwned(owned: OwnedObject): Promise<Result> {
    const { client, ref, content, applied, id } = this.#write;
    const { notes = {} } = owned;
    const mode = notes.mode ?? content.metadata.annotations?.[ANNOTATION.mode];
    if (!client.dryRun) this.#context.state.foreignObjects.delete(id);
    if (mode === "Release") {
      if (notes.mode) await this.#watchForeignObject();
      await removeObject(client, ref, owned, "Orphan");
      this.#record();
      return "Released";
    }
    if (this.#skipsUpdate) return undefined;
    if (notes.terminating) {
      throw new ReconcileError("Terminating", "it is being deleted, and will then be made again");
    }
    const adoption = getEffectiveAdoption(this.#context, notes.adoption);
    if (mode === "CreateOnly") return await this.#updateOwnership(owned, adoption);
    if (mode !== undefined) {
      throw new ReconcileError("Invalid", `its annotation ${ANNOTATION.mode} must be CreateOnly or Release`);
    }

    const isCurrent = owned.applied === applied && adoption === notes.adoption;
    const hasFields = (expected: Content): boolean =>
      !notes.masked && owned.fields === this.#context.ledger.getFields(getShapeKey(expected, adoption));
    if (isCurrent && (owned.writtenFields ? owned.writtenFields === owned.fields : hasFields(content))) {
      return undefined;
    }
    const autoscaled = await findAutoscaledContent(this.#write, this.#context);
    if (isCurrent && autoscaled && hasFields(autoscaled)) return undefined;
    if (isCurrent) this.#reserveRepair(notes.conflictingManager);
    const write = { ...this.#write, adoption };
    if (autoscaled && await disownReplicas(write, owned.uid)) write.content = autoscaled;
    return await this.#update(write, owned, isCurrent ? "Repaired" : "Updated");
  }

  /**
   * For an object that the inventory does not have as ours.
   * @param expectsObject Whether to read before trying to create.
   */
  async acquire(expectsObject: boolean): Promise<Result> {
    const write = this.#write;
    const { state } = this.#context;
    if (write.content.metadata.annotations?.[ANNOTATION.mode] === "Release") return undefined;
    const lost = state.lostObjects.get(write.id);
    if (lost && !expectsObject) this.#reserveRepair(undefined);
    const created = expectsObject ? undefined : await createObject(write);
    if (created) {
      state.foreignObjects.delete(write.id);
      this.#recordApply(write, created);
      return lost ? "Repaired" : "Created";
    }
    await this.#watchForeignObject();
    return await retryOnConflict(() => this.#acquireExisting(lost));
  }

  async #acquireExisting(lost: OwnedObject | undefined): Promise<Result> {
    const write = this.#write;
    const { client, ref, owner } = write;
    const live = await client.get(ref, { metadataOnly: true });
    if (!live) return "Gone";
    const { uid, annotations = {} } = live.metadata;
    const liveOwnerId = findProvenOwner(ref, live.metadata);
    const isMarked = parseStamp(live.metadata)?.mark === computeMark(owner.id, ref);
    // Its mark proves it ours, or its UID does: the label, or all of our metadata, may be what drifted.
    const wasStripped = uid === lost?.uid && !liveOwnerId && !(OWNERSHIP.released in annotations);
    if (isMarked || wasStripped) return await this.reconcileOwned(this.#recordAsOwned(live, lost));
    if (annotations[ANNOTATION.mode] === "Release") return undefined;

    const handover = liveOwnerId ? decideHandover(write, live, this.#context) : undefined;
    if (handover?.type === "Ceded") return undefined;
    if (handover?.type === "Share") {
      return await applySharedNamespace(write, live, this.#context) ? "Updated" : undefined;
    }
    if (handover && !client.dryRun) await recordTakeover(write, handover.from, this.#context);
    const adopted = this.#record(await adoptObject(write, live, this.#context));
    return await this.reconcileOwned(requireOwned(adopted)) === "Gone" ? "Gone" : "Adopted";
  }

  /** Records `live` as if it had all of our metadata. */
  #recordAsOwned(live: KubeObject, lost: OwnedObject | undefined): OwnedObject {
    const { ref, owner } = this.#write;
    const { labels, annotations = {} } = live.metadata;
    const stamp = parseStamp(live.metadata);
    const adoption = annotations[OWNERSHIP.adopted] as Adoption ?? lost?.notes?.adoption;
    const applied = stamp?.mark === computeMark(owner.id, ref) ? stamp.applied : lost?.applied;
    const metadata = {
      ...live.metadata,
      labels: { ...labels, [OWNER_LABEL]: owner.id },
      annotations: { ...annotations, ...formatOwnershipAnnotations({ ...this.#write, adoption }, applied) },
    };
    const owned = this.#record({ ...live, metadata })!;
    return findProvenOwner(ref, live.metadata)
      ? owned
      : { ...owned, notes: { ...owned.notes, stripped: true } };
  }

  async #update(write: ObjectWrite, owned: OwnedObject, action: Action): Promise<Result> {
    try {
      let response = await updateObject(write, owned.uid);
      if (!response) return "Gone";
      // It was adopted, restored from a backup or replaced: whoever wrote it before now co-owns our fields.
      if (owned.applied === undefined || owned.fields === NO_FIELDS || owned.notes?.stripped) {
        response = await takeSoleOwnership(write, response);
      }
      if (write.client.dryRun) return action;
      this.#recordApply(write, response);
      return response.metadata.resourceVersion === owned.version ? undefined : action;
    } catch (error) {
      if (!allowsRecreation(write) || !await changesImmutableField(write, error)) throw error;
      return await this.#recreate(owned);
    }
  }

  async #recreate({ uid }: OwnedObject): Promise<Result> {
    const write = this.#write;
    await deleteForRecreation(write, uid);
    this.#record();
    if (write.client.dryRun) return "Recreated";
    const created = await createObject(write);
    if (!created) return "Gone";
    this.#recordApply(write, created);
    return "Recreated";
  }

  /** For `CreateOnly`: updates only the metadata that governs the object's deletion. */
  async #updateOwnership({ uid, applied, notes = {} }: OwnedObject, adoption: Adoption): Promise<Result> {
    const policy = getDeletionPolicy(this.#write.content.metadata.annotations) ?? notes.deletionPolicy;
    if (policy === notes.deletionPolicy && adoption === notes.adoption && !notes.stripped) return undefined;
    this.#record(await patchOwnership({ ...this.#write, adoption }, { uid }, applied));
    return "Updated";
  }

  #watchForeignObject(): Promise<void> {
    const { state } = this.#context;
    const { id, groupKey, ref } = this.#write;
    state.foreignObjects.set(id, groupKey);
    return state.subscriptions.watchForeignObjects(ref);
  }

  #reserveRepair(manager: string | undefined): void {
    if (this.#hasReservedRepair || this.#write.client.dryRun) return;
    const remainingMs = this.#context.state.driftBackoff.reserveRepair(this.#write.id);
    if (remainingMs > 0) throw new DriftBackoffError(remainingMs, manager);
    this.#hasReservedRepair = true;
  }

  /** Records the response to an apply, and which fields an intact object of its shape has. */
  #recordApply({ content, client }: ObjectWrite, response: KubeObject): void {
    const owned = requireOwned(this.#record(response));
    // Content without `replicas` is intact only while an autoscaler exists, which must be checked again.
    if (content === this.#write.content) owned.writtenFields = owned.fields;
    if (owned.fields === NO_FIELDS || client.dryRun) return;
    this.#context.ledger.learnedFields.set(getShapeKey(content, owned.notes?.adoption), owned.fields);
  }
}

/** Returns the key of `content` in a ledger's `fieldsByShape`. */
function getShapeKey({ shape }: Content, adoption: Adoption): string {
  return adoption ? `${shape}-adopted` : shape;
}

function requireOwned(owned: OwnedObject | undefined): OwnedObject {
  if (!owned) throw new ReconcileError("Invalid", "the cluster removed its ownership label or annotations");
  return owned;
}
