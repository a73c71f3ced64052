/** The hub's side of the journal: which entries are new, and whether any were lost before them. */
import type { AckMessage, JournalEntry, JournalMessage, JournalPosition } from "../api/wire.ts";

/** An agent keeps entries of this many epochs. The hub remembers more, so it knows every repeat. */
export const MAX_JOURNAL_EPOCHS = 100;
const MAX_CURSORS = 2 * MAX_JOURNAL_EPOCHS;

export interface Admitted {
  /** To be stored in the same commit as the entries. */
  cursors: JournalPosition[];
  entries: (JournalEntry & JournalPosition)[];
  /** Entries were lost just before these. */
  gap?: { message: string };
  ack: AckMessage;
}

/** `cursors` holds the last entry taken from each of a cluster's epochs, oldest first; empty at the start. */
export function admitJournal(cursors: readonly JournalPosition[], batch: JournalMessage): Admitted {
  const { epoch, sequence, previous } = batch;
  const reached = (name: string): number => cursors.find((cursor) => cursor.epoch === name)?.sequence ?? 0;
  const taken = reached(epoch);
  const entries = batch.entries
    .map((entry, index) => ({ ...entry, epoch, sequence: sequence + index }))
    .filter((entry) => entry.sequence > taken);
  const cursor = { epoch, sequence: entries.at(-1)?.sequence ?? taken };
  const ack = { type: "ack" as const, ...cursor };
  if (entries.length === 0) return { cursors: [...cursors], entries, ack };

  const last = cursors.at(-1);
  let gap: string | undefined;
  if (sequence > taken + 1) {
    const count = sequence - taken - 1;
    gap = `${taken > 0 ? "" : "At least "}${count} ${count === 1 ? "entry was" : "entries were"} lost: ` +
      "the agent's journal overflowed, or this hub is new or was restored from a backup";
  } else if (taken === 0 && (previous?.epoch !== last?.epoch || previous?.sequence !== last?.sequence)) {
    gap =
      "The agent's journal does not go on from where it stopped: entries that it had not yet sent are lost";
  }
  return {
    cursors: [...cursors.filter((other) => other.epoch !== epoch), cursor].slice(-MAX_CURSORS),
    entries,
    gap: gap === undefined ? undefined : { message: gap },
    ack,
  };
}
