/** The one controller of ClusterFanout, Fanout and Bundle. */
import { isDeepStrictEqual } from "node:util";
import { parseDuration } from "../../api/duration.ts";
import type { Ledger } from "../../api/ledger.ts";
import type { KubeObject } from "../../api/object.ts";
import type { OwnerSpec, OwnerStatus } from "../../api/owner.ts";
import type { Change } from "../../apply/change-set.ts";
import { outcomeOfError } from "../runner/conditions.ts";
import type {
  Controller,
  Outcome,
  Pass,
  Reconciler,
  ReconcilerContext,
  Resource,
} from "../runner/controller.ts";
import { Inputs } from "../runner/inputs.ts";
import { getHandoverFields } from "./access.ts";
import { Applier } from "./applier.ts";
import { Cleanup } from "./cleanup.ts";
import { unmetDependency } from "./dependencies.ts";
import type { OwnerEnvironment, OwnerKind } from "./owner-kind.ts";
import { renderChanges } from "./summary.ts";

const STALE_LEDGER_RETRY_MS = 60_000;

export function ownerController<Spec extends OwnerSpec, Status extends OwnerStatus>(
  kind: OwnerKind<Spec, Status>,
  environment: OwnerEnvironment,
): Controller<Spec, Status> {
  return {
    kind: kind.kind,
    open: (context) => new OwnerReconciler(kind, context, environment),
    resyncMs: ({ resyncPeriod }) => parseDuration(resyncPeriod),
  };
}

/** The fields that count even while the rest of a spec is invalid. */
type RawSpec = Pick<OwnerSpec, "clusterRef"> & { class?: string };

class OwnerReconciler<Spec extends OwnerSpec, Status extends OwnerStatus>
  implements Reconciler<Spec, Status> {
  readonly #kind: OwnerKind<Spec, Status>;
  readonly #context: ReconcilerContext;
  readonly #environment: OwnerEnvironment;
  readonly #cleanup: Cleanup;
  readonly #dependencies: Inputs;
  readonly #stopFollowingProviders: () => void;
  #applier?: Applier<Spec, Status>;
  #provider?: string;

  constructor(kind: OwnerKind<Spec, Status>, context: ReconcilerContext, environment: OwnerEnvironment) {
    this.#kind = kind;
    this.#context = context;
    this.#environment = environment;
    this.#cleanup = new Cleanup(kind.kind, context, environment);
    this.#dependencies = new Inputs(context.wake);
    this.#stopFollowingProviders = environment.clusters.remotes.onChange((name) => {
      if (name !== this.#provider) return;
      this.#applier?.invalidate();
      context.wake();
    });
  }

  observe(resource: KubeObject): void {
    this.#provider = (resource.spec as RawSpec).clusterRef?.name;
    this.#cleanup.observe(resource);
  }

  /** Keeps the ledger's class, deletion policy and handover current, whatever else is wrong or suspended. */
  async prepare(resource: KubeObject, pass: Pass): Promise<boolean> {
    const { ledgers, className } = this.#environment;
    await ledgers.listed;
    const { class: wantedClass } = resource.spec as RawSpec;
    const handled = wantedClass === className;
    const deletionPolicy = this.#cleanup.orphans(resource.metadata.uid!) ? "Orphan" : "Delete";
    const current = this.#currentLedger();
    const { handover } = getHandoverFields(resource, current, this.#environment.namespace);
    const differs = current?.class !== wantedClass || current?.deletionPolicy !== deletionPolicy ||
      !isDeepStrictEqual(current?.handover, handover);
    if (current && differs && (handled || current.class === className)) {
      await ledgers.save(pass.client, current, { class: wantedClass, deletionPolicy, handover });
    }
    if (!handled) this.#stopApplying();
    return handled;
  }

  async reconcile(resource: Resource<Spec, Status>, pass: Pass): Promise<Outcome<Status>> {
    const outcome = await this.#outcome(resource, pass).catch((error: unknown): Outcome<Status> => ({
      ...outcomeOfError(error),
      status: { failures: undefined } as Partial<Status>,
    }));
    const current = this.#currentLedger();
    const stale = this.#ownLedgers().filter((ledger) => ledger !== current);
    const cleanupMs = await this.#cleanup.run(stale, pass).catch(() => STALE_LEDGER_RETRY_MS);
    return {
      ...outcome,
      status: { ...outcome.status, deletionPolicy: current?.deletionPolicy } as Partial<Status>,
      againAfterMs: cleanupMs === undefined
        ? outcome.againAfterMs
        : Math.min(cleanupMs, outcome.againAfterMs ?? Infinity),
    };
  }

  async absent(pass: Pass): Promise<{ againAfterMs: number } | undefined> {
    await this.#environment.ledgers.listed;
    this.#stopApplying();
    const againAfterMs = await this.#cleanup.run(this.#ownLedgers(), pass);
    return againAfterMs === undefined ? undefined : { againAfterMs };
  }

  close(): void {
    this.#stopApplying();
    this.#cleanup.close();
    this.#stopFollowingProviders();
  }

  async #outcome(resource: Resource<Spec, Status>, pass: Pass): Promise<Outcome<Status>> {
    const { ref, wake, record } = this.#context;
    const environment = this.#environment;
    if (resource.spec.suspend) {
      this.#stopApplying();
      return {
        state: "suspended",
        reason: "Suspended",
        message: "spec.suspend is set: nothing is written or pruned",
      };
    }
    const unmet = await this.#dependencies.read((readerOf) =>
      unmetDependency(
        resource,
        readerOf(environment.clusters.local.watches, pass.client),
        environment.namespace,
      )
    ).catch((error: unknown) => {
      this.#stopApplying({ keepDependencies: true });
      throw error;
    });
    if (unmet) {
      this.#stopApplying({ keepDependencies: true });
      return { state: "progressing", reason: "DependencyNotReady", message: unmet };
    }
    const onChanges = (changes: Change[]): void => renderChanges(changes).forEach(record);
    this.#applier ??= new Applier(this.#kind, { ref, environment, wake, onChanges });
    return await this.#applier.apply(resource, pass);
  }

  /** The next applier starts with a whole pass. */
  #stopApplying({ keepDependencies = false }: { keepDependencies?: boolean } = {}): void {
    this.#applier?.close();
    this.#applier = undefined;
    if (!keepDependencies) this.#dependencies.close();
  }

  /** The ledger for the cluster that the resource now names. */
  #currentLedger(): Ledger | undefined {
    return this.#environment.ledgers.listByOwner(this.#context.ref).find(({ cluster }) =>
      cluster?.provider === this.#provider
    );
  }

  #ownLedgers(): Ledger[] {
    const { ledgers, className } = this.#environment;
    return ledgers.listByOwner(this.#context.ref).filter((ledger) => ledger.class === className);
  }
}
