import { CRD_TYPE } from "../../api/crd.ts";
import type { Ledger } from "../../api/ledger.ts";
import { type KubeObject, NAMESPACE, type ObjectType } from "../../api/object.ts";
import type { OwnerSpec, OwnerStatus } from "../../api/owner.ts";
import type { Change, ChangeSet } from "../../apply/change-set.ts";
import type { BundleOptions } from "../../apply/context.ts";
import type { DesiredState } from "../../apply/desired.ts";
import type { Failure } from "../../apply/failure.ts";
import { LedgerWriter } from "../../apply/ledger/writer.ts";
import { OwnerState } from "../../apply/owner-state.ts";
import { checkHealth } from "../../apply/phases/health.ts";
import { applyDesiredState } from "../../apply/reconcile.ts";
import { Budget } from "../../manifest/budget.ts";
import type { Outcome, Pass, Resource } from "../runner/controller.ts";
import { Inputs } from "../runner/inputs.ts";
import { accessFor, ledgerFor } from "./access.ts";
import type { Access } from "./clusters.ts";
import { describeIdentity, requireAccount } from "./identity.ts";
import type { KindReconciler, KindReconcilerContext, OwnerKind } from "./owner-kind.ts";
import { Pacer } from "./pacer.ts";
import { readClusterScope, readLookups } from "./scope.ts";
import { renderOutcome } from "./summary.ts";

/** For a reason, the kind whose arrival may mend it. */
const AWAITED: Record<string, ObjectType> = { KindNotFound: CRD_TYPE, NamespaceNotFound: NAMESPACE };
/** Discovery lags a little behind a new CRD. */
const AFTER_ARRIVAL_MS = 500;
/** How soon to check again on a wait that asked for no time of its own. */
const DEFAULT_REQUEUE_MS = 5000;
/** What a tenant's pass may read and build. */
const TENANT_LIMITS = { outputBytes: 32 * 2 ** 20, objects: 50_000 };

export interface ApplierContext extends Omit<KindReconcilerContext, "invalidate"> {
  /** Hears what a pass wrote, even one that was cut short. */
  onChanges(changes: Change[]): void;
}

interface ReconcileRequest<Spec> {
  resource: Resource<Spec>;
  access: Access;
  state: OwnerState;
  /** The stale groups; undefined for all. */
  groupKeys?: ReadonlySet<string>;
  bundle?: BundleOptions;
  pass: Pass;
}

/** Computes one resource's objects, or only those of its stale groups, and has the engine bring them about. */
export class Applier<Spec extends OwnerSpec, Status extends OwnerStatus> {
  readonly #kind: OwnerKind<Spec, Status>;
  readonly #context: ApplierContext;
  readonly #isTenants: boolean;
  readonly #reconciler: KindReconciler<Spec, Status>;
  readonly #pacer = new Pacer(() => this.invalidate());
  readonly #inputs = new Inputs(() => this.#pacer.call());
  readonly #awaited = new Inputs(() => this.#arrival ??= setTimeout(() => this.#arrived(), AFTER_ARRIVAL_MS));
  #arrival?: ReturnType<typeof setTimeout>;
  #state?: OwnerState;
  /** The desired state of a Bundle whose revision is under way, so that each step of it need not render again. */
  #unfinished?: DesiredState;
  #inputFailures: Failure[] = [];
  /** The ledger as this resource's last pass left it. */
  #ledger?: Ledger;

  constructor(kind: OwnerKind<Spec, Status>, context: ApplierContext) {
    this.#kind = kind;
    this.#context = context;
    this.#isTenants = kind.isTenants(context.ref, context.environment.namespace);
    this.#reconciler = kind.open({ ...context, invalidate: (group) => this.invalidate(group) });
  }

  invalidate(group?: string): void {
    this.#state?.markStale(group);
    this.#context.wake();
  }

