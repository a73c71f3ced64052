/** The phase that applies objects whose node port, cluster IP or share of a quota another of the owner's objects held. */
import { groupKindOf, type ObjectRef } from "../../api/object.ts";
import { getPath, getRecords } from "../../util/get-path.ts";
import { type ApplyFailure, type ChangeSet } from "../change-set.ts";
import { parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import { validateAsNewObject } from "../object/recreate.ts";
import { isAllocationConflict, isCollision } from "../object/rejections.ts";
import { createWrite } from "../object/write.ts";
import { applyObjects } from "./apply.ts";
import { type PruneInput, pruneObjects } from "./prune.ts";

/**
 * Prunes the stale objects that are in the way of valid ones, and applies those again. Otherwise the create would wait
 * for the prune, and the prune for the create.
 * @returns `applied`, with the result of the second attempt instead of the collisions.
 */
export async function resolveCollisions(
  applied: ChangeSet,
  input: Omit<PruneInput, "applied" | "filter">,
  context: ApplyContext,
): Promise<ChangeSet> {
  const collisions = applied.failures.filter(({ cause }) => isCollision(cause?.error));
  if (collisions.length === 0) return applied;
  const result = applied.omitFailures(new Set(collisions));
  const valid: Required<ApplyFailure>["cause"][] = [];
  for (const { cause } of collisions) {
    await validateAsNewObject(createWrite(cause!.object, context)).then(
      () => valid.push(cause!),
      (error: unknown) => {
        result.addError(cause!.object, error);
        result.unappliedGroupKeys.push(cause!.object.groupKey);
      },
    );
  }

  async function isInTheWay(ref: ObjectRef): Promise<boolean> {
    const candidates = valid.filter(({ object }) => groupKindOf(object.ref) === groupKindOf(ref));
    if (
      candidates.some(({ object, error }) =>
        !isAllocationConflict(error) && object.ref.namespace === ref.namespace
      )
    ) {
      return true;
    }
    const held = candidates.length > 0 ? listAllocations(await context.client.get(ref)) : [];
    return candidates.some(({ object }) =>
      listAllocations(parseBody(object.content)).some((value) => held.includes(value))
    );
  }

  const { changeSet: pruned } = await pruneObjects(
    { ...input, applied: result, filter: isInTheWay },
    context,
  );
  // The prune phase reports again whatever is left to do.
  for (const change of pruned.changes) result.changes.push(change);
  const objects: ResolvedObject[] = valid.map(({ object }) => object);
  if (context.client.dryRun && pruned.changes.length > 0) {
    result.changes.push(...objects.map(({ ref }) => ({ action: "Created" as const, ref })));
  } else result.merge(await applyObjects(objects, { desired: input.objects }, context));
  return result;
}

/** Returns the node ports and cluster IPs of a Service. */
function listAllocations(service: unknown): unknown[] {
  return [
    ...getRecords(service, "spec", "ports").map(({ nodePort }) => nodePort),
    ...["healthCheckNodePort", "clusterIP", "clusterIPs"].flatMap((field) => getPath(service, "spec", field)),
  ].filter((value) => value && value !== "None");
}
