/** Compares what each agent committed to its journal with the hub's events. */
import { CLUSTER } from "../documents.ts";
import type { Violation } from "../history.ts";
import { witnessedEntries } from "../journal-witness.ts";
import type { Agent, Rig } from "../rig.ts";

type Entry = { epoch?: string; sequence?: number; reason: string; message: string };

const describe = ({ epoch, sequence, reason, message }: Entry): string =>
  `${epoch}#${sequence} ${reason}: ${message}`;

export function unsentEntries({ name, stateDir }: Agent): string[] {
  const unsent = witnessedEntries(stateDir).filter(({ pending }) => pending);
  return unsent.length > 0
    ? [`${name} still holds ${unsent.length} entries, from ${describe(unsent[0]!)}`]
    : [];
}

/** The hub's list must be each agent's journal from its start, at least as far as the agent has forgotten. */
export async function compareJournals(
  { hub, agents }: Rig,
): Promise<{ arrived: number; violations: Violation[] }> {
  // Agents go on meanwhile: what was forgotten is read before the hub's list, and what was written after it.
  const forgotten = agents.map(({ stateDir }) =>
    witnessedEntries(stateDir).findLastIndex((e) => !e.pending) + 1
  );
  const events = (await hub.list("listEvents", { cluster: CLUSTER })).reverse();
  const arrived = events.filter(({ source }) => source === "agent");
  const strangers = new Set(arrived);
  const evidence: string[] = [];

  for (const [index, { name, stateDir }] of agents.entries()) {
    const written = witnessedEntries(stateDir);
    const epochs = new Set<string | undefined>(written.map(({ epoch }) => epoch));
    const own = arrived.filter((event) => epochs.has(event.epoch) && strangers.delete(event)).map(describe);
    const due = written.slice(0, Math.max(own.length, forgotten[index]!)).map(describe);
    const at = [...own.length > due.length ? own : due].findIndex((_, place) => own[place] !== due[place]);
    if (at >= 0) evidence.push(`entry ${at + 1} of ${name} is "${due[at]}", and the hub has "${own[at]}"`);
  }
  evidence.push(...[...strangers].map((event) => `no agent's journal held "${describe(event)}"`));
  return {
    arrived: arrived.length,
    violations: evidence.map((evidence) => ({
      invariant: "the journal arrives once and in order",
      evidence,
    })),
  };
}
