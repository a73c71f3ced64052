import { isDeepStrictEqual } from "node:util";
import type { EdgeKind } from "../../api/kinds.ts";
import type { Ledger } from "../../api/ledger.ts";
import { describeRef, type KubeObject } from "../../api/object.ts";
import { classifyError, ReconcileError } from "../../apply/failure.ts";
import { LedgerWriter } from "../../apply/ledger/writer.ts";
import { OwnerState } from "../../apply/owner-state.ts";
import { applyDesiredState } from "../../apply/reconcile.ts";
import { selectRunsToHandOver } from "../../apply/workload/job.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import { emitEvent } from "../../kube/events.ts";
import type { Pass, ReconcilerContext } from "../runner/controller.ts";
import { checkPin, type Cluster } from "./clusters.ts";
import { findDependents } from "./dependents.ts";
import type { OwnerEnvironment } from "./owner-kind.ts";
import { nameSome, renderChanges, renderOutcome } from "./summary.ts";

const LOOK_AGAIN_MS = 5000;
const CLEANUP_WAIT = "cleanup";
const JOB_RUN_RETENTION_MS = 30 * 86_400_000;

/** Removes what an owner that is gone left behind, going by its ledger alone. */
export class Cleanup {
  readonly #kind: EdgeKind;
  readonly #context: ReconcilerContext;
  readonly #environment: OwnerEnvironment;
  readonly #states = new Map<string, OwnerState>();
  /** The UIDs that this process saw alive, and whether each last asked for its objects to stay. */
  readonly #seen = new Map<string, { orphan: boolean; deleting: boolean }>();
  #missedAt?: number;
  #reported?: string;

  constructor(kind: EdgeKind, context: ReconcilerContext, environment: OwnerEnvironment) {
    this.#kind = kind;
    this.#context = context;
    this.#environment = environment;
  }

