const BURST = 30;
const REFILL_MS = 1000;

/** Passes calls on at once, until they keep coming: then one a second. It tames a template that reads its own output. */
export class Pacer {
  readonly #action: () => void;
  /** When the allowance will be whole again. */
  #refilledAt = 0;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(action: () => void) {
    this.#action = action;
  }

  /** Counts one round of work that a call led to. */
  spend(): void {
    this.#refilledAt = Math.max(this.#refilledAt, performance.now()) + REFILL_MS;
  }

  reset(): void {
    this.#refilledAt = 0;
  }

  call(): void {
    const waitMs = this.#refilledAt - BURST * REFILL_MS - performance.now();
    if (waitMs <= 0) return this.#action();
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#action();
    }, waitMs);
  }

  close(): void {
    clearTimeout(this.#timer);
  }
}
