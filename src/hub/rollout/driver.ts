/** Runs rollout decisions when the state changes or a deadline passes. Any replica may: they take turns. */
import { type Logger, messageOf } from "../../api/logger.ts";
import { hubOf, type State } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { advance } from "./advance.ts";

const MIN_PAUSE_MS = 5;
/** A run is followed by a pause this many times as long, so a busy fleet spends little of its time here. */
const PAUSE_FACTOR = 4;
const RETRY_MS = 1000;
/** Timers do not follow a clock that is set, so none is trusted for longer. */
const MAX_SLEEP_MS = 60_000;

export class RolloutDriver {
  readonly #placements = new Set<string>();
  readonly #clusters = new Set<string>();
  readonly #wakeAt = new Map<string, number>();
  /** What decisions read of each presence, to tell such changes from journal traffic. */
  readonly #links = new Map<string, string>();
  #restoring = true;
  #next = Promise.withResolvers<void>();
  #timer?: { handle: ReturnType<typeof setTimeout>; at: number };
  #running = false;
  #stopped = false;
  #restUntil = 0;

  constructor(private readonly store: Store, private readonly log: Logger) {
    store.subscribe((changed) => this.#noteChanges(changed));
    this.#noteChanges(store.state);
  }

  /** Resolves once everything that is committed now has been decided on. */
  decided(): Promise<void> {
    this.#runAfter(0);
    return this.#next.promise;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer?.handle);
  }

  #noteChanges(changed: State): void {
    const restoring = hubOf(changed).restore !== undefined;
    if (this.#restoring && !restoring) {
      for (const [name] of changed.placements.entries()) this.#placements.add(name);
    }
    this.#restoring = restoring;
    for (const { name } of changed.placements.changes()) this.#placements.add(name);
    for (const { name } of changed.clusters.changes()) this.#clusters.add(name);
    for (const { scope } of changed.targets.changes()) this.#clusters.add(scope);
    for (const { name, record } of changed.presences.changes()) {
      const link =
        `${record?.session?.synced} ${record?.session?.polled} ${record?.lastSeen} ${record?.graceUntil}`;
      if (this.#links.get(name) !== link) this.#clusters.add(name);
      this.#links.set(name, link);
    }
    if (this.#placements.size + this.#clusters.size > 0) this.#runAfter(0);
  }

  #runAfter(delayMs: number): void {
    const now = performance.now();
    const at = Math.max(now, now + Math.min(delayMs, MAX_SLEEP_MS), this.#restUntil);
    if (this.#stopped || (this.#timer && this.#timer.at <= at)) return;
    clearTimeout(this.#timer?.handle);
    this.#timer = { handle: setTimeout(() => this.#run(), at - now), at };
  }

  async #run(): Promise<void> {
    this.#timer = undefined;
    if (this.#running) return this.#runAfter(MIN_PAUSE_MS);
    this.#running = true;
    const done = this.#next;
    this.#next = Promise.withResolvers();
    const started = performance.now();
    try {
      const unsettled = this.#rehearse();
      this.#restUntil = performance.now() +
        Math.max(MIN_PAUSE_MS, (performance.now() - started) * PAUSE_FACTOR);
      await Promise.all(
        unsettled.map((name) => this.store.write((transaction) => advance(transaction, name))),
      );
      done.resolve();
      this.#runAfter(Math.min(...this.#wakeAt.values()) - Date.now());
    } catch (error) {
      this.log.error("cannot advance rollouts", { error: messageOf(error) });
      for (const [name] of this.store.state.placements.entries()) this.#placements.add(name);
      done.resolve(this.#next.promise);
      this.#restUntil = performance.now() + RETRY_MS;
      this.#runAfter(0);
    }
    this.#running = false;
  }

  /** Decides without writing, and gives the Placements for which that would have changed something. */
  #rehearse(): string[] {
    const { state } = this.store;
    const clusters = [...this.#clusters].flatMap((name) => state.clusters.get(name) ?? []);
    const unsettled = state.placements.entries().map(([name]) => name).filter((name) => {
      const whole = this.#placements.has(name) || (this.#wakeAt.get(name) ?? Infinity) <= Date.now();
      if (!whole && this.#clusters.size === 0) return false;
      const draft = this.store.draft();
      const wakeAt = advance(draft, name, whole ? undefined : clusters);
      this.#wakeAt.set(name, wakeAt);
      return Object.values(draft.state).some((table) => !table.changes().next().done);
    });
    this.#placements.clear();
    this.#clusters.clear();
    return unsettled;
  }
}