  /** Heeds a `deletionPolicy` set just before the deletion, and `kubectl delete --cascade=orphan`. */
  observe({ metadata: { uid, finalizers, deletionTimestamp }, spec }: KubeObject): void {
    const before = this.#seen.get(uid!);
    const orphan = (spec as Partial<Ledger>).deletionPolicy === "Orphan" ||
      (finalizers?.includes("orphan") ?? false);
    this.#seen.set(uid!, {
      orphan: orphan || Boolean(before?.deleting && before.orphan),
      deleting: !!deletionTimestamp,
    });
    this.#missedAt = undefined;
  }

  /** Whether the resource with this UID, as last seen, asks for its objects to stay. */
  orphans(uid: string): boolean {
    return this.#seen.get(uid)?.orphan ?? false;
  }

  /** Returns how soon to call again, or nothing once every ledger is dealt with. Throws when it is held up. */
  async run(ledgers: Ledger[], pass: Pass): Promise<number | undefined> {
    let againAfterMs: number | undefined;
    for (const ledger of ledgers) {
      try {
        againAfterMs = await this.#cleanUp(ledger, pass) ?? againAfterMs;
      } catch (error) {
        if (!pass.superseded.aborted) await this.#report(ledger, classifyError(error), pass);
        throw error;
      }
    }
    if (againAfterMs === undefined) this.close();
    return againAfterMs;
  }

  close(): void {
    for (const state of this.#states.values()) state.close();
    this.#states.clear();
  }

  async #cleanUp(stored: Ledger, pass: Pass): Promise<number | undefined> {
    const { ledgers, readInstallation, cleanupGraceMs } = this.#environment;
    const { owner } = stored;
    if (!this.#seen.has(owner.uid)) {
      const graceLeftMs = (this.#missedAt ??= performance.now()) + cleanupGraceMs - performance.now();
      if (graceLeftMs > 0) return graceLeftMs;
    }
    const live = await pass.client.get<KubeObject & { spec: { clusterRef?: { name: string } } }>(owner).catch(
      (error: unknown) => {
        if (error instanceof KindNotFoundError) return undefined;
        throw error;
      },
    );
    if (live && live.spec.clusterRef?.name === stored.cluster?.provider) return LOOK_AGAIN_MS;
    // Read after the owner: uninstalling marks these first, and deletes the owner second.
    if (!isDeepStrictEqual(await readInstallation(this.#kind), stored.installation)) {
      this.#context.log.info("leaving objects in place, since Farspoke was uninstalled", {
        resource: describeRef(owner),
      });
      return undefined;
    }
    const ledger = new LedgerWriter(ledgers, pass.client, stored);
    // Its claims lapse. An owner that is created again before the cleanup ends must run its hooks and Jobs again.
    await ledger.save({
      claims: undefined,
      revision: undefined,
      jobRuns: selectRunsToHandOver(ledger),
      ...this.orphans(owner.uid) && { deletionPolicy: "Orphan" },
    });
    const againAfterMs = await this.#removeObjects(ledger, pass).catch((error: unknown) => {
      // Orphans need nothing from us, so a cluster that is out of reach for good does not hold the name.
      const isOutOfReach = error instanceof ReconcileError &&
        ["ClusterChanged", "ProviderNotFound"].includes(error.reason);
      if (!isOutOfReach || ledger.value.deletionPolicy === "Delete") throw error;
      return undefined;
    });
    if (againAfterMs !== undefined || await ledgers.remove(pass.client, ledger.stored)) return againAfterMs;
    this.#context.wake();
    return LOOK_AGAIN_MS;
  }

  /** Returns how soon to call again, or nothing once the ledger can be deleted. */
  async #removeObjects(ledger: LedgerWriter, pass: Pass): Promise<number | undefined> {
    const stored = ledger.value;
    const state = this.#getState(stored, (await this.#clusterOf(stored)).watches);
    const dependents = await findDependents(
      stored,
      state.getWaitDurationMs(CLEANUP_WAIT),
      this.#environment.ledgers,
      pass.client,
    );
    if (dependents.length > 0) {
      const message = `its objects stay until those of ${nameSome(dependents)} are gone`;
      if (message !== this.#reported) {
        this.#context.record({ type: "Normal", reason: "WaitingForDependents", message });
      }
      this.#reported = message;
      return Math.min(state.getPollIntervalMs(CLEANUP_WAIT), LOOK_AGAIN_MS);
    }
    const { requeueAfterMs } = await applyDesiredState(
      { groups: [], failures: [], isKnownEmpty: () => true },
      {
        state,
        client: state.subscriptions.watches.client.with({ impersonate: stored.identity }),
        signal: pass.superseded,
        ledger,
        isCleanup: true,
        prunePolicy: stored.deletionPolicy,
        adopt: "Never",
        forceConflicts: false,
        onChanges: (changes) => renderChanges(changes).forEach(this.#context.record),
      },
    );
    const outcome = renderOutcome(state, []);
    if (outcome.state === "ready") return await retainJobRuns(ledger, state.getWaitDurationMs(CLEANUP_WAIT));
    if (outcome.state === "progressing") return requeueAfterMs ?? 12 * LOOK_AGAIN_MS;
    const remaining = state.groups.get("")?.failures?.map(({ object }) => object) ?? [];
    throw new ReconcileError(outcome.reason, `${outcome.message}; left behind: ${nameSome(remaining)}`);
  }

  #getState({ ownerId, owner }: Ledger, watches: Cluster["watches"]): OwnerState {
    let state = this.#states.get(ownerId);
    if (state?.subscriptions.watches !== watches) {
      state?.close();
      state = new OwnerState({ id: ownerId, description: describeRef(owner) }, watches, {
        groupsByNamespace: false,
        onChange: (affectsStatus) => affectsStatus && this.#context.wake(),
      });
      this.#states.set(ownerId, state);
    }
    return state;
  }

  async #clusterOf({ cluster, owner }: Ledger): Promise<Cluster> {
    const { clusters } = this.#environment;
    if (!cluster) return clusters.local;
    const reached = await clusters.reach(cluster.provider, owner.namespace);
    checkPin(cluster, reached.uid);
    return reached.cluster;
  }

  async #report(
    { owner }: Ledger,
    { reason, message }: { reason: string; message: string },
    pass: Pass,
  ): Promise<void> {
    if (reason === this.#reported) return;
    this.#reported = reason;
    this.#context.record({ type: "Warning", reason, message });
    await emitEvent(pass.client, owner, { type: "Warning", reason, message });
  }
}

/**
 * Keeps a ledger that has no objects left, while it has results of Jobs that another Bundle has yet to take.
 * @returns How soon to check again; undefined if the ledger can be deleted.
 */
async function retainJobRuns(ledger: LedgerWriter, elapsedMs: number): Promise<number | undefined> {
  const { jobRuns, retainedUntil = Date.now() + JOB_RUN_RETENTION_MS } = ledger.value;
  if (!jobRuns || retainedUntil < Date.now()) return undefined;
  await ledger.save({ kinds: [], fieldsByShape: {}, dependsOn: undefined, retainedUntil });
  return Math.max(elapsedMs / 2, 250);
}
