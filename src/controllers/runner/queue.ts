const MOST_YOUNG_TASKS = 24;
const YOUNG_FOR_MS = 1000;

/**
 * Runs each key's task once at a time, in the order asked, folding requests that pile up. Only tasks in their
 * first second count against the bound, so long ones cannot hold short ones back.
 */
export class WorkQueue<Key> {
  readonly #task: (key: Key) => Promise<void>;
  readonly #waiting = new Set<Key>();
  readonly #running = new Map<Key, { again: boolean }>();
  #young = 0;
  #whenIdle: (() => void)[] = [];

  /** `task` must not reject. */
  constructor(task: (key: Key) => Promise<void>) {
    this.#task = task;
  }

  get idle(): boolean {
    return this.#waiting.size + this.#running.size === 0;
  }

  add(key: Key): void {
    const running = this.#running.get(key);
    if (running) running.again = true;
    else {
      this.#waiting.add(key);
      // Later, so that the rest of the events that arrived together are seen first.
      queueMicrotask(() => this.#start());
    }
  }

  isAskedAgain(key: Key): boolean {
    return this.#running.get(key)?.again ?? false;
  }

  drained(): Promise<void> {
    return this.idle ? Promise.resolve() : new Promise((resolve) => this.#whenIdle.push(resolve));
  }

  #start(): void {
    for (const key of this.#waiting) {
      if (this.#young >= MOST_YOUNG_TASKS) return;
      this.#waiting.delete(key);
      void this.#run(key);
    }
    if (this.idle) { for (const resolve of this.#whenIdle.splice(0)) resolve(); }
  }

  async #run(key: Key): Promise<void> {
    const running = { again: false };
    this.#running.set(key, running);
    this.#young++;
    let young = true;
    const makeRoom = (): void => {
      if (young) this.#young--;
      young = false;
      this.#start();
    };
    const ageing = setTimeout(makeRoom, YOUNG_FOR_MS);
    await this.#task(key);
    clearTimeout(ageing);
    this.#running.delete(key);
    if (running.again) this.#waiting.add(key);
    makeRoom();
  }
}
