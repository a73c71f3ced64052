/** The part of pruning that spares what running pods still need. */
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, groupKindOf, type ObjectRef } from "../../api/object.ts";
import { someOf } from "../../api/wording.ts";
import { isWorkload } from "../../manifest/pod-spec.ts";
import { inPool } from "../../util/pool.ts";
import { ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import { POD_DEPENDENCY_KINDS, readIdsInUse } from "../workload/in-use.ts";
import { isRunnable, mayReplaceHook, readOwnedRun } from "../workload/run.ts";
import type { StaleObject } from "./remove-stale.ts";

const IN_USE_WAIT = "objects in use";

export interface Retention {
  removable: StaleObject[];
  changeSet: ChangeSet;
}

/**
 * Holds back running hooks, and the ConfigMaps, Secrets and ServiceAccounts that they or desired workloads use. Pods
 * are not watched, so this is polled; it does not keep the owner from being Ready. What a workload uses that outlives
 * its ownership is released with it.
 */
export async function retainObjectsInUse(
  stale: StaleObject[],
  desired: ReadonlyMap<string, ResolvedObject>,
  context: ApplyContext,
): Promise<Retention> {
  const { state } = context;
  const changeSet = new ChangeSet();
  const deletable = stale.filter(({ policy }) => policy === "Delete");
  const retained = new Set(context.bundle ? await listRunningHooks(deletable, context) : []);
  const dependencies = deletable.filter(({ ref }) => POD_DEPENDENCY_KINDS.has(groupKindOf(ref)));
  if (dependencies.length > 0) {
    const users = [...desired.values(), ...retained].map(({ ref }) => ref);
    for (const object of await filterInUse(dependencies, users, context)) retained.add(object);
    const departing = [
      ...stale.filter(({ policy }) => policy !== "Delete").map(({ ref }) => ref),
      ...listHandedOver(context),
    ];
    for (const object of await filterInUse(dependencies, departing, context)) object.policy = "Orphan";
  }
  for (const [groupKey, objects] of Map.groupBy(retained, ({ groupKey }) => groupKey)) {
    changeSet.notes.push({
      groupKey,
      message: `kept while in use: ${someOf(objects.map(({ ref }) => describeRef(ref)))}`,
    });
    changeSet.unfinishedGroupKeys.add(groupKey);
  }
  if (retained.size > 0) changeSet.requeueWithin(state.getPollIntervalMs(IN_USE_WAIT));
  else state.endWait(IN_USE_WAIT);
  return { removable: stale.filter((object) => !retained.has(object)), changeSet };
}

/** An undo must not interrupt a migration. */
async function listRunningHooks(objects: StaleObject[], context: ApplyContext): Promise<StaleObject[]> {
  const running: StaleObject[] = [];
  await inPool(objects.filter(({ ref }) => isRunnable(ref)), async (object) => {
    const live = await readOwnedRun(object, context);
    if (live?.metadata.annotations?.[ANNOTATION.helmHook] && !await mayReplaceHook(live, context)) {
      running.push(object);
    }
  });
  return running;
}

/** Returns the objects that `handover.release` names, which another Bundle may have taken already. */
function listHandedOver({ ledger }: ApplyContext): ObjectRef[] {
  const { handover, kinds } = ledger.value;
  return (handover?.release ?? []).filter((pattern) => !pattern.includes("*")).flatMap((pattern) => {
    const [kind, namespace, name = ""] = pattern.split("/");
    return kinds.filter((type) => type.kind === kind).map((type) => ({ ...type, namespace, name }));
  });
}

/** Returns those of `objects` that a workload among `users` needs. */
async function filterInUse(
  objects: StaleObject[],
  users: ObjectRef[],
  { state }: ApplyContext,
): Promise<StaleObject[]> {
  const workloads = Map.groupBy(users.filter(isWorkload), ({ namespace }) => namespace);
  const inUse: StaleObject[] = [];
  await inPool(
    workloads.size > 0 ? Map.groupBy(objects, ({ ref }) => ref.namespace!) : [],
    async ([namespace, candidates]) => {
      if (!workloads.has(namespace)) return;
      // As the agent, since a tenant need not be allowed to list pods.
      const ids = await readIdsInUse(
        state.subscriptions.watches.client,
        namespace,
        workloads.get(namespace)!,
      );
      for (const object of candidates) if (ids.has(object.id)) inUse.push(object);
    },
  );
  return inUse;
}
