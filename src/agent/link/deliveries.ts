/** Everything that one hub has placed on this cluster, for as long as this agent leads. */
import type { KubeObject } from "../../api/object.ts";
import {
  type ClusterMessage,
  MAX_PLACEMENTS,
  type PlacementState,
  type RecallMessage,
} from "../../api/wire.ts";
import { safeMessageOf } from "../../kube/errors.ts";
import { backoffMs, pause } from "../../kube/wait.ts";
import { LinkError } from "../../link/error.ts";
import type { Unreadable } from "../../link/read.ts";
import type { FetchChunk } from "../../link/wants.ts";
import { tooOld } from "./bundle-spec.ts";
import { ClusterRecord, type RecordContext } from "./cluster-record.ts";
import type { Order } from "./delivery-format.ts";
import { PlacementStore, readAllHoldings } from "./placement-store.ts";
import { PlacementWorker, type WorkerContext } from "./placement-worker.ts";
import { Tombstones } from "./tombstones.ts";

export type DeliveriesContext = RecordContext & Omit<WorkerContext, "window" | "listTakenPatterns">;

export class Deliveries {
  /** The cluster has been read: only then is the state whole, and are orders taken. */
  loaded = false;
  readonly record: ClusterRecord;
  readonly #context: DeliveriesContext;
  readonly #tombstones: Tombstones;
  readonly #workers = new Map<string, PlacementWorker>();
  readonly #seenEarly = new Map<string, KubeObject | undefined>();

  constructor(context: DeliveriesContext) {
    this.#context = context;
    this.record = new ClusterRecord(context);
    this.#tombstones = new Tombstones(context.client, context.namespace);
  }

  /** Tries until it has read the cluster, or the term ends. */
  async load(): Promise<void> {
    const { client, namespace, problems, signal } = this.#context;
    for (let failures = 1; !this.loaded && !signal.aborted; failures++) {
      try {
        const [all] = await Promise.all([
          readAllHoldings(client, namespace),
          this.record.load(),
          this.#tombstones.load(),
        ]);
        for (const name of new Set([...all.keys(), ...this.#tombstones.placements])) {
          const holdings = all.get(name) ?? { foreign: false, secrets: [] };
          this.#worker(name).resume({ ...holdings, tombstone: this.#tombstones.of(name) });
        }
        this.loaded = true;
        problems.set("deliveries", undefined);
        for (const [name, bundle] of this.#seenEarly) this.observe(name, bundle);
        this.#seenEarly.clear();
      } catch (error) {
        if (signal.aborted) return;
        const reason = error instanceof LinkError ? error.reason : "ClusterUnreadable";
        problems.set("deliveries", {
          reason,
          message: `Cannot read what was delivered: ${safeMessageOf(error)}`,
        });
        await pause(backoffMs(failures, 250, 30_000), signal);
      }
    }
  }

  /** Past the limit, tombstones are the first to be left out. */
  states(): PlacementState[] {
    const states = [...this.#workers.values()].map((worker) => worker.state());
    const live = ({ delivered, waiting, rejected }: PlacementState): boolean =>
      !!(delivered ?? waiting ?? rejected);
    return [...states.filter(live), ...states.filter((state) => !live(state) && state.removed !== undefined)]
      .slice(0, MAX_PLACEMENTS);
  }

  state(name: string): PlacementState {
    return this.#worker(name).state();
  }

  takeRecord(message: ClusterMessage): void {
    if (!this.record.take(message)) return;
    this.#context.problems.set("protocol", undefined);
    for (const worker of this.#workers.values()) if (worker.state().waiting) worker.wake();
  }

  takeOrder(order: Order, fetch: FetchChunk): void {
    this.#worker(order.placement).offer(order, fetch);
  }

  takeRecall({ placement, serial }: RecallMessage): void {
    this.#workers.get(placement)?.recall(serial);
  }

  takeUnreadable({ field, of, delivery }: Unreadable): void {
    const error = tooOld(field);
    if (delivery) return this.#worker(delivery.placement).reject(delivery, error);
    if (of === "cluster") this.record.unreadable = error;
    this.#context.problems.set("protocol", error);
  }

  observe(name: string, bundle: KubeObject | undefined): void {
    if (!this.loaded) this.#seenEarly.set(name, bundle);
    else if (bundle || this.#workers.has(name)) this.#worker(name).observe(bundle);
  }

  async idle(): Promise<void> {
    await Promise.all([...this.#workers.values()].map((worker) => worker.idle()));
  }

  /** Call it once the signal has aborted. */
  async stop(): Promise<void> {
    await Promise.all([this.record.saved(), ...[...this.#workers.values()].map((worker) => worker.stop())]);
  }

  #worker(name: string): PlacementWorker {
    const { client, namespace } = this.#context;
    let worker = this.#workers.get(name);
    if (!worker) {
      const context: WorkerContext = {
        ...this.#context,
        window: (remembered) => this.record.window(remembered),
        listTakenPatterns: (placement) =>
          [...this.#workers.values()].flatMap((other) => other.listPatternsTakenFrom(placement)),
      };
      worker = new PlacementWorker(
        name,
        new PlacementStore(client, namespace, name, this.#tombstones),
        context,
      );
      this.#workers.set(name, worker);
    }
    return worker;
  }
}
