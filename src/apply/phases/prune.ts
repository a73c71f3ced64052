/** The phase that removes the owned objects that are known not to be desired. */
import { describeRef, groupKindOf, type ObjectRef, type ObjectType } from "../../api/object.ts";
import { splitKey } from "../../kube/watch.ts";
import { inPool } from "../../util/pool.ts";
import { type ApplyFailure, ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import { type DesiredState, getObjectId } from "../desired.ts";
import { classifyError, isOwnershipConflict } from "../failure.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { createPolicySelector, type PolicySelector } from "../removal-policy.ts";
import { retainObjectsInUse } from "./retain.ts";
import { removeStaleObjects, type StaleObject } from "./remove-stale.ts";
import type { Resolution } from "./resolve.ts";

export interface PruneInput extends Pick<Resolution, "objects" | "hooks"> {
  desired: DesiredState;
  /** The result of the earlier phases. An object that is not applied may be the replacement of one that would go. */
  applied: Pick<ChangeSet, "failures" | "waits">;
  /** Restricts pruning to some of the stale objects. */
  filter?(ref: ObjectRef): Promise<boolean>;
}

export interface PruneResult {
  changeSet: ChangeSet;
  /** The kinds, as `groupKindOf` names them, of which the owner is known to have no object left. */
  emptyKinds: Set<string>;
}

export async function pruneObjects(input: PruneInput, context: ApplyContext): Promise<PruneResult> {
  const { state, client, ledger } = context;
  const changeSet = new ChangeSet();
  const emptyKinds = new Set<string>();
  const inventories: { type: ObjectType; inventory: Inventory }[] = [];
  const { kinds } = ledger.value;
  await inPool(kinds, async (kind) => {
    try {
      const type = await client.discovery.findInAnyVersion(kind);
      if (type) inventories.push({ type, inventory: await state.subscriptions.getInventory(type) });
      else emptyKinds.add(groupKindOf(kind));
    } catch (error) {
      // The objects of a desired kind have reported this already.
      if (input.objects.values().some(({ ref }) => groupKindOf(ref) === groupKindOf(kind))) return;
      changeSet.failures.push({ groupKey: "", object: groupKindOf(kind), ...classifyError(error) });
    }
  });

  if (inventories.length + emptyKinds.size === kinds.length) {
    let stale = listStaleObjects(inventories, input, context);
    if (stale.length > 0) stale = stale.filter(createPrunableFilter(input));
    if (input.filter) {
      const matches = await Promise.all(stale.map(({ ref }) => input.filter!(ref)));
      stale = stale.filter((_, index) => matches[index]);
    }
    stale = await excludeOutdated(stale, input.desired, changeSet);
    const retention = await retainObjectsInUse(stale, input.objects, context);
    changeSet.merge(retention.changeSet);
    changeSet.merge(await removeStaleObjects(retention.removable, context));
  }
  for (const { type, inventory } of inventories) {
    if (inventory.getKeys(state.owner.id).size === 0) emptyKinds.add(groupKindOf(type));
  }
  return { changeSet, emptyKinds };
}

function listStaleObjects(
  inventories: { type: ObjectType; inventory: Inventory }[],
  { objects, hooks }: PruneInput,
  context: ApplyContext,
): StaleObject[] {
  const { state, groupKeys } = context;
  const hookIds = new Set(hooks.map(({ id }) => id));
  const stale: StaleObject[] = [];
  let selectPolicy: PolicySelector | undefined;
  for (const { type: { apiVersion, kind }, inventory } of inventories) {
    for (const key of inventory.getKeys(state.owner.id)) {
      const groupKey = state.getGroupKey(key.slice(0, key.indexOf("/")));
      if (groupKeys && !groupKeys.has(groupKey)) continue;
      const id = getObjectId({ apiVersion, kind }, key);
      if (objects.has(id) || hookIds.has(id)) continue;
      const ref = { apiVersion, kind, ...splitKey(key) };
      const policy = (selectPolicy ??= createPolicySelector(context))({ id, ref }, inventory.get(key)!);
      if (policy) stale.push({ id, key, ref, groupKey, inventory, policy });
    }
  }
  return stale;
}

function createPrunableFilter({ desired, applied }: PruneInput): (object: StaleObject) => boolean {
  const blocksPruning = (failure: ApplyFailure): boolean =>
    !isOwnershipConflict(failure) && failure.reason !== "Contested";
  const blockedKeys = new Set(
    [...applied.failures.filter(blocksPruning), ...applied.waits].map(({ groupKey }) => groupKey),
  );
  const renderedKeys = new Set(desired.groups.map(({ key }) => key));
  return ({ groupKey }) =>
    renderedKeys.has(groupKey)
      ? desired.failures.length === 0 && !blockedKeys.has(groupKey)
      : desired.isKnownEmpty(groupKey);
}

/** Watches lag independently, so a reconcile can see a new input beside an old one: a state that nobody asked for. */
async function excludeOutdated(
  stale: StaleObject[],
  desired: DesiredState,
  changeSet: ChangeSet,
): Promise<StaleObject[]> {
  if (stale.length === 0 || !desired.findOutdatedGroups) return stale;
  const outdatedKeys = await desired.findOutdatedGroups(new Set(stale.map(({ groupKey }) => groupKey)));
  for (const { ref, groupKey } of stale.filter(({ groupKey }) => outdatedKeys.has(groupKey))) {
    const message = "it is kept for now, since a watch is behind the cluster";
    changeSet.failures.push({ groupKey, object: describeRef(ref), reason: "WatchFailed", message });
  }
  return stale.filter(({ groupKey }) => !outdatedKeys.has(groupKey));
}
