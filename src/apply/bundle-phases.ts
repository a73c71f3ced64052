/** The sequence of the phases that only a Bundle has: those before the apply, and those after pruning. */
import { ANNOTATION } from "../api/names.ts";
import { describeRef, groupKindOf } from "../api/object.ts";
import { someOf } from "../api/wording.ts";
import { hasHealthRules } from "../health/mod.ts";
import { JOB_GROUP_KIND } from "../manifest/job.ts";
import type { ChangeSet } from "./change-set.ts";
import type { ApplyContext } from "./context.ts";
import { type DesiredState, hashObjectId, type ResolvedObject } from "./desired.ts";
import type { HealthTarget } from "./owner-state.ts";
import { checkHealth } from "./phases/health.ts";
import { cancelBlockedHooks, restoreHookDependencies, runHooks, selectHooks } from "./phases/hooks.ts";
import { identifyRevision } from "./phases/identify-revision.ts";
import type { Resolution } from "./phases/resolve.ts";
import { validateRevision } from "./phases/validate.ts";
import { advanceRevision } from "./revision.ts";
import { computeJobRunKey, trimJobRuns } from "./workload/job.ts";

export interface RevisionProgress {
  desired: DesiredState;
  resolution: Resolution;
  /** By id, the desired objects as they are written: with configuration digests. */
  objects: ReadonlyMap<string, ResolvedObject>;
  /** The merged results of the phases so far, to which each further phase is added. */
  result: ChangeSet;
}

/**
 * Validates the revision and runs its pre hooks.
 * @param pending The objects that the apply phase will write.
 * @returns false while the running revision must stay as it is.
 */
export async function prepareRevision(
  { desired, resolution, objects, result }: RevisionProgress,
  pending: ResolvedObject[],
  context: ApplyContext,
): Promise<boolean> {
  const { ledger, client, bundle } = context;
  const { hooks, customKindFailures, hasUnresolvedHooks } = resolution;
  const last = ledger.value.revision;
  const revision = await identifyRevision(desired, resolution, context);
  const isNew = revision === undefined || revision !== last;
  const isAtPreHooks = revision?.phase === "PreHooks";
  const preHooks = isAtPreHooks ? selectHooks(hooks, revision.preEvent) : [];
  // A rollback must get as far as it can.
  if (bundle?.rollbackId === undefined) {
    if (isAtPreHooks && hasUnresolvedHooks) return false;
    if (preHooks.length > 0 && result.failures.some((failure) => !customKindFailures.has(failure))) {
      return false;
    }
    // A plan reports every failure anyway.
    if (isNew && !client.dryRun) {
      const dueHooks = new Set([...preHooks, ...isAtPreHooks ? selectHooks(hooks, revision.postEvent) : []]);
      const input = {
        objects: pending,
        desired: objects,
        hooks: [...dueHooks],
        hasPreHooks: preHooks.length > 0,
      };
      if (!result.merge(await validateRevision(input, context)).isComplete) return false;
    }
  }
  if (isNew && last) {
    const abandoned = Object.entries(last.hookRuns).filter(([key]) => !revision?.hookRuns[key]).map((
      [, run],
    ) => run);
    result.merge(await cancelBlockedHooks(abandoned, hooks, context));
  }
  ledger.stage({ revision });
  if (!revision) return true;
  result.merge(await runHooks("PreHooks", resolution, context));
  if (ledger.value.revision?.phase === "PreHooks") return false;
  if (!client.dryRun) result.merge(await restoreHookDependencies(resolution, context));
  return true;
}

/**
 * Checks health, runs the post hooks, and stages what only a Bundle records.
 * @param isApplied False if `prepareRevision` held the revision back.
 */
export async function finishRevision(
  { resolution, objects, result }: RevisionProgress,
  isApplied: boolean,
  context: ApplyContext,
): Promise<void> {
  const { ledger, state, client, bundle } = context;
  const jobs = objects.values().filter(({ ref }) => groupKindOf(ref) === JOB_GROUP_KIND);
  const jobRunKeys = new Map(jobs.map((job) => [job.id, computeJobRunKey(job, ledger.value.salt)]));
  state.healthTargets = listHealthTargets(objects, jobRunKeys);
  if (!client.dryRun) result.merge(await checkHealth(ledger.value.jobRuns, context));

  const isReady = (): boolean => result.isComplete && result.unhealthy.length === 0;
  const { revision, adoptions } = ledger.value;
  if (revision && isApplied && !resolution.hasUnresolvedHooks) {
    if (revision.phase === "Apply" && isReady()) ledger.stage({ revision: advanceRevision(revision) });
    if (ledger.value.revision?.phase === "Apply") result.unfinishedGroupKeys.add("");
    else result.merge(await runHooks("PostHooks", resolution, context));
  }

  const toOptionalList = (hashes: string[] = []): string[] | undefined =>
    hashes.length > 0 ? hashes : undefined;
  ledger.stage({
    claims: bundle!.isPrivileged
      ? toOptionalList([...state.foreignObjects.keys()].map(hashObjectId).sort())
      : undefined,
    jobRuns: trimJobRuns(ledger.value, new Set(jobRunKeys.values())),
  });
  if (adoptions && isReady() && result.unfinishedGroupKeys.size === 0) {
    const declared = new Set([...objects.values(), ...resolution.hooks].map(({ id }) => hashObjectId(id)));
    ledger.stage({ adoptions: toOptionalList(adoptions.filter((hash) => declared.has(hash))) });
  }
  if (isReady()) ledger.stage({ unconfirmedAdoptions: undefined });
  else if (ledger.value.unconfirmedAdoptions) result.unfinishedGroupKeys.add("");
  const ignored = resolution.hooks.filter(({ content }) => content.hook!.events.length === 0);
  if (ignored.length > 0) {
    const names = someOf(ignored.map(({ ref }) => describeRef(ref)));
    result.notes.push({ groupKey: "", message: `test and delete hooks left out: ${names}` });
  }
}

function listHealthTargets(
  objects: RevisionProgress["objects"],
  jobRunKeys: ReadonlyMap<string, string>,
): HealthTarget[] {
  return objects.values()
    .filter(({ ref, content }) =>
      content.metadata.annotations?.[ANNOTATION.skipHealthCheck] !== "true" && hasHealthRules(ref)
    )
    .map(({ id, key, ref, content }) => ({
      id,
      key,
      ref,
      isSensitive: content.sensitive,
      jobRunKey: jobRunKeys.get(id),
    }))
    .toArray();
}
