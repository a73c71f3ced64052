/** Runs a Job that is not a hook once for each distinct spec. */
import { compileObjectPatterns } from "../../api/handover.ts";
import type { JobRun, Ledger } from "../../api/ledger.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import { splitKey } from "../../kube/watch.ts";
import { getRunResult } from "../../manifest/job.ts";
import { sortKeys } from "../../util/sort-keys.ts";
import { digest } from "../../util/digest.ts";
import { type Action, ChangeSet } from "../change-set.ts";
import { parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import type { ResolvedObject } from "../desired.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { listPeerLedgers } from "../ledger/peers.ts";
import type { LedgerWriter } from "../ledger/writer.ts";
import { applyObject } from "../object/apply.ts";
import { validateAsNewObject } from "../object/recreate.ts";
import { isImmutableFieldError } from "../object/rejections.ts";
import { createWrite, hasCurrentContent } from "../object/write.ts";
import { computeInputDigest } from "./config-digest.ts";
import { deleteRun, hasTimeToLive, isIdle, observeRun, readOwnedRun, recoverRun } from "./run.ts";

/** How many runs of specs that are no longer desired are remembered, for rollbacks. */
const MAX_PAST_RUN_COUNT = 200;

/** Returns the key of the Job's current spec in the `jobRuns` of the ledger that has `salt`. */
export function computeJobRunKey({ id, content }: ResolvedObject, salt: string): string {
  const isCreateOnly = content.metadata.annotations?.[ANNOTATION.mode] === "CreateOnly";
  const spec = isCreateOnly
    ? {}
    : { ...parseBody(content).spec as object, ttlSecondsAfterFinished: undefined };
  return digest(salt + id + JSON.stringify(sortKeys(spec))).slice(0, 16);
}

/** Returns `jobRuns` with those of `desiredKeys` and the most recent others. */
export function trimJobRuns({ jobRuns = {} }: Ledger, desiredKeys: ReadonlySet<string>): Ledger["jobRuns"] {
  const dropped = new Set(
    Object.keys(jobRuns).filter((key) => !desiredKeys.has(key)).slice(0, -MAX_PAST_RUN_COUNT),
  );
  const entries = Object.entries(jobRuns).filter(([key]) => !dropped.has(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Returns the completed runs of Jobs that are being handed over and that no other Bundle has recorded yet. */
export function selectRunsToHandOver(ledger: LedgerWriter): Ledger["jobRuns"] {
  const { jobRuns, handover } = ledger.value;
  if (!jobRuns || !handover?.release) return undefined;
  const isHandedOver = compileObjectPatterns(handover.release);
  const takenKeys = new Set(
    listPeerLedgers(ledger).flatMap((peer) => Object.values(peer.jobRuns ?? {})).map(({ key }) => key),
  );
  const entries = Object.entries(jobRuns).filter(([, { key, result }]) =>
    result === "Complete" && !takenKeys.has(key) && isHandedOver({ kind: "Job", ...splitKey(key) })
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Creates, updates or replaces a Job, and records its result. A fan-out records none: its Jobs are their own record. */
export async function applyJob(
  job: ResolvedObject,
  desired: ReadonlyMap<string, ResolvedObject>,
  inventory: Inventory,
  context: ApplyContext,
): Promise<ChangeSet> {
  const applier = new JobApplier(job, inventory, context, computeInputDigest(job, desired, context));
  await applier.apply();
  return applier.changeSet;
}

class JobApplier {
  readonly changeSet = new ChangeSet();
  readonly #job: ResolvedObject;
  readonly #inventory: Inventory;
  readonly #context: ApplyContext;
  readonly #runKey: string;
  readonly #configDigest: string;

  constructor(job: ResolvedObject, inventory: Inventory, context: ApplyContext, configDigest: string) {
    this.#job = job;
    this.#inventory = inventory;
    this.#context = context;
    this.#runKey = computeJobRunKey(job, context.ledger.value.salt);
    this.#configDigest = configDigest;
  }

  get #run(): JobRun | undefined {
    return this.#context.ledger.value.jobRuns?.[this.#runKey];
  }

  /** A failed Job runs again once the configuration that it reads has changed. */
  get #isRetryDue(): boolean {
    return this.#run?.result === "Failed" && this.#run.configDigest !== this.#configDigest;
  }

  async apply(): Promise<void> {
    const owned = this.#context.state.subscriptions.findOwned(this.#job);
    const isSettled = !this.#context.bundle ||
      (this.#run?.result && this.#run.uid === owned?.uid && !this.#isRetryDue);
    if (owned && isSettled && this.#hasCurrentContent()) return await this.#update();
    const live = await readOwnedRun(this.#job, this.#context);
    await (live ? this.#reconcileExisting(live) : this.#reconcileAbsent());
  }

  async #reconcileAbsent(): Promise<void> {
    const [job, context] = [this.#job, this.#context];
    const recorded = this.#run ?? await this.#findInheritedRun();
    const run = recorded && !recorded.result ? await recoverRun(job, recorded, context) : recorded;
    if (run) await this.#saveRun(run);
    // Deleting a failed Job by hand is a request to run it again.
    const staysFailed = run?.result === "Failed" && hasTimeToLive(job) && !this.#isRetryDue;
    if (run?.result === "Complete" || staysFailed) return;
    if (await this.#create("Created") !== "Adopted" || context.client.dryRun) return;
    const live = await readOwnedRun(job, context);
    if (live) await this.#reconcileExisting(live);
  }

  async #reconcileExisting(live: KubeObject): Promise<void> {
    const [job, context] = [this.#job, this.#context];
    const runs = Object.entries(context.ledger.value.jobRuns ?? {});
    const [liveKey, liveRun] = runs.find(([, { uid }]) => uid === live.metadata.uid) ?? [];
    if (liveRun && !liveRun.result) {
      await this.#saveRun({ ...liveRun, ...await observeRun(job, live, context) }, liveKey);
    }
    if (live.metadata.deletionTimestamp) {
      // The time to live deletes in the foreground, so the result is still there to be read.
      if (!liveRun && this.#hasCurrentContent()) await this.#saveRun(await observeRun(job, live, context));
      if (this.#run?.result !== "Complete") this.#waitFor("it is being deleted");
      return;
    }
    const isCurrentSpec = liveKey === this.#runKey || (liveKey === undefined && this.#hasCurrentContent());
    const mustReplace = isCurrentSpec
      ? this.#isRetryDue && liveKey !== undefined
      : liveKey !== undefined && (getRunResult(live) !== undefined || this.#run?.result === "Complete");
    if (mustReplace) return await this.#replace(live);
    try {
      await this.#update();
    } catch (error) {
      if (!isImmutableFieldError(error)) throw error;
      return await this.#replace(live);
    }
    if (liveKey === this.#runKey) return;
    // The same run now stands for the current spec.
    if (liveKey) {
      context.ledger.stage({ jobRuns: Object.fromEntries(runs.filter(([key]) => key !== liveKey)) });
    }
    await this.#saveRun({ ...await observeRun(job, live, context), configDigest: this.#configDigest });
  }

  /** Replaces a Job of another spec once that interrupts nothing. */
  async #replace(live: KubeObject): Promise<void> {
    const [job, context] = [this.#job, this.#context];
    const isCompleted = this.#run?.result === "Complete";
    if (!isCompleted) await validateAsNewObject(createWrite(job, context));
    if (!await isIdle(live, context)) return this.#waitFor("the Job of an earlier spec is still running");
    if (!await deleteRun(job, live.metadata.uid!, this.#inventory, context)) {
      return this.#waitFor("it is being deleted");
    }
    if (isCompleted) this.#addChange("Deleted");
    else if (context.client.dryRun) this.#addChange("Recreated");
    else await this.#create("Recreated");
  }

  async #create(reportedAction: Action): Promise<Action | undefined> {
    const [job, context] = [this.#job, this.#context];
    const action = await applyObject(job, this.#inventory, context, { skipsUpdate: true });
    if (!action) return undefined;
    this.#addChange(action === "Created" ? reportedAction : action);
    const uid = context.state.subscriptions.findOwned(job)?.uid;
    if (uid && action !== "Adopted") {
      await this.#saveRun({ key: job.key, uid, configDigest: this.#configDigest });
    }
    return action;
  }

  async #update(): Promise<void> {
    const { state, ledger } = this.#context;
    const { digestWithoutTtl } = this.#job.content;
    // Adding the time to live would rewrite, and so delete, a Job that an earlier release applied.
    if (
      digestWithoutTtl &&
      state.subscriptions.findOwned(this.#job)?.applied === ledger.saltDigest(digestWithoutTtl)
    ) {
      return;
    }
    this.#addChange(await applyObject(this.#job, this.#inventory, this.#context));
  }

  #hasCurrentContent(): boolean {
    return hasCurrentContent(this.#job, this.#context);
  }

  /** Returns the completed run of the same spec under the Bundle that had the Job before, if the Job is gone. */
  async #findInheritedRun(): Promise<JobRun | undefined> {
    const { bundle, ledger, client } = this.#context;
    if (!bundle?.isPrivileged) return undefined;
    const run = listPeerLedgers(ledger).map(({ jobRuns, salt }) =>
      jobRuns?.[computeJobRunKey(this.#job, salt)]
    )
      .find((run) => run?.result === "Complete");
    return run && !await client.get(this.#job.ref, { metadataOnly: true }) ? run : undefined;
  }

  async #saveRun(run: JobRun, key: string = this.#runKey): Promise<void> {
    const { bundle, ledger } = this.#context;
    if (!bundle) return;
    if (!run.result) this.changeSet.unfinishedGroupKeys.add(this.#job.groupKey);
    if (JSON.stringify(run) === JSON.stringify(ledger.value.jobRuns?.[key])) return;
    await ledger.save({ jobRuns: { ...ledger.value.jobRuns, [key]: run } });
  }

  #addChange(action: Action | undefined): void {
    if (action) this.changeSet.changes.push({ action, ref: this.#job.ref });
  }

  #waitFor(message: string): void {
    this.changeSet.addWait(this.#job, "WaitingForJob", message);
    this.changeSet.unappliedGroupKeys.push(this.#job.groupKey);
  }
}
