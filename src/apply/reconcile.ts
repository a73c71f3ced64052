/**
 * The engine. One reconcile runs these phases, each of which returns a `ChangeSet`, until one has to wait:
 *
 *     resolve → CRDs and Namespaces → validate → pre hooks → apply in stages → prune → health → post hooks
 *
 * A fan-out has only resolve, apply and prune; `bundle-phases.ts` has the rest. Every phase can be repeated, and the position
 * among the hooks is in the ledger, so the next reconcile goes on where this one stopped, also after a crash.
 */
import { groupKindOf } from "../api/object.ts";
import { finishRevision, prepareRevision } from "./bundle-phases.ts";
import { ChangeSet } from "./change-set.ts";
import type { ApplyContext, ApplyOptions } from "./context.ts";
import { SCHEMA_TIMEOUT_MS } from "./custom-kinds.ts";
import type { DesiredState, ResolvedObject } from "./desired.ts";
import { stageKinds, stageLearnedShapes, trimLedger } from "./ledger/bookkeeping.ts";
import { hasCurrentContent } from "./object/write.ts";
import { groupByStage, STAGE } from "./order.ts";
import { applyObjects } from "./phases/apply.ts";
import { resolveCollisions } from "./phases/collisions.ts";
import { pruneObjects } from "./phases/prune.ts";
import { type Resolution, resolveObjects } from "./phases/resolve.ts";
import { readAutoscaledIds } from "./workload/autoscaling.ts";
import { computeConfigDigests } from "./workload/config-digest.ts";

/** Reconciles the groups in `options.groupKeys`, and stores their status in `options.state`. */
export async function applyDesiredState(desired: DesiredState, options: ApplyOptions): Promise<ChangeSet> {
  const resolution = await resolveObjects(desired.groups, options);
  let autoscaledIds: Promise<Set<string>> | undefined;
  const reconcile = new Reconcile(desired, resolution, {
    ...options,
    getAutoscaledIds: () => autoscaledIds ??= readAutoscaledIds(resolution.objects.values(), options),
  });
  try {
    await reconcile.run();
  } finally {
    options.onChanges(reconcile.result.changes);
  }
  options.state.updateGroups(options.groupKeys, resolution.desiredCounts, reconcile.result);
  return reconcile.result;
}

class Reconcile {
  /** The merged results of the phases so far. */
  readonly result = new ChangeSet();
  readonly #desired: DesiredState;
  readonly #resolution: Resolution;
  readonly #context: ApplyContext;
  /** All objects that may be written, hooks included. */
  readonly #declared: ResolvedObject[];

  constructor(desired: DesiredState, resolution: Resolution, context: ApplyContext) {
    this.#desired = desired;
    this.#resolution = resolution;
    this.#context = context;
    const runnableHooks = resolution.hooks.filter(({ content }) => content.hook!.events.length > 0);
    this.#declared = [...resolution.objects.values(), ...runnableHooks];
    this.result.merge(resolution.changeSet);
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { state, ledger, bundle, signal } = context;
    const { objects, hooks } = this.#resolution;
    this.#forgetUndesiredObjects();
    stageKinds(this.#declared, context);

    const stages = groupByStage(objects.values());
    const schemaDeadlines = await this.#applyDefinitions(stages[STAGE.definitions]!);
    if (bundle) await this.#syncInventories();
    const configured = bundle ? await computeConfigDigests(objects, hooks, context) : { objects };
    const remaining = stages.slice(STAGE.definitions + 1).flat().map(({ id }) => configured.objects.get(id)!);
    const options = { desired: configured.objects, schemaDeadlines };
    let emptyKinds: Set<string> | undefined;

    const revision = {
      desired: this.#desired,
      resolution: this.#resolution,
      objects: configured.objects,
      result: this.result,
    };
    const mayApply = !bundle || await prepareRevision(revision, remaining, context);
    if (mayApply) {
      ledger.stage({ workloadConfigs: configured.workloadConfigs });
      const input = { desired: this.#desired, objects: configured.objects, hooks };
      this.result.merge(
        await resolveCollisions(await applyObjects(remaining, options, context), input, context),
      );
      signal.throwIfAborted();
      const pruned = await pruneObjects({ ...input, applied: this.result }, context);
      this.result.merge(pruned.changeSet);
      emptyKinds = pruned.emptyKinds;
    } else {
      // The running revision stays. Its objects are still repaired where the new revision has them unchanged.
      const unchanged = remaining.filter((object) => hasCurrentContent(object, context));
      this.result.merge(await applyObjects(unchanged, options, context));
      for (let count = unchanged.length; count < remaining.length; count++) {
        this.result.unappliedGroupKeys.push("");
      }
    }
    signal.throwIfAborted();
    if (bundle) await finishRevision(revision, mayApply, context);

    stageLearnedShapes(context);
    const isSettled = !context.groupKeys && this.result.failures.length + this.#desired.failures.length === 0;
    if (emptyKinds && isSettled) ledger.stage(trimLedger(ledger.value, this.#declared, emptyKinds));
    // The ledger of a deleted owner is about to be deleted too.
    if (!context.isCleanup) await ledger.save();
    state.subscriptions.retainKinds(ledger.value.kinds);
    state.driftBackoff.deleteExpiredEntries();
  }

  /** Returns, by group and kind, until when the server may still use the old schema of an updated CRD. */
  async #applyDefinitions(definitions: ResolvedObject[]): Promise<Map<string, number>> {
    const context = this.#context;
    const { changes } = this.result.merge(
      await applyObjects(definitions, { desired: this.#resolution.objects }, context),
    );
    const updatedRefs = new Set(changes.filter(({ action }) => action !== "Created").map(({ ref }) => ref));
    const updatedKinds = definitions.flatMap(({ ref, content }) =>
      updatedRefs.has(ref) ? content.defines?.groupKind ?? [] : []
    );
    if (changes.length > 0) context.state.subscriptions.watches.crdVersions.clear();
    return new Map(updatedKinds.map((groupKind) => [groupKind, performance.now() + SCHEMA_TIMEOUT_MS]));
  }

  /** The phases before the apply compare with the inventories. That phase reports a kind that cannot be watched. */
  async #syncInventories(): Promise<void> {
    const types = new Map(
      this.#declared.filter(({ resource }) => resource).map(({ ref }) => [groupKindOf(ref), ref]),
    );
    await Promise.allSettled(
      types.values().map((type) => this.#context.state.subscriptions.getInventory(type)),
    );
  }

  #forgetUndesiredObjects(): void {
    const { state, groupKeys } = this.#context;
    if (state.lostObjects.size + state.foreignObjects.size === 0) return;
    const declaredIds = new Set(this.#declared.map(({ id }) => id));
    for (const id of groupKeys ? [] : state.lostObjects.keys()) {
      if (!declaredIds.has(id)) state.lostObjects.delete(id);
    }
    for (const [id, groupKey] of state.foreignObjects) {
      if ((groupKeys?.has(groupKey) ?? true) && !declaredIds.has(id)) state.foreignObjects.delete(id);
    }
  }
}
