/** What the run did, and what went wrong. */

export type Invariant =
  | "no foreign object is changed"
  | "no wanted object is deleted"
  | "the cluster converges"
  | "the journal arrives once and in order"
  | "no older delivery returns"
  | "no Secret value leaks"
  | "no process exits by itself";

export interface Violation {
  invariant: Invariant;
  evidence: string;
}

export class History {
  readonly #lines: { at: number; text: string }[] = [];

  note(text: string, at: number = Date.now()): void {
    this.#lines.push({ at, text });
  }

  /** In the order of time, in UTC as the logs are. */
  since(start: number): string {
    return this.#lines.filter(({ at }) => at >= start).sort((a, b) => a.at - b.at)
      .map(({ at, text }) => `${clock(at)} ${text}\n`).join("");
  }
}

export const clock = (time: number): string => new Date(time).toISOString().slice(11, 23);
