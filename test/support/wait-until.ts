import { setTimeout as delay } from "node:timers/promises";

export interface WaitOptions {
  /** @default 60_000 */
  timeoutMs?: number;
}

/**
 * Retries `check` until it neither throws nor returns `false`, and gives its result.
 * At the deadline it throws the last failure.
 */
export async function waitUntil<T>(
  check: () => T | Promise<T>,
  { timeoutMs = 60_000 }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = 10;; pause = Math.min(pause * 1.5, 250)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeoutMs} ms: ${check}`);
      return result;
    } catch (error) {
      if (performance.now() >= deadline) throw error;
    }
    await delay(pause);
  }
}
