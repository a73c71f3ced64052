/** Deletes or releases the objects that pruning has selected, in reverse order of stages. */
import { describeRef, groupKindOf, type ObjectRef } from "../../api/object.ts";
import { inPool } from "../../util/pool.ts";
import { ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import { type ResolvedObject } from "../desired.ts";
import { classifyError } from "../failure.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { type RemovalPolicy, removeObject } from "../object/remove.ts";
import { groupByStage, STAGE } from "../order.ts";
import { computeSaltTag } from "../ownership.ts";

/** How long an object's finalizers may delay the removal of what it may need, such as its operator. */
const FINALIZER_TIMEOUT_MS = 30_000;
const NESTED_OWNER_WAIT = "nested owners";

/** An owned object that is not desired. */
export interface StaleObject extends Pick<ResolvedObject, "id" | "key" | "ref" | "groupKey"> {
  inventory: Inventory;
  policy: RemovalPolicy;
}

export async function removeStaleObjects(objects: StaleObject[], context: ApplyContext): Promise<ChangeSet> {
  const changeSet = new ChangeSet();
  const { state, ledger, client, signal } = context;
  if (objects.length === 0 && !ledger.value.deletedOwners) return changeSet;
  const blockedGroupKeys = new Set<string>();

  function waitForFinalizers(object: StaleObject): void {
    changeSet.addWait(object, "Pruning", "it is being deleted");
    const since = state.terminatingSince.get(object.id) ?? performance.now();
    state.terminatingSince.set(object.id, since);
    const remainingMs = since + FINALIZER_TIMEOUT_MS - performance.now();
    if (remainingMs <= 0) return;
    blockedGroupKeys.add(object.groupKey);
    changeSet.requeueWithin(remainingMs);
  }

  function removeOne(object: StaleObject): Promise<void> {
    const { key, ref, groupKey, inventory } = object;
    return inventory.write(key, async (record) => {
      const owned = inventory.get(key);
      if (owned?.ownerId !== state.owner.id) return;
      try {
        const result = await removeObject(client, ref, owned, object.policy);
        if (result === "Terminating") waitForFinalizers(object);
        else if (!client.dryRun && inventory.get(key)?.ownerId === state.owner.id) record();
        if (result === "Gone" || (result === "Terminating" && owned.notes?.terminating)) return;
        changeSet.changes.push({ action: result === "Released" ? result : "Deleted", ref });
      } catch (error) {
        const { reason, message } = classifyError(error, groupKindOf(ref) === "Secret");
        // A mark needs no key, so another tenant can put one on an object of its own.
        const mayBeForged = ledger.value.identity &&
          !owned.applied?.startsWith(computeSaltTag(ledger.value.salt));
        if (reason === "Forbidden" && mayBeForged) return;
        const isRefused = reason === "Forbidden" || reason === "Invalid";
        changeSet.failures.push({
          groupKey,
          object: describeRef(ref),
          reason: isRefused ? "CleanupForbidden" : "CleanupFailed",
          message,
        });
      }
    });
  }

  for (const [stage, inStage] of [...groupByStage(objects).entries()].reverse()) {
    const removable = inStage.filter(({ groupKey }) => !blockedGroupKeys.has(groupKey));
    const tracksOwners = stage === STAGE.owners && !state.groupsByNamespace && !ledger.value.cluster &&
      !client.dryRun;
    if (tracksOwners && removable.length > 0) {
      const refs = [...ledger.value.deletedOwners ?? [], ...removable.map(({ ref }) => ref)];
      await ledger.save({ deletedOwners: [...new Map(refs.map((ref) => [describeRef(ref), ref])).values()] });
    }
    await inPool(removable, removeOne, { stop: signal });
    if (tracksOwners && !changeSet.merge(await waitForNestedOwners(context)).isComplete) break;
  }
  return changeSet;
}

/** A deleted Bundle or fan-out needs its ClusterProvider, ServiceAccount and roles until its own objects are gone. */
async function waitForNestedOwners({ ledger, state }: ApplyContext): Promise<ChangeSet> {
  const changeSet = new ChangeSet();
  const remaining: ObjectRef[] = [];
  await inPool(ledger.value.deletedOwners ?? [], async (ref) => {
    // One that still exists was released.
    if (
      ledger.store.listByOwner(ref).every(({ kinds }) => kinds.length === 0) ||
      await ledger.client.get(ref, { metadataOnly: true })
    ) {
      return;
    }
    remaining.push(ref);
    changeSet.addWait({ groupKey: "", ref }, "Pruning", "its own objects are being deleted");
  });
  if (ledger.value.deletedOwners?.length !== remaining.length) {
    ledger.stage({ deletedOwners: remaining.length > 0 ? remaining : undefined });
  }
  if (remaining.length > 0) changeSet.requeueWithin(state.getPollIntervalMs(NESTED_OWNER_WAIT));
  else state.endWait(NESTED_OWNER_WAIT);
  return changeSet;
}
