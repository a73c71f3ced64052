/** Bounds what is on its way to agents at one time, so that a change for the whole fleet costs bounded memory. */
export class Allowance {
  #free: number;
  readonly #waiting = new Set<{ units: number; grant(): void }>();

  constructor(private readonly capacity: number) {
    this.#free = capacity;
  }

  /** Waits its turn, and gives the function that hands the units back. After `holdMs` they go back anyway. */
  async take(wanted: number, holdMs: number): Promise<() => void> {
    let units = Math.min(wanted, this.capacity);
    await new Promise<void>((grant) => {
      this.#waiting.add({ units, grant });
      this.#grant();
    });
    const release = (): void => {
      clearTimeout(timer);
      this.#free += units;
      units = 0;
      this.#grant();
    };
    const timer = setTimeout(release, holdMs);
    return release;
  }

  #grant(): void {
    for (const next of this.#waiting) {
      if (next.units > this.#free) return;
      this.#free -= next.units;
      this.#waiting.delete(next);
      next.grant();
    }
  }
}
