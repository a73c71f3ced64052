import { messageOf } from "../../api/logger.ts";
import { groupKindOf } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import { watch, type WatchHandler, type WatchQuery } from "../../kube/watch.ts";
import { ReconcileError } from "../failure.ts";

const FIRST_LIST_TIMEOUT_MS = 30_000;
/** Longer than a watch's longest backoff, so that a restart of the API server makes nothing unready. */
const RECOVERY_TIMEOUT_MS = 15_000;

/** A watch that knows whether its cache is synced. */
export class WatchStream {
  /** Resolves when the first list has ended, failed or timed out. */
  readonly started: Promise<void>;
  readonly #groupKind: string;
  #error: unknown = new Error("its first list timed out");
  /** Pending while it is worth waiting for the cache to sync. */
  #settled: Promise<void>;

  constructor(client: KubeClient, query: WatchQuery, handler: WatchHandler, signal: AbortSignal) {
    let stopWaiting = (): void => {};
    const startTimeout = (timeoutMs: number, onTimeout?: () => void): Promise<void> =>
      new Promise((resolve) => {
        const timer = setTimeout(onTimeout ?? resolve, timeoutMs);
        stopWaiting = () => (clearTimeout(timer), resolve());
      });
    let hasListed = false;
    const handleFailure = (error: unknown): void => {
      if (!hasListed || error instanceof KindNotFoundError) stopWaiting();
      else if (!this.#error) this.#settled = startTimeout(RECOVERY_TIMEOUT_MS);
      this.#error = error;
      handler.failed?.(error);
    };
    const handleListEnd = (): void => {
      hasListed = true;
      this.#error = undefined;
      handler.listed?.();
      stopWaiting();
    };
    this.#groupKind = groupKindOf(query);
    this.started = this.#settled = startTimeout(FIRST_LIST_TIMEOUT_MS, () => handleFailure(this.#error));
    void watch(client, query, { ...handler, listed: handleListEnd, failed: handleFailure }, signal).then(() =>
      stopWaiting()
    );
  }

  /** Resolves when the cache is synced, and throws when it cannot be. */
  async waitForSync(): Promise<void> {
    await this.#settled;
    if (this.#error instanceof KindNotFoundError) throw this.#error;
    if (this.#error) {
      throw new ReconcileError("WatchFailed", `cannot watch ${this.#groupKind}: ${messageOf(this.#error)}`);
    }
  }
}
