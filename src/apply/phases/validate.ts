/** The phase that tries a revision by dry run before it runs a hook or changes a running workload. */
import { isWorkload } from "../../manifest/pod-spec.ts";
import { inPool } from "../../util/pool.ts";
import { type ApplyFailure, ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import { isOwnershipConflict } from "../failure.ts";
import { validateAsNewObject } from "../object/recreate.ts";
import { isAdmissionDenial, isCollision, isImmutableFieldError } from "../object/rejections.ts";
import { createWrite, hasCurrentContent } from "../object/write.ts";
import { isBuiltIn } from "../order.ts";
import { applyObjects } from "./apply.ts";

export interface ValidationInput {
  /** The objects that the apply phase will write. */
  objects: ResolvedObject[];
  desired: ReadonlyMap<string, ResolvedObject>;
  /** The hooks of the revision, if none has started yet. */
  hooks: ResolvedObject[];
  /** Whether any of `hooks` runs before the objects are applied. */
  hasPreHooks: boolean;
}

/** Returns the failures that no step of the revision can clear. With any, the running revision must stay as it is. */
export async function validateRevision(
  { objects, desired, hooks, hasPreHooks }: ValidationInput,
  context: ApplyContext,
): Promise<ChangeSet> {
  const result = new ChangeSet();
  const changed = objects.filter((object) => !hasCurrentContent(object, context));
  // A single write takes effect completely or not at all.
  const changesRunningWorkload = changed.length > 1 &&
    changed.some((object) => isWorkload(object.ref) && context.state.subscriptions.findOwned(object));
  if (!hasPreHooks && !changesRunningWorkload) return result;

  const dryRun = { ...context, client: context.client.with({ dryRun: true }), ledger: context.ledger.fork() };
  const attempt = await applyObjects(changed, { desired }, dryRun);
  await inPool(
    hooks,
    (hook) =>
      validateAsNewObject(createWrite(hook, dryRun)).catch((error: unknown) => attempt.addError(hook, error)),
  );
  result.failures.push(...attempt.failures.filter((failure) => isPermanent(failure, hasPreHooks)));
  return result;
}

/** Anything else may depend on an object, a schema or a webhook that the revision has yet to apply. */
function isPermanent(failure: ApplyFailure, hasPreHooks: boolean): boolean {
  const { object, error } = failure.cause!;
  if (isOwnershipConflict(failure)) return hasPreHooks;
  // Some charts have a hook that deletes an object whose immutable field changes.
  if (hasPreHooks && isImmutableFieldError(error)) return false;
  return failure.reason === "Invalid" && isBuiltIn(object.ref) && !isAdmissionDenial(error) &&
    !isCollision(error);
}
