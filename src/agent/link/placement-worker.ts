/** Carries out a hub's orders for one Placement, one at a time. Each step starts from a live read of the cluster. */
import { isDeepStrictEqual } from "node:util";
import type { MaintenanceWindow } from "../../api/cluster.ts";
import type { Handover } from "../../api/handover.ts";
import type { KubeObject } from "../../api/object.ts";
import type { DeliverMessage, PlacementState, Problem, RemoveMessage } from "../../api/wire.ts";
import { hasCode, safeMessageOf } from "../../kube/errors.ts";
import { backoffMs } from "../../kube/wait.ts";
import { LinkError } from "../../link/error.ts";
import { type FetchChunk, noChunks } from "../../link/wants.ts";
import { nextOpening } from "../../link/window.ts";
import { bundleSpecOf, isCeiling } from "./bundle-spec.ts";
import {
  asDelivered,
  type DeliveredBundle,
  DELIVERY_ANNOTATION,
  type Note,
  type Order,
  rankOf,
  serialOf,
} from "./delivery-format.ts";
import { bounded } from "./health.ts";
import { computeRollbackId, mergeHandover } from "./order-fields.ts";
import { gatherParts } from "./parts.ts";
import type { Holdings, PlacementStore } from "./placement-store.ts";
import { PlacementView } from "./placement-view.ts";
import type { ServiceAccountName } from "./settings.ts";
import { hasReason, notOurs } from "./stored.ts";

/** The clock may step, so a window is looked at again at least this often. */
const WINDOW_CHECK_MS = 30_000;
/** A transfer of fewer chunks is over too soon to be worth a report. */
const REPORTED_TRANSFER_CHUNKS = 16;

export interface WorkerContext {
  /** The key id of the hub that the agent belongs to now. */
  hub: string;
  namespace: string;
  ceiling?: ServiceAccountName;
  signal: AbortSignal;
  /** The cluster's window; `remembered` when its record is not known. Throws when the record could not be read. */
  window(remembered?: MaintenanceWindow): MaintenanceWindow | undefined;
  /** Returns the patterns of the objects that other Placements take from `placement`. */
  listTakenPatterns(placement: string): string[];
  changed(placement: string): void;
  record(placement: string, type: "Normal" | "Warning", what: Problem): void;
}

interface Job {
  order: Order;
  fetch: FetchChunk;
}

