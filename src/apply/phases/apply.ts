/** The phase that applies objects, stage by stage. An object that fails does not stop the others. */
import { describeRef, groupKindOf, NAMESPACE } from "../../api/object.ts";
import { JOB_GROUP_KIND } from "../../manifest/job.ts";
import { inPool } from "../../util/pool.ts";
import { ChangeSet } from "../change-set.ts";
import type { ApplyContext } from "../context.ts";
import { waitForInventory, waitForSchema } from "../custom-kinds.ts";
import { getObjectId, type ResolvedObject } from "../desired.ts";
import { classifyError } from "../failure.ts";
import type { Inventory } from "../inventory/inventory.ts";
import { applyObject, DriftBackoffError } from "../object/apply.ts";
import { hasCurrentContent } from "../object/write.ts";
import { groupByStage } from "../order.ts";
import { applyJob } from "../workload/job.ts";
import { findUnreadyBackend, isWebhookConfiguration } from "../workload/webhook-backend.ts";

export interface ApplyPhaseOptions {
  /** By id, all desired objects, to which those being applied may refer. */
  desired: ReadonlyMap<string, ResolvedObject>;
  /** By group and kind: until when the schema of a CRD that was just updated may be outdated. */
  schemaDeadlines?: ReadonlyMap<string, number>;
}

export async function applyObjects(
  objects: Iterable<ResolvedObject>,
  options: ApplyPhaseOptions,
  context: ApplyContext,
): Promise<ChangeSet> {
  const phase = new ApplyPhase(options, context);
  for (const stage of groupByStage(objects)) {
    if (stage.length === 0) continue;
    // The ledger must name a kind before any object of it exists, or a crash would leave one that nothing looks for.
    await context.ledger.save();
    await inPool(phase.prioritizeDrifted(stage), (object) => phase.apply(object), { stop: context.signal });
  }
  return phase.finish();
}

class ApplyPhase {
  readonly #options: ApplyPhaseOptions;
  readonly #context: ApplyContext;
  readonly #changeSet = new ChangeSet();
  readonly #inventories = new Map<string, Promise<Inventory>>();
  /** By object id. */
  readonly #errors = new Map<string, { object: ResolvedObject; error: unknown }>();
  /** By namespace: the error that every write to it would get. */
  readonly #missingNamespaces = new Map<string | undefined, unknown>();
  readonly #visited = new Set<ResolvedObject>();

  constructor(options: ApplyPhaseOptions, context: ApplyContext) {
    this.#options = options;
    this.#context = context;
  }

  /** Yields the objects of `stage`, and before each, any that has drifted since this phase applied it. */
  *prioritizeDrifted(stage: ResolvedObject[]): Generator<ResolvedObject> {
    const { driftedIds } = this.#context.state;
    for (const object of stage) {
      for (const id of driftedIds) {
        const drifted = this.#options.desired.get(id);
        driftedIds.delete(id);
        const isRepairable = drifted && groupKindOf(drifted.ref) !== JOB_GROUP_KIND &&
          (this.#visited.has(drifted) || stage.includes(drifted));
        if (isRepairable) yield drifted;
      }
      this.#visited.add(object);
      yield object;
    }
  }

  async apply(object: ResolvedObject): Promise<void> {
    const { id, ref } = object;
    try {
      await this.#applyOrWait(object);
      this.#errors.delete(id);
    } catch (error) {
      if (error instanceof DriftBackoffError) this.#changeSet.requeueWithin(error.remainingMs);
      if (classifyError(error).reason === "NamespaceNotFound") {
        this.#missingNamespaces.set(ref.namespace, error);
      }
      if (this.#context.client.dryRun && this.#lacksOnlyDefinitions(object, error)) {
        this.#changeSet.changes.push({ action: "Created", ref });
      } else this.#errors.set(id, { object, error });
    }
  }

  finish(): ChangeSet {
    for (const { object, error } of this.#errors.values()) {
      this.#changeSet.addError(object, error);
      this.#changeSet.unappliedGroupKeys.push(object.groupKey);
    }
    return this.#changeSet;
  }

  async #applyOrWait(object: ResolvedObject): Promise<void> {
    const context = this.#context;
    const { desired, schemaDeadlines } = this.#options;
    const { ref } = object;
    const type = `${ref.apiVersion} ${ref.kind}`;
    if (!this.#inventories.has(type)) this.#inventories.set(type, waitForInventory(object, context));
    const inventory = await this.#inventories.get(type)!;
    if (ref.namespace && this.#missingNamespaces.has(ref.namespace)) {
      throw this.#missingNamespaces.get(ref.namespace);
    }
    const groupKind = groupKindOf(ref);
    if (groupKind === JOB_GROUP_KIND) {
      return void this.#changeSet.merge(await applyJob(object, desired, inventory, context));
    }
    if (!context.client.dryRun && !hasCurrentContent(object, context)) {
      const prerequisite = this.#findFailedPrerequisite(object);
      if (prerequisite) {
        return this.#addWait(object, "WaitingForConfig", `it reads ${describeRef(prerequisite.ref)}`);
      }
      const schemaDeadline = schemaDeadlines?.get(groupKind);
      if (schemaDeadline) await waitForSchema(object, schemaDeadline, context);
    }
    const backend = isWebhookConfiguration(ref) && !context.client.dryRun &&
      await findUnreadyBackend(object, desired, context);
    if (backend) {
      return this.#addWait(
        object,
        "WaitingForBackend",
        `it is registered once ${describeRef(backend.ref)} has a ready pod`,
      );
    }
    const action = await applyObject(object, inventory, context);
    if (action) this.#changeSet.changes.push({ action, ref });
  }

  /** Pods that started without their new configuration would keep the old one. */
  #findFailedPrerequisite({ prerequisiteIds }: ResolvedObject): ResolvedObject | undefined {
    return prerequisiteIds?.map((id) => this.#errors.get(id))
      .find((failure) => failure && !(failure.error instanceof DriftBackoffError))?.object;
  }

  #addWait(object: ResolvedObject, reason: string, message: string): void {
    this.#changeSet.addWait(object, reason, message);
    this.#changeSet.unappliedGroupKeys.push(object.groupKey);
  }

  /** Reports whether the object lacks only its CRD or Namespace, which a dry run did not really create. */
  #lacksOnlyDefinitions({ ref, resource }: ResolvedObject, error: unknown): boolean {
    const { reason } = classifyError(error);
    if (reason === "KindNotFound") return !resource;
    if (reason !== "NamespaceNotFound") return false;
    return this.#context.assumedNamespaces?.has(ref.namespace!) ||
      this.#options.desired.has(getObjectId(NAMESPACE, ref.namespace!));
  }
}
