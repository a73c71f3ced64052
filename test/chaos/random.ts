import { createHash } from "node:crypto";

/** Numbers that depend only on the seed. Each step forks its own, so no outcome shifts a later choice. */
export class Random {
  #drawn = 0;

  constructor(readonly seed: string) {}

  fork(name: string): Random {
    return new Random(`${this.seed}/${name}`);
  }

  /** From `least` to `most`, both included. */
  between(least: number, most: number): number {
    const drawn = createHash("sha256").update(`${this.seed}#${this.#drawn++}`).digest().readUInt32BE();
    return least + drawn % (most - least + 1);
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  weighted<T extends { weight: number }>(choices: Record<string, T>): [name: string, choice: T] {
    return this.pick(Object.entries(choices).flatMap((entry) => Array(entry[1].weight).fill(entry)));
  }
}
