/** Observes one execution of a Job or Pod. Hooks and ordinary Jobs share this. */
import type { JobRun } from "../../api/ledger.ts";
import { groupKindOf, type KubeObject, type ObjectType } from "../../api/object.ts";
import { computeHealth } from "../../health/mod.ts";
import { getRunResult, JOB_GROUP_KIND } from "../../manifest/job.ts";
import { getPath } from "../../util/get-path.ts";
import { parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { diagnoseObject, listEvents, POD } from "./pods.ts";

const MAX_MESSAGE_LENGTH = 1000;
/** The reasons of the Events with which the Job controller reports a failure. */
const FAILURE_REASONS = new Set([
  "BackoffLimitExceeded",
  "DeadlineExceeded",
  "PodFailurePolicy",
  "FailedIndexes",
]);

/** How long a hook of an earlier revision may go on before it is deleted. This is Helm's default timeout. */
const SUPERSEDED_HOOK_TIMEOUT_MS = 300_000;

/** Reports whether the kind runs to completion: a Job or a Pod. */
export function isRunnable(type: ObjectType): boolean {
  return [JOB_GROUP_KIND, POD.kind].includes(groupKindOf(type));
}

/** Reports whether a hook of an earlier revision may be deleted: it is idle, or has been awaited long enough. */
export async function mayReplaceHook(live: KubeObject, context: ApplyContext): Promise<boolean> {
  const waitName = `hook ${live.metadata.uid}`;
  const isReplaceable = await isIdle(live, context) ||
    context.state.getWaitDurationMs(waitName) >= SUPERSEDED_HOOK_TIMEOUT_MS;
  if (isReplaceable) context.state.endWait(waitName);
  return isReplaceable;
}

/** Reads the Job or Pod if the inventory has it as ours. */
export async function readOwnedRun(
  object: Pick<ResolvedObject, "ref" | "key">,
  context: ApplyContext,
): Promise<KubeObject | undefined> {
  const owned = context.state.subscriptions.findOwned(object);
  const live = owned && await context.client.get(object.ref);
  return live?.metadata.uid === owned?.uid ? live : undefined;
}

/** Returns the record of `live`, with the cause if it has failed. */
export async function observeRun(
  object: ResolvedObject,
  live: KubeObject,
  context: ApplyContext,
): Promise<JobRun> {
  const run = { key: object.key, uid: live.metadata.uid!, result: getRunResult(live) };
  if (run.result !== "Failed") return run;
  const health = computeHealth(live);
  const { details } = await diagnoseObject(live, object.content.sensitive, context);
  const summary = health.state === "healthy" || live.kind === "Pod" ? "it has failed" : health.message;
  return { ...run, message: [summary, ...details].join("; ").slice(0, MAX_MESSAGE_LENGTH).toWellFormed() };
}

/**
 * Finds out how a run ended whose object was deleted before its result was recorded.
 * @returns undefined if someone deleted it unfinished, so that it should start again.
 */
export async function recoverRun(
  object: ResolvedObject,
  run: JobRun,
  context: ApplyContext,
): Promise<JobRun | undefined> {
  const { state } = context;
  const lastSeen = [state.subscriptions.findOwned(object), state.lostObjects.get(object.id)]
    .find((owned) => owned?.uid === run.uid);
  const result = lastSeen?.notes?.jobResult;
  if (result === "Complete") return { ...run, result };
  const events = await listEvents(state.subscriptions.watches.client, {
    namespace: object.ref.namespace,
    uid: run.uid,
  });
  if (events.some(({ reason }) => reason === "Completed")) return { ...run, result: "Complete" };
  const failure = events.find(({ reason = "" }) => FAILURE_REASONS.has(reason));
  if (result || failure) return { ...run, result: "Failed", message: failure?.message ?? "it has failed" };
  if (lastSeen || !hasTimeToLive(object)) return undefined;
  const message = "it was deleted while the agent was down, and no Event has its result";
  return { ...run, result: "Failed", message };
}

/** Reports whether the cluster deletes the Job by itself once it has ended. */
export function hasTimeToLive({ content }: ResolvedObject): boolean {
  return getPath(parseBody(content), "spec", "ttlSecondsAfterFinished") !== undefined;
}

/** Reports whether deleting `live` interrupts no work: it has ended, is suspended, or cannot start. */
export async function isIdle(live: KubeObject, context: ApplyContext): Promise<boolean> {
  if (getRunResult(live) || getPath(live, "spec", "suspend")) return true;
  return (await diagnoseObject(live, true, context)).isBlocked;
}

/**
 * Deletes the owned object with this UID, whatever its deletion policy.
 * @returns false if it is still terminating.
 */
export function deleteRun(
  { id, key, ref }: ResolvedObject,
  uid: string,
  inventory: Inventory,
  { client, state }: ApplyContext,
): Promise<boolean> {
  return inventory.write(key, async (record) => {
    const isGone = await client.delete(ref, { uid });
    if (client.dryRun) return true;
    if (isGone) record();
    else state.terminatingSince.set(id, performance.now());
    return isGone;
  });
}
