/** Waits for the product to recover, then holds it to every invariant. */
import { waitUntil } from "../support/wait-until.ts";
import { differences, type Snapshot, takeSnapshot } from "./checks/convergence.ts";
import { wantedDeletions } from "./checks/deletions.ts";
import { DeliveryOrder } from "./checks/deliveries.ts";
import { compareJournals, unsentEntries } from "./checks/journal.ts";
import { leaks } from "./checks/leaks.ts";
import { writtenSources } from "./checks/sources.ts";
import type { History, Invariant, Violation } from "./history.ts";
import type { Neighbour } from "./neighbour.ts";
import type { Operator } from "./operator.ts";
import type { Rig } from "./rig.ts";

/** Above the longest backoff, and well below the resync that would hide a missed event. */
const RECOVERY_MS = 100_000;

export class Checker {
  readonly seen = { writes: 0, deletes: 0, journalEntries: 0, slowestRecoveryMs: 0 };
  readonly #deliveries = new DeliveryOrder();
  #snapshot: Snapshot = new Map();

  constructor(
    private readonly rig: Rig,
    private readonly operator: Operator,
    private readonly neighbour: Neighbour,
    private readonly history: History,
  ) {}

  async check(): Promise<Violation[]> {
    const { rig, operator: { world, worlds }, neighbour, seen } = this;
    const exits = this.#exits();
    if (exits.length > 0) return exits;

    const [before, start] = [this.#snapshot, Date.now()];
    const unrecovered = [
      ...await this.#awaitNone("the cluster converges", async () => {
        this.#snapshot = await takeSnapshot(rig);
        return await differences(rig, this.#snapshot, world, neighbour.own);
      }),
      ...await this.#awaitNone("the journal arrives once and in order", () => unsentEntries(rig.leader)),
    ];
    seen.slowestRecoveryMs = Math.max(seen.slowestRecoveryMs, Date.now() - start);

    const writes = await rig.audit.next();
    for (const { at, user, verb, id, subresource, code } of writes) {
      this.history.note(`        ${user} ${verb} ${id}${subresource ? ` ${subresource}` : ""} ${code}`, at);
    }
    const journals = await compareJournals(rig);
    seen.writes += writes.length;
    seen.deletes += writes.filter(({ verb, code }) => verb === "delete" && code < 300).length;
    seen.journalEntries = journals.arrived;
    return [
      ...await neighbour.violations(),
      ...writtenSources(writes),
      ...wantedDeletions({
        worlds,
        writes,
        before,
        after: this.#snapshot,
        deletedByOthers: neighbour.deleted,
      }),
      ...this.#deliveries.violations(writes),
      ...journals.violations,
      ...await leaks(rig, world, writes),
      ...unrecovered,
    ];
  }

  #exits(): Violation[] {
    const { hub, agents } = this.rig;
    return [hub.process!, ...agents.map(({ runs }) => runs.at(-1)!)].filter(({ running }) => !running)
      .map(({ logs }) => ({ invariant: "no process exits by itself", evidence: logs.slice(-2000) }));
  }

  /** Gives what `look` still finds at the deadline. The history shows what a slow recovery waited for. */
  async #awaitNone(invariant: Invariant, look: () => string[] | Promise<string[]>): Promise<Violation[]> {
    let found: string[] = [];
    await waitUntil(async () => {
      const [earlier] = found;
      found = await Promise.resolve().then(look).catch((error) => [`cannot look: ${error}`]);
      if (found[0] && found[0] !== earlier) this.history.note(`waiting: ${found[0]}`);
      return found.length === 0;
    }, { timeoutMs: RECOVERY_MS }).catch(() => {});
    return found.map((evidence) => ({ invariant, evidence }));
  }
}
