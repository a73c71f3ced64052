import type { Logger } from "../../api/logger.ts";
import type { Problem } from "../../api/wire.ts";
import { bounded } from "./health.ts";

type Source = "cluster" | "identity" | "journal" | "deliveries" | "cluster-record" | "protocol" | "sync-file";

/** What is wrong with the agent itself: at most one problem from each source. */
export class Problems {
  readonly #all = new Map<Source, Problem>();
  readonly #log: Logger;
  readonly #changed: () => void;

  constructor(log: Logger, changed: () => void) {
    this.#log = log;
    this.#changed = changed;
  }

  set(source: Source, problem: Problem | undefined): void {
    const [before, after] = [this.#all.get(source), problem && bounded(problem)];
    if (before?.reason === after?.reason && before?.message === after?.message) return;
    if (after) this.#all.set(source, after);
    else this.#all.delete(source);
    // Whoever has no cluster has logged why.
    if (after && source !== "cluster") this.#log.warn("the hub link has a problem", { ...after });
    this.#changed();
  }

  list(): Problem[] {
    return [...this.#all.values()];
  }
}