  async apply(resource: Resource<Spec, Status>, pass: Pass): Promise<Outcome<Status>> {
    const { environment } = this.#context;
    try {
      const access = await accessFor(resource, this.#isTenants, environment, pass);
      const { owner, target } = access;
      const state = this.#getState(access);
      const isDoubtful = pass.full || environment.ledgers.get(owner.id) !== this.#ledger;
      // What an unreadable input left out is unknown, so only a whole pass can make up for it.
      if (isDoubtful || this.#inputFailures.length > 0) state.markStale();
      if (pass.full) this.#pacer.reset();
      if (pass.due && !this.#unfinished) state.markRetryableGroupsStale();
      const groupKeys = state.takeStaleGroupKeys();
      const bundle = await this.#reconciler.createBundleOptions?.(resource, access, pass);
      const reconcile = (): Promise<ChangeSet> =>
        this.#reconcile({ resource, access, state, groupKeys, bundle, pass });
      const checksOnlyHealth = groupKeys?.size === 0 && !this.#unfinished;
      const changeSet = checksOnlyHealth
        ? await checkHealth(this.#ledger?.jobRuns, { state, client: target.client, bundle })
        // Limits hold for one pass, so a tenant must not multiply them by running many.
        : await (this.#isTenants
          ? environment.tenantTurns.take(resource.metadata.namespace!, reconcile)
          : reconcile());
      if (checksOnlyHealth && changeSet.changes.length > 0) this.#context.onChanges(changeSet.changes);

      const applied = renderOutcome(state, this.#inputFailures);
      applied.status = {
        ...applied.status,
        serviceAccount: target.identity && describeIdentity(target.identity),
      };
      const isWaiting = applied.state === "progressing" ||
        (applied.state === "ready" &&
          state.groups.values().some(({ notes, isUnfinished }) => notes && isUnfinished));
      applied.againAfterMs = changeSet.requeueAfterMs ?? (isWaiting ? DEFAULT_REQUEUE_MS : undefined);
      await this.#await(applied, access);
      return this.#reconciler.computeStatus(applied, {
        state,
        changeSet,
        incomplete: this.#inputFailures.length > 0,
      });
    } catch (error) {
      this.#state?.markStale();
      throw error;
    }
  }

  close(): void {
    clearTimeout(this.#arrival);
    for (const part of [this.#state, this.#pacer, this.#inputs, this.#awaited, this.#reconciler]) {
      part?.close();
    }
  }

  #getState({ owner, target }: Access): OwnerState {
    if (this.#state?.subscriptions.watches === target.watches && this.#state.owner.id === owner.id) {
      return this.#state;
    }
    const { groupsByNamespace } = this.#kind;
    this.#state?.close();
    // A Bundle's health follows its objects' status.
    const onChange = (affectsStatus: boolean): void =>
      void ((affectsStatus || !groupsByNamespace) && this.#context.wake());
    return this.#state = new OwnerState(owner, target.watches, { groupsByNamespace, onChange });
  }

  async #reconcile(
    { resource, access, state, groupKeys, bundle, pass }: ReconcileRequest<Spec>,
  ): Promise<ChangeSet> {
    const { environment } = this.#context;
    const { adopt, forceConflicts, prune } = resource.spec;
    const unfinished = groupKeys?.size === 0 ? this.#unfinished : undefined;
    this.#unfinished = undefined;
    const [desired, ledger] = await Promise.all([
      unfinished ?? this.#render(resource, access, groupKeys, pass),
      ledgerFor(resource, this.#kind.kind, access, environment, pass),
    ]);
    this.#inputFailures = desired.failures;
    const findOutdatedGroups = async (keys: ReadonlySet<string>): Promise<ReadonlySet<string>> => {
      // A plan's resource is not the stored one.
      if (pass.client.dryRun) return new Set();
      const [outdatedKeys, live] = await Promise.all([
        desired.findOutdatedGroups?.(keys),
        pass.client.get(this.#context.ref, { metadataOnly: true }),
      ]);
      const { uid, generation } = resource.metadata;
      return live?.metadata.uid === uid && live?.metadata.generation === generation
        ? outdatedKeys ?? new Set()
        : keys;
    };
    const changeSet = await applyDesiredState({ ...desired, findOutdatedGroups }, {
      state,
      client: access.target.client,
      signal: pass.superseded,
      ledger: new LedgerWriter(environment.ledgers, pass.client, ledger),
      // A Bundle has one group, so each of its reconciles covers everything.
      groupKeys: bundle ? undefined : groupKeys,
      prunePolicy: prune ? "Delete" : undefined,
      adopt,
      forceConflicts,
      bundle,
      assumedNamespaces: access.target.namespaces.assumed,
      onChanges: (changes) => {
        if (!groupKeys && changes.length > 0) this.#pacer.spend();
        this.#context.onChanges(changes);
      },
    });
    this.#ledger = environment.ledgers.get(access.owner.id);
    // With failures, a change of status must not start another attempt ahead of the backoff.
    if (bundle && changeSet.unfinishedGroupKeys.size > 0 && changeSet.failures.length === 0) {
      this.#unfinished = desired;
    }
    return changeSet;
  }

  #render(
    resource: Resource<Spec>,
    access: Access,
    only: ReadonlySet<string> | undefined,
    pass: Pass,
  ): Promise<DesiredState> {
    const { environment } = this.#context;
    const { target, localIdentity } = access;
    const { watches } = environment.clusters.local;
    const { lookups = [] } = resource.spec;
    return this.#inputs.read(async (readerOf) => {
      const budget = new Budget(this.#isTenants ? TENANT_LIMITS : {});
      const weigh = (object: KubeObject): void => budget.addOutput(JSON.stringify(object).length);
      const live = readerOf(watches, pass.client.with({ impersonate: localIdentity }), weigh);
      const reader = environment.amendReader?.(live) ?? live;
      const agentReader = readerOf(watches, pass.client);
      const targetReader = readerOf(target.watches, target.watches.client);
      await requireAccount(targetReader, target.identity);
      if (resource.spec.clusterRef && (lookups.length > 0 || this.#kind.readsSources(resource))) {
        await requireAccount(agentReader, localIdentity);
      }
      return await this.#reconciler.render({
        resource,
        target,
        reader,
        agentReader,
        targetReader,
        only,
        discovery: pass.client.discovery,
        budget,
        scope: async ({ needsCluster, admit }) => {
          const options = {
            discovery: pass.client.discovery,
            ownNamespace: resource.metadata.namespace,
            admit,
          };
          const [cluster, found] = await Promise.all([
            needsCluster ? readClusterScope(resource, agentReader, environment, this.#isTenants) : {},
            readLookups(lookups, reader, options),
          ]);
          return { ...cluster, lookups: found };
        },
      });
    });
  }

  #await({ status }: Outcome<OwnerStatus>, { target: { watches } }: Access): Promise<unknown> {
    const awaited = new Set(status?.failures?.flatMap(({ reason }) => AWAITED[reason] ?? []));
    return this.#awaited.read((readerOf) =>
      Promise.all([...awaited].map(readerOf(watches, watches.client).watch))
    );
  }

  #arrived(): void {
    this.#arrival = undefined;
    this.#state?.markRetryableGroupsStale();
    this.#context.wake();
  }
}
