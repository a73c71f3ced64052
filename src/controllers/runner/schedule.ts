import { backoffMs } from "../../kube/wait.ts";

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** When one resource runs next without an event: its retry, and its resync. */
export class Schedule {
  readonly #wake: () => void;
  #failures = 0;
  #retry?: { at: number; timer: ReturnType<typeof setTimeout> };
  #resync?: ReturnType<typeof setTimeout>;
  #full = true;
  #due = false;

  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** The resource changed: its next pass is a full one, and its backoff starts afresh. */
  restart(): void {
    this.#full = true;
    this.#failures = 0;
    this.cancel();
  }

  beginPass(): { full: boolean; due: boolean } {
    const cause = { full: this.#full, due: this.#due };
    this.#full = this.#due = false;
    return cause;
  }

  /** An earlier retry stands, so a stream of events neither delays it nor lengthens the backoff. */
  endPass(failed: boolean, againAfterMs: number = Infinity): void {
    if (!failed) this.#failures = 0;
    const backoff = failed ? backoffMs(this.#failures + 1, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS) : Infinity;
    const delay = Math.min(backoff, againAfterMs);
    if (delay === Infinity) return this.#cancelRetry();
    if (performance.now() + delay >= (this.#retry?.at ?? Infinity)) return;
    this.#cancelRetry();
    const timer = setTimeout(() => {
      this.#retry = undefined;
      if (delay === backoff) this.#failures++;
      this.#due = true;
      this.#wake();
    }, Math.min(delay, LONGEST_TIMER_MS));
    this.#retry = { at: performance.now() + delay, timer };
  }

  resyncAfter(periodMs: number): void {
    this.#resync ??= setTimeout(() => {
      this.#resync = undefined;
      this.#full = true;
      this.#wake();
    }, Math.min(periodMs * (1 + Math.random() / 10), LONGEST_TIMER_MS));
  }

  cancel(): void {
    this.#cancelRetry();
    clearTimeout(this.#resync);
    this.#resync = undefined;
  }

  #cancelRetry(): void {
    clearTimeout(this.#retry?.timer);
    this.#retry = undefined;
  }
}
