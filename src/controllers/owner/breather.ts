const BREATHE_EVERY_MS = 10;

/** Call between steps of a long computation, so that watches, the Lease and other passes go on meanwhile. */
export type Breathe = () => Promise<void> | undefined;

export function breather(): Breathe {
  let since = performance.now();
  return () => {
    if (performance.now() - since < BREATHE_EVERY_MS) return undefined;
    return new Promise<void>((resolve) => setTimeout(resolve)).then(() => void (since = performance.now()));
  };
}
