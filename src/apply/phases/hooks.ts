/** The phases that run the hooks of one event, one at a time, with Helm's order and delete policies. */
import type { JobRun, RevisionRecord } from "../../api/ledger.ts";
import { getMode } from "../object/write.ts";
import { describeRef, groupKindOf, type KubeObject } from "../../api/object.ts";
import { byText } from "../../api/sorting.ts";
import type { HookDeletePolicy, HookEvent } from "../../manifest/helm-annotations.ts";
import { keyOf } from "../../kube/watch.ts";
import { getPodTemplate, isWorkload, listPodDependencies } from "../../manifest/pod-spec.ts";
import { parseBody } from "../content.ts";
import { classifyError, isOwnershipConflict } from "../failure.ts";
import { getRunResult } from "../../manifest/job.ts";
import { digest } from "../../util/digest.ts";
import { type Action, ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import { waitForInventory } from "../custom-kinds.ts";
import { getObjectId, type ResolvedObject } from "../desired.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { applyObject } from "../object/apply.ts";
import { isProtected } from "../object/remove.ts";
import { CRD_GROUP_KIND, getStage } from "../order.ts";
import { advanceRevision, isInstallEvent } from "../revision.ts";
import { diagnoseObject } from "../workload/pods.ts";
import {
  deleteRun,
  hasTimeToLive,
  isRunnable,
  mayReplaceHook,
  observeRun,
  readOwnedRun,
  recoverRun,
} from "../workload/run.ts";
import type { Resolution } from "./resolve.ts";

/** Pods are not watched, so a running hook is diagnosed again at this interval. */
const DIAGNOSIS_INTERVAL_MS = 10_000;

export type HookPhase = "PreHooks" | "PostHooks";
type HookInput = Pick<Resolution, "objects" | "hooks">;

/** Returns the hooks of `event` in the order in which they run: by weight, then by name, then by kind. */
export function selectHooks(hooks: ResolvedObject[], event: HookEvent): ResolvedObject[] {
  const compareNames = byText(({ ref }: ResolvedObject) => ref.name);
  return hooks.filter(({ content }) => content.hook!.events.includes(event)).sort((a, b) =>
    a.content.hook!.weight - b.content.hook!.weight || compareNames(a, b) || getStage(a.ref) - getStage(b.ref)
  );
}

/**
 * Goes on with the hooks of `phase` if the ledger's revision is in that phase, and advances the revision once all
 * have succeeded. Call it in later phases too, so that the deletion of succeeded hooks survives a crash.
 */
export async function runHooks(
  phase: HookPhase,
  input: HookInput,
  context: ApplyContext,
): Promise<ChangeSet> {
  const runner = new HookRunner(phase, input, context);
  await runner.run();
  return runner.changeSet;
}

/** Deletes each hook of `abandonedRuns` that cannot start, so that it does not run at some later time. */
export async function cancelBlockedHooks(
  abandonedRuns: JobRun[],
  hooks: ResolvedObject[],
  context: ApplyContext,
): Promise<ChangeSet> {
  const changeSet = new ChangeSet();
  const unfinishedUids = new Set(abandonedRuns.filter(({ result }) => !result).map(({ uid }) => uid));
  for (const hook of hooks) {
    const uid = context.state.subscriptions.findOwned(hook)?.uid;
    const live = uid && unfinishedUids.has(uid) && await readOwnedRun(hook, context);
    if (!live || !(await diagnoseObject(live, true, context)).isBlocked) continue;
    await deleteRun(hook, uid, await waitForInventory(hook, context), context);
    changeSet.changes.push({ action: "Deleted", ref: hook.ref });
  }
  return changeSet;
}

/** Creates again each pre-install hook that has gone missing and that the pods of a desired workload need. */
export async function restoreHookDependencies(
  { objects, hooks }: HookInput,
  context: ApplyContext,
): Promise<ChangeSet> {
  const changeSet = new ChangeSet();
  const missing = selectHooks(hooks, "pre-install").filter((hook) =>
    !hasPolicy(hook, "hook-succeeded") && !objects.has(hook.id) &&
    !context.state.subscriptions.findOwned(hook)
  );
  const workloads = objects.values().filter(({ ref }) => missing.length > 0 && isWorkload(ref));
  const neededIds = new Set(
    workloads.flatMap(({ ref: { namespace }, content }) =>
      listPodDependencies(getPodTemplate(parseBody(content)))
        .map(({ kind, name }) => getObjectId({ apiVersion: "v1", kind }, keyOf({ namespace, name })))
    ),
  );
  for (const hook of missing.filter(({ id }) => neededIds.has(id))) {
    try {
      const action = await applyObject(hook, await waitForInventory(hook, context), context, {
        skipsUpdate: true,
      });
      if (action) changeSet.changes.push({ action, ref: hook.ref });
    } catch (error) {
      // One that someone else owns serves as well.
      if (!isOwnershipConflict(classifyError(error))) changeSet.addError(hook, error);
    }
  }
  return changeSet;
}

function hasPolicy({ content }: ResolvedObject, policy: HookDeletePolicy): boolean {
  return content.hook!.deletePolicies.includes(policy);
}

class HookRunner {
  readonly changeSet = new ChangeSet();
  readonly #phase: HookPhase;
  readonly #event: HookEvent;
  readonly #hooks: ResolvedObject[];
  readonly #objects: HookInput["objects"];
  readonly #context: ApplyContext;

  constructor(phase: HookPhase, { hooks, objects }: HookInput, context: ApplyContext) {
    this.#phase = phase;
    this.#objects = objects;
    this.#context = context;
    const { preEvent, postEvent, nonce } = this.#revision;
    this.#event = phase === "PreHooks" ? preEvent : postEvent;
    // The stamp then tells an object of this run from one of an earlier run. An install event has only one.
    const runId = isInstallEvent(this.#event) ? this.#event : `${this.#event} ${nonce}`;
    this.#hooks = selectHooks(hooks, this.#event).map((hook) => ({
      ...hook,
      content: { ...hook.content, digest: digest(`${hook.content.digest} ${runId}`) },
    }));
  }

  get #revision(): RevisionRecord {
    return this.#context.ledger.value.revision!;
  }

  async run(): Promise<void> {
    const { ledger } = this.#context;
    if (this.#revision.phase === this.#phase) {
      if (!await this.#runRemainingHooks()) return;
      ledger.stage({ revision: advanceRevision(this.#revision) });
      if (this.#hooks.length > 0) await ledger.save();
    }
    // Only now: a hook's ServiceAccount has to outlive the Jobs that use it.
    await this.#deleteHooks(this.#hooks.toReversed(), "hook-succeeded");
  }

  /** Returns true once all have succeeded. */
  async #runRemainingHooks(): Promise<boolean> {
    const { client, ledger, signal } = this.#context;
    if (client.dryRun) {
      for (const hook of this.#hooks) if (!this.#getRun(hook)) this.#addChange("HookStarted", hook);
      return true;
    }
    if (this.#hooks.length > 0) await ledger.save();
    if (await this.#reportFailure()) return false;
    for (const hook of this.#hooks) {
      if (signal.aborted) return false;
      try {
        if (await this.#runHook(hook, await waitForInventory(hook, this.#context))) continue;
        await this.#reportFailure();
      } catch (error) {
        this.changeSet.addError(hook, error);
      }
      return false;
    }
    return true;
  }

  /** Returns whether a hook has failed, and then applies the delete policies. */
  async #reportFailure(): Promise<boolean> {
    const index = this.#hooks.findIndex((hook) => this.#getRun(hook)?.result === "Failed");
    const failed = this.#hooks[index];
    if (!failed) return false;
    await waitForInventory(failed, this.#context);
    // Deleting a failed hook by hand is a request to run it again.
    if (!this.#hasObjectOfThisRun(failed) && !hasPolicy(failed, "hook-failed") && !hasTimeToLive(failed)) {
      await this.#saveRun(failed, undefined);
      return false;
    }
    const message = `the ${this.#event} hook failed: ${this.#getRun(failed)!.message}`;
    this.changeSet.failures.push({
      groupKey: failed.groupKey,
      object: describeRef(failed.ref),
      reason: "HookFailed",
      message,
    });
    await this.#deleteHooks([failed], "hook-failed");
    await this.#deleteHooks(this.#hooks.slice(0, index), "hook-succeeded");
    return true;
  }

  /** Returns true if the hook has succeeded. */
  async #runHook(hook: ResolvedObject, inventory: Inventory): Promise<boolean> {
    const context = this.#context;
    const ordinary = this.#objects.get(hook.id);
    if (ordinary) {
      // It is also part of the application, which a hook must not delete.
      this.#addChange(await applyObject(ordinary, inventory, context, { skipsUpdate: true }), hook);
      return true;
    }
    let run = this.#getRun(hook);
    if (run && !run.result) {
      const live = await readOwnedRun(hook, context);
      run = live?.metadata.uid === run.uid
        ? await observeRun(hook, live, context)
        : await recoverRun(hook, run, context);
      await this.#saveRun(hook, run);
      if (run?.result === "Complete") this.#addChange("HookSucceeded", hook);
      if (run && !run.result) await this.#waitForRun(hook, live);
    }
    if (run) return run.result === "Complete";

    if (!await this.#createHookObject(hook, inventory)) return false;
    if (!isRunnable(hook.ref)) return true;
    await this.#saveRun(hook, { key: hook.key, uid: context.state.subscriptions.findOwned(hook)!.uid });
    return await this.#runHook(hook, inventory);
  }

  /** Returns false while an object of an earlier run is in the way. */
  async #createHookObject(hook: ResolvedObject, inventory: Inventory): Promise<boolean> {
    const context = this.#context;
    const { state } = context;
    // A failed object without a record is an install hook that failed in an earlier revision.
    const existing = isRunnable(hook.ref) ? await readOwnedRun(hook, context) : undefined;
    if (this.#hasObjectOfThisRun(hook) && !(existing && getRunResult(existing) === "Failed")) return true;
    // An earlier run's object that has gone is not drift.
    state.lostObjects.delete(hook.id);
    let action = await applyObject(hook, inventory, context, { skipsUpdate: true });
    if (action !== "Created") {
      const owned = state.subscriptions.findOwned(hook);
      // Another Bundle shares or has taken it.
      if (!owned) return !isRunnable(hook.ref) || this.#addWait(hook, "another Bundle has it");
      const isRecreated = isRunnable(hook.ref) ||
        (hasPolicy(hook, "before-hook-creation") && this.#isDeletable(hook));
      if (isRecreated && !await this.#deletePredecessor(hook, owned.uid, inventory)) return false;
      action = await applyObject(hook, inventory, context);
    }
    this.#addChange(action && isRunnable(hook.ref) ? "HookStarted" : action, hook);
    return true;
  }

  async #deletePredecessor(hook: ResolvedObject, uid: string, inventory: Inventory): Promise<boolean> {
    const context = this.#context;
    const live = isRunnable(hook.ref) ? await readOwnedRun(hook, context) : undefined;
    if (live && !await mayReplaceHook(live, context)) {
      return this.#addWait(hook, "its run from an earlier revision has not ended");
    }
    return await deleteRun(hook, uid, inventory, context) ||
      this.#addWait(hook, "its predecessor is being deleted");
  }

  async #waitForRun(hook: ResolvedObject, live: KubeObject | undefined): Promise<void> {
    const diagnosis = live && await diagnoseObject(live, hook.content.sensitive, this.#context);
    // A pod that merely has not finished is not worth a status write.
    const details = diagnosis?.reason || diagnosis?.isBlocked ? diagnosis.details : [];
    this.#addWait(hook, ["it is running", ...details].join("; "));
  }

  async #deleteHooks(hooks: ResolvedObject[], policy: HookDeletePolicy): Promise<void> {
    const context = this.#context;
    for (const hook of hooks.filter((hook) => hasPolicy(hook, policy) && hook.resource)) {
      try {
        const inventory = await waitForInventory(hook, context);
        const owned = context.state.subscriptions.findOwned(hook);
        if (
          !owned || owned.notes?.terminating || !this.#hasObjectOfThisRun(hook) || !this.#isDeletable(hook)
        ) continue;
        await deleteRun(hook, owned.uid, inventory, context);
        this.#addChange("Deleted", hook);
      } catch (error) {
        this.changeSet.addError(hook, error);
      }
    }
  }

  /** A hook that holds data, or that is annotated to stay, is updated in place instead. */
  #isDeletable(hook: ResolvedObject): boolean {
    const owned = this.#context.state.subscriptions.findOwned(hook)!;
    const mode = getMode(hook, this.#context);
    return isRunnable(hook.ref) ||
      (!isProtected(hook.ref, owned) && !mode && groupKindOf(hook.ref) !== CRD_GROUP_KIND);
  }

  #hasObjectOfThisRun(hook: ResolvedObject): boolean {
    const { state, ledger } = this.#context;
    return state.subscriptions.findOwned(hook)?.applied === ledger.saltDigest(hook.content.digest);
  }

  #getRunKey({ id, content }: ResolvedObject): string {
    return `${this.#event} ${digest(this.#context.ledger.value.salt + id + content.digest).slice(0, 16)}`;
  }

  #getRun(hook: ResolvedObject): JobRun | undefined {
    return this.#revision.hookRuns[this.#getRunKey(hook)];
  }

  #saveRun(hook: ResolvedObject, run: JobRun | undefined): Promise<void> {
    const hookRuns = { ...this.#revision.hookRuns };
    if (run) hookRuns[this.#getRunKey(hook)] = run;
    else delete hookRuns[this.#getRunKey(hook)];
    return this.#context.ledger.save({ revision: { ...this.#revision, hookRuns } });
  }

  #addChange(action: Action | undefined, { ref }: ResolvedObject): void {
    if (action) this.changeSet.changes.push({ action, ref, hookEvent: this.#event });
  }

  #addWait(hook: ResolvedObject, message: string): false {
    this.changeSet.addWait(hook, "HookRunning", `the ${this.#event} hook has not finished: ${message}`);
    this.changeSet.requeueWithin(DIAGNOSIS_INTERVAL_MS);
    return false;
  }
}
