/** One round's operations, with a fault aimed at the work that each sets off. */
import { setTimeout as delay } from "node:timers/promises";
import { EDITS } from "./edits.ts";
import { type Fault, FAULTS, TARGETS } from "./faults.ts";
import type { History } from "./history.ts";
import type { Neighbour } from "./neighbour.ts";
import type { Operator } from "./operator.ts";
import type { Random } from "./random.ts";
import type { Rig } from "./rig.ts";

const STEPS = 40;
/** How long a target is left alone after a fault. */
const RESPITE_MS = 1000;

interface Operation {
  weight: number;
  /** Says what it did. */
  perform(random: Random): Promise<string>;
}

export class Storm {
  /** Only faults that hit something are counted. `inFlight` hit a request, or came on the heels of one. */
  readonly faults = new Map<string, { count: number; inFlight: number }>();
  operations = 0;
  readonly #busy = new Set<Fault["target"]>();
  readonly #operations: Record<string, Operation>;

  constructor(
    private readonly rig: Rig,
    private readonly operator: Operator,
    neighbour: Neighbour,
    private readonly history: History,
  ) {
    const edits = Object.entries(EDITS).map(([name, { weight, edit }]): [string, Operation] => [name, {
      weight,
      async perform(random) {
        const world = structuredClone(operator.world);
        world.edition++;
        const description = edit(world, random);
        await operator.publish(world);
        return description;
      },
    }]);
    this.#operations = {
      ...Object.fromEntries(edits),
      "spoil input": { weight: 1, perform: (random) => operator.spoil(random) },
      "drift": { weight: 4, perform: (random) => neighbour.drift(operator.world, random) },
      "foreign namesake": { weight: 2, perform: (random) => neighbour.squat(operator.world, random) },
      "foreign lookalike": { weight: 2, perform: (random) => neighbour.imitate(operator.world, random) },
      "delete foreign object": { weight: 3, perform: () => neighbour.leave() },
    };
  }

  /** Resolves once every fault has been undone. */
  async blow(random: Random): Promise<void> {
    // With every fault in every round, the link and the leader would seldom be up long enough to do work.
    const spared = new Set(TARGETS.filter(() => random.chance(50)));
    const chosen = Object.fromEntries(
      Object.entries(FAULTS).filter(([, { target }]) => !spared.has(target!)),
    );
    this.history.note(`spared in this round: ${[...spared].join(", ") || "nothing"}`);
    const faults: Promise<void>[] = [];
    let failure: { error: unknown } | undefined;
    try {
      for (let step = 0; step < STEPS && !failure; step++) {
        faults.push(
          this.#inject(chosen, random.fork(`fault ${step}`)).catch((error) => void (failure = { error })),
        );
        await this.#operate(random.fork(`operation ${step}`));
        await delay(random.between(0, 300));
      }
    } finally {
      await Promise.all(faults);
    }
    if (failure) throw failure.error;
    await this.operator.mend();
    this.history.note("calm: every fault is undone, and every input is mended");
  }

  async #operate(random: Random): Promise<void> {
    const [name, { perform }] = random.weighted(this.#operations);
    const start = Date.now();
    this.history.note(`${name}: ${await perform(random)} (took ${Date.now() - start} ms)`, start);
    this.operations++;
  }

  async #inject(chosen: Record<string, Fault>, random: Random): Promise<void> {
    const [name, { target, moment, strike }] = random.weighted(chosen);
    if (target && this.#busy.has(target)) return;
    if (target) this.#busy.add(target);
    const inFlight = await moment?.(this.rig) ?? true;
    const note = (detail: string): void => this.history.note(`    FAULT ${name}: ${detail}`);
    if (target) note("begins");
    const hit = await strike(this.rig, random, note);
    if (target || !hit) note(hit ? "ends" : "hit nothing");
    if (target) setTimeout(() => this.#busy.delete(target), RESPITE_MS);
    const { count = 0, inFlight: earlier = 0 } = this.faults.get(name) ?? {};
    if (hit) this.faults.set(name, { count: count + 1, inFlight: earlier + Number(inFlight) });
  }
}
