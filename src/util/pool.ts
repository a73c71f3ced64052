export interface PoolOptions {
  stop?: AbortSignal;
  /** @default 32 */
  workers?: number;
}

/**
 * Runs `work` on each item that `items` yields, many at a time, until they end, one fails or `stop` aborts.
 * A failure is thrown only once the work under way has ended.
 */
export async function inPool<T>(
  items: Iterable<T>,
  work: (item: T) => Promise<void>,
  { stop, workers = 32 }: PoolOptions = {},
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const errors: unknown[] = [];
  let ended = false;
  const worker = async (): Promise<void> => {
    while (!stop?.aborted && errors.length === 0) {
      const next = iterator.next();
      if (next.done) return void (ended = true);
      await work(next.value).catch((error: unknown) => errors.push(error));
    }
  };
  // Most pools have an item or two, and so need no more workers than that.
  const started: Promise<void>[] = [];
  while (started.length < workers && !ended) started.push(worker());
  await Promise.all(started);
  if (errors.length > 0) throw errors[0];
}