export class PlacementWorker {
  readonly #name: string;
  readonly #store: PlacementStore;
  readonly #context: WorkerContext;
  readonly #view: PlacementView;
  #waiting: PlacementState["waiting"];
  #rejected: PlacementState["rejected"];
  #job: Job | undefined;
  /** A delivery that was rejected for a namesake, kept until that goes. */
  #blocked: Job | undefined;
  /** A stored order up to this serial is to be forgotten. */
  #recalled = -1;
  #stale = false;
  #running: Promise<void> | undefined;
  #failures = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(name: string, store: PlacementStore, context: WorkerContext) {
    this.#name = name;
    this.#store = store;
    this.#context = context;
    this.#view = new PlacementView(context.hub);
  }

  /** Starts from what the cluster held when the term began, and finishes whatever was left undone. */
  resume(holdings: Holdings): void {
    this.#take(holdings);
    const { held, removalIsUnfinished, noteIsObsolete } = this.#view;
    const untidy = noteIsObsolete || this.#view.leftovers().length > 0 || this.#aboveCeiling();
    if (held || removalIsUnfinished || untidy) this.wake();
  }

  state(): PlacementState {
    return { placement: this.#name, ...this.#view.state(), waiting: this.#waiting, rejected: this.#rejected };
  }

  /** Returns the patterns that the current, held and last orders take from the Bundle `bundleName`. */
  listPatternsTakenFrom(bundleName: string): string[] {
    return [this.#job?.order, this.#view.held, this.#view.lastBundle]
      .flatMap((source) => source?.handover?.take ?? [])
      .flatMap(({ bundle, objects }) => bundle === bundleName ? objects : []);
  }

  offer(order: Order, fetch: FetchChunk): void {
    if (this.#job && rankOf(order) < rankOf(this.#job.order)) return;
    this.#job = { order, fetch };
    this.#blocked = undefined;
    this.#failures = 0;
    this.wake();
  }

  /** Drops what has not been carried out. Its parts stay, so that sending it again costs little. */
  recall(serial: number): void {
    if (this.#job && serialOf(this.#job.order) <= serial) this.#job = undefined;
    this.#recalled = serial;
    this.wake();
  }

  reject({ serial, revision }: { serial: number; revision?: number }, problem: Problem): void {
    const repeated = this.#rejected?.serial === serial && this.#rejected.reason === problem.reason;
    this.#rejected = { serial, revision, ...bounded(problem) };
    if (!repeated) this.#context.record(this.#name, "Warning", problem);
    this.#context.changed(this.#name);
  }

  /** Takes in what the controllers' watch saw. Anything but a plain change of status calls for a live read. */
  observe(object: KubeObject | undefined): void {
    const before = this.#view.holdings.bundle;
    const same = object && object.metadata.annotations?.[DELIVERY_ANNOTATION] === before?.stampText;
    const seen = same ? asDelivered(object) : undefined;
    if (this.#running || !seen || seen.scope !== before?.scope) return this.wake();
    this.#view.update({ bundle: seen });
    this.#context.changed(this.#name);
    const newTrouble = seen.health.state !== "Ready" && seen.health.message !== before.health.message;
    if (newTrouble || this.#job || this.#view.leftovers().length > 0) this.wake();
  }

  wake(): void {
    this.#stale = true;
    this.#running ??= Promise.resolve().then(() => this.#run());
  }

  /** Resolves when there is nothing to do until something else happens. */
  async idle(): Promise<void> {
    await this.#running;
  }

  async stop(): Promise<void> {
    await this.#running;
    clearTimeout(this.#timer);
  }

  async #run(): Promise<void> {
    const { signal, changed } = this.#context;
    while (this.#stale && !signal.aborted) {
      this.#stale = false;
      clearTimeout(this.#timer);
      let job = this.#job;
      try {
        this.#take(await this.#store.read());
        await this.#forgetRecalled();
        job = this.#job = this.#nextJob();
        if (job?.order.type === "deliver") await this.#deliver(job.order, job);
        if (job?.order.type === "remove") await this.#remove(job.order, job);
        if (!job) await this.#tidy();
        this.#failures = 0;
      } catch (error) {
        if (!signal.aborted) await this.#failed(job, error);
      }
      changed(this.#name);
    }
    this.#running = undefined;
  }

  #take(holdings: Holdings): void {
    this.#view.update(holdings);
    const { held } = this.#view;
    if (held && !this.#waiting) this.#wait(held, "Window", "Waiting for the window");
  }

  async #forgetRecalled(): Promise<void> {
    const [{ held, note }, recalled] = [this.#view, this.#recalled];
    if (held && serialOf(held) <= recalled) await this.#writeNote({ removed: note?.removed });
    if (this.#recalled === recalled) this.#recalled = -1;
  }

  #aboveCeiling(): boolean {
    const { ceiling, namespace } = this.#context;
    const { bundle } = this.#view.holdings;
    return bundle !== undefined && ceiling !== undefined &&
      !isCeiling(bundle.serviceAccount, ceiling, namespace);
  }

  /** The latest of what was offered and what is stored, unless that has been done. */
  #nextJob(): Job | undefined {
    const { held, note, holdings, removalIsUnfinished } = this.#view;
    const stored = held ??
      (removalIsUnfinished
        ? { type: "remove", placement: this.#name, removes: note!.removed!, ignoreWindow: true }
        : undefined);
    const offered = this.#job ?? (holdings.foreign ? undefined : this.#blocked);
    const job = stored && (!offered || rankOf(stored) > rankOf(offered.order))
      ? { order: stored, fetch: noChunks }
      : offered;
    if (job && this.#view.needs(job.order)) return job;
    this.#waiting = undefined;
    return undefined;
  }

  async #deliver(order: DeliverMessage, job: Job): Promise<void> {
    const { hub } = this.#context;
    const { bundle, foreign } = this.#view.holdings;
    const { serial, revision, digest } = order;
    const spec = bundleSpecOf(order, this.#context);
    if (foreign) throw notOurs(this.#store.bundleRef);
    const secrets = [...this.#view.holdings.secrets];
    const from = { version: 1, hub, serial } as const;
    const parts = await gatherParts(order, {
      store: this.#store,
      secrets,
      from,
      fetch: (id) => this.#job === job ? job.fetch(id) : noChunks(),
      progress: (missing) => {
        if (missing === 0 || missing % REPORTED_TRANSFER_CHUNKS !== 0) return;
        this.#wait(order, "Transfer", `${missing} of ${order.content.length} chunks are still to come`);
      },
    });
    const repairs = serial === this.#view.delivered;
    if (this.#job !== job || (!repairs && await this.#heldForWindow(order))) return;
    // An attempt that failed at the Bundle has left its scope.
    const scope =
      secrets.find((secret) =>
        !secret.chunk && secret.hub === hub && secret.serial === serial && secret.name !== bundle?.scope
      ) ?? await this.#store.addScope(order, from);
    const written = await this.#store.writeBundle({
      spec: {
        ...spec,
        secretRefs: parts.map((name) => ({ name })),
        handover: this.#computeHandover(order),
        rollbackId: computeRollbackId(order, this.#view.lastBundle),
      },
      scope: scope.name,
      stamp: { version: 1, hub, delivered: { serial, revision, digest }, applied: this.state().applied },
    }, bundle);
    this.#view.update({ bundle: written, secrets: [...new Set([...secrets, scope])] });
    this.#finish(job, repairs ? "Restored" : "Delivered", `Revision ${revision} was written as a Bundle`);
  }

  /** Where it returns early, the Bundle's next change wakes it. */
  async #remove(order: RemoveMessage, job: Job): Promise<void> {
    let bundle = this.#view.delivered >= 0 ? this.#view.holdings.bundle : undefined;
    if (bundle && await this.#heldForWindow(order)) return;
    if (bundle && order.deletionPolicy && !bundle.orphans) {
      bundle = await this.#store.setSpecField(bundle, "deletionPolicy", order.deletionPolicy);
    }
    // Once the removal is noted, the Bundle has its handover, and a resumed order has none.
    if (bundle && !this.#view.removalIsUnfinished) {
      bundle = await this.#writeHandover(bundle, order);
      // The controller copies `spec.handover` to the ledger before its status observes the generation.
      if (bundle.handover && !bundle.current) return;
    }
    // Deleting follows the policy in the ledger, so that must catch up first.
    if (bundle?.orphans && bundle.deletionPolicy !== "Orphan" && (!bundle.current || bundle.deletionPolicy)) {
      return;
    }
    // The note goes first: after a crash the removal is finished, and no old file brings the Bundle back.
    await this.#writeNote({ removed: order.removes });
    if (bundle && !await this.#store.deleteBundle(bundle)) return;
    if (bundle) this.#view.update({ bundle: undefined });
    this.#finish(job, "Removed", bundle ? "The Bundle was deleted" : "There was no Bundle to delete");
    this.#stale = true;
  }

  #computeHandover(order: Order): Handover | undefined {
    return mergeHandover(order.handover, this.#context.listTakenPatterns(this.#name));
  }

  /** Replaces `spec.handover` of `bundle` with that of `order`, unless they are equal. */
  async #writeHandover(bundle: DeliveredBundle, order: RemoveMessage): Promise<DeliveredBundle> {
    const handover = this.#computeHandover(order) ?? {};
    if (isDeepStrictEqual(handover, bundle.handover ?? {})) return bundle;
    return await this.#store.setSpecField(bundle, "handover", handover);
  }

  /** Outside the window, stores the order and sets a timer. */
  async #heldForWindow(order: Order): Promise<boolean> {
    const { held, removed } = this.#view.note ?? {};
    const window = order.ignoreWindow ? undefined : this.#context.window(held?.window);
    const now = Date.now();
    const until = window ? nextOpening(window, now) : now;
    if (!window || until <= now) return false;
    await this.#writeNote({
      removed,
      held: { order: order.type === "deliver" ? { ...order, chunks: undefined } : order, window },
    });
    this.#accept(order);
    this.#wait(order, "Window", `The window opens at ${new Date(until).toISOString()}`, until);
    this.#timer = setTimeout(() => this.wake(), Math.min(until - now, WINDOW_CHECK_MS));
    return true;
  }

  async #writeNote(content: Pick<Note, "removed" | "held">): Promise<void> {
    const next: Note = { version: 1, hub: this.#context.hub, ...content };
    if (!isDeepStrictEqual(JSON.parse(JSON.stringify(next)), this.#view.note)) {
      await this.#store.writeNote(next);
    }
    this.#view.update({ note: next });
  }

  async #tidy(): Promise<void> {
    const { ceiling } = this.#context;
    const { bundle, secrets } = this.#view.holdings;
    if (bundle && this.#aboveCeiling()) {
      this.#view.update({ bundle: await this.#store.setSpecField(bundle, "serviceAccount", ceiling) });
    }
    const leftovers = new Set(this.#view.leftovers());
    await this.#store.deleteSecrets([...leftovers]);
    this.#view.update({ secrets: secrets.filter((secret) => !leftovers.has(secret)) });
    if (!this.#view.noteIsObsolete) return;
    const { hub, removed } = this.#view.holdings.note!;
    if (removed !== undefined && (hub !== this.#context.hub || removed > this.#view.delivered)) {
      this.#view.update({ tombstone: await this.#store.addTombstone(hub, removed) });
    }
    await this.#store.deleteNote();
    this.#view.update({ note: undefined });
  }

  #accept(order: Order): void {
    if (serialOf(order) >= (this.#rejected?.serial ?? 0)) this.#rejected = this.#blocked = undefined;
  }

  #finish(job: Job, reason: string, message: string): void {
    if (this.#job === job) this.#job = undefined;
    this.#waiting = undefined;
    this.#accept(job.order);
    this.#context.record(this.#name, "Normal", { reason, message });
  }

  #wait(order: Order, reason: "Window" | "Transfer" | "WriteFailed", message: string, until?: number): void {
    this.#waiting = { ...idOf(order), ...bounded({ reason, message }), reason, until };
    this.#context.changed(this.#name);
  }

  async #failed(job: Job | undefined, error: unknown): Promise<void> {
    const final = job !== undefined && isFinal(error);
    if (!final || this.#view.held) {
      this.#timer = setTimeout(() => this.wake(), backoffMs(++this.#failures, 250, 30_000));
    }
    if (!job || this.#job !== job) return;
    if (!final) return this.#wait(job.order, "WriteFailed", safeMessageOf(error));
    this.#job = this.#waiting = undefined;
    if (!hasReason(error, "Withdrawn")) {
      if (this.#view.holdings.foreign) this.#blocked = job;
      const reason = error instanceof LinkError ? error.reason : "InvalidDelivery";
      this.reject(idOf(job.order), { reason, message: safeMessageOf(error) });
    } else if (job.fetch === noChunks) {
      // A held delivery has lost a part. Once it is forgotten, the hub sends it again.
      await this.#writeNote({ removed: this.#view.note?.removed }).catch(() => {});
    }
  }
}

function idOf(order: Order): { serial: number; revision?: number } {
  return { serial: serialOf(order), revision: order.type === "deliver" ? order.revision : undefined };
}

/** Whether trying again cannot help. A 422 that names no field is a guard that found the Bundle changed. */
function isFinal(error: unknown): boolean {
  if (hasCode(error, 422)) return error.details.causes?.some(({ field }) => field) ?? false;
  return error instanceof LinkError || error instanceof RangeError || hasCode(error, 400, 413);
}
