const MOST_IN_FLIGHT = 36;
/** A lane with nothing in flight may go this far past the bound, since those in flight may hang on a webhook. */
const OVERDRAFT = 1.25;
const FEWEST_IN_FLIGHT = 2;
const RECOVERY_STEP_MS = 3000;

/**
 * Bounds the requests in flight. Lanes take turns, so a large pass never starves a small one. When the server
 * answers 429 the bound falls to what it had accepted, and then grows back by 1, 4, 9 and so on every few seconds.
 */
export class Limiter {
  #inFlight = 0;
  #slowed = { to: MOST_IN_FLIGHT, at: 0 };
  readonly #inFlightByLane = new Map<object, number>();
  readonly #waiting = new Map<object, (() => void)[]>();

  async run<T>(lane: object, task: () => Promise<T>): Promise<T> {
    await new Promise<void>((start) => {
      this.#queueOf(lane).push(start);
      this.#admit();
    });
    try {
      return await task();
    } finally {
      this.#count(lane, -1);
      this.#admit();
    }
  }

  /** Call from inside the task that was refused. */
  slowDown(): void {
    const accepted = Math.min(this.#limit(), this.#inFlight) - 1;
    this.#slowed = { to: Math.max(FEWEST_IN_FLIGHT, accepted), at: performance.now() };
  }

  #limit(): number {
    const { to, at } = this.#slowed;
    return Math.min(MOST_IN_FLIGHT, to + Math.floor((performance.now() - at) / RECOVERY_STEP_MS) ** 2);
  }

  #queueOf(lane: object): (() => void)[] {
    const queue = this.#waiting.get(lane) ?? [];
    this.#waiting.set(lane, queue);
    return queue;
  }

  #count(lane: object, change: number): void {
    const own = (this.#inFlightByLane.get(lane) ?? 0) + change;
    this.#inFlight += change;
    if (own > 0) this.#inFlightByLane.set(lane, own);
    else this.#inFlightByLane.delete(lane);
  }

  #admit(): void {
    const limit = this.#limit();
    for (const [lane, queue] of this.#waiting) {
      if (this.#inFlight >= limit * OVERDRAFT) return;
      if (this.#inFlight >= limit && this.#inFlightByLane.has(lane)) continue;
      this.#count(lane, 1);
      queue.shift()!();
      this.#waiting.delete(lane);
      if (queue.length > 0) this.#waiting.set(lane, queue);
    }
  }
}
