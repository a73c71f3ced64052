/**
 * Returns a function through which concurrent callers share calls of `operation`. Calls never overlap, and each caller
 * gets the result of one that started after its own request.
 */
export function coalesceCalls<T>(operation: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () =>
    next ??= running.then(() => {
      next = undefined;
      const result = operation();
      running = result.catch(() => {});
      return result;
    });
}
