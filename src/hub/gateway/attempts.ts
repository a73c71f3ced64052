export const MAX_FAILED_ENROLMENTS = 60;
const WINDOW_MS = 60_000;
const MAX_ADDRESSES = 100_000;

/** Counts each address's failed enrolments, a minute at a time. */
export class EnrolmentAttempts {
  readonly #failures = new Map<string, number>();
  #since = performance.now();

  isExhausted(address: string): boolean {
    if (performance.now() - this.#since >= WINDOW_MS) {
      this.#failures.clear();
      this.#since = performance.now();
    }
    return (this.#failures.get(address) ?? 0) >= MAX_FAILED_ENROLMENTS;
  }

  failed(address: string): void {
    if (this.#failures.size < MAX_ADDRESSES) {
      this.#failures.set(address, (this.#failures.get(address) ?? 0) + 1);
    }
  }
}
