/** Rounds of storm and check, until enough have passed or an invariant breaks. */
import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { ROOT } from "../support/checkout.ts";
import { Checker } from "./checker.ts";
import { firstWorld } from "./edits.ts";
import { History, type Violation } from "./history.ts";
import { Neighbour } from "./neighbour.ts";
import { Operator } from "./operator.ts";
import { Random } from "./random.ts";
import { logsOf, type Rig, startRig } from "./rig.ts";
import { Storm } from "./storm.ts";

export interface ChaosOptions {
  seed: string;
  /** It ends once it has had this many rounds and this many faults. */
  rounds?: number;
  faults?: number;
  /** Report a violation and go on, in place of stopping. */
  keepGoing?: boolean;
  progress?(line: string): void;
}

export interface Summary {
  rounds: number;
  operations: number;
  faults: Storm["faults"];
  seen: Checker["seen"];
  /** One for each round that failed: its violations and its history. */
  failures: string[];
}

export async function runChaos(options: ChaosOptions): Promise<Summary> {
  const { seed, rounds: leastRounds = 0, faults: leastFaults = 0, keepGoing, progress } = options;
  await using rig = await startRig();
  const [random, history] = [new Random(seed), new History()];
  const [operator, neighbour] = [new Operator(rig), new Neighbour(rig.site)];
  const storm = new Storm(rig, operator, neighbour, history);
  const checker = new Checker(rig, operator, neighbour, history);
  const faults = (): number => storm.faults.values().reduce((sum, { count }) => sum + count, 0);
  const evidence = join(ROOT, ".cache/chaos", encodeURIComponent(seed));
  const failures: string[] = [];
  const mayGoOn = (): boolean => failures.length === 0 || Boolean(keepGoing);

  async function phase(name: string, act: () => Promise<void>): Promise<void> {
    const start = Date.now();
    const report = (problems: string[]): string =>
      `Seed ${seed}, ${name}:\n${problems.join("\n")}\n\n${history.since(start)}\n` +
      `The whole history, the logs and the audit log are in ${evidence}`;
    history.note(`${name} begins from ${JSON.stringify(operator.worlds.at(-1)?.world ?? {})}`);
    const violations: Violation[] = await act().then(() => checker.check()).catch((cause) => {
      throw new Error(report([`The run cannot go on: ${cause}`]), { cause });
    }).finally(() => saveEvidence(rig, history, evidence));
    const problems = violations.map((found) => `VIOLATED ${found.invariant}: ${found.evidence}`);
    if (problems.length > 0) failures.push(report(problems));
    const took = ((Date.now() - start) / 1000).toFixed(1);
    progress?.([`${name}: ${took} s, ${faults()} faults so far`, ...problems].join("\n  "));
  }

  await phase("set-up", async () => {
    await operator.prepare();
    await operator.publish(firstWorld(random.fork("world")));
  });
  let rounds = 0;
  while (mayGoOn() && (rounds < leastRounds || faults() < leastFaults)) {
    await phase(`round ${++rounds}`, async () => {
      neighbour.beginRound(await operator.beginRound());
      await storm.blow(random.fork(`round ${rounds}`));
    });
  }
  // A standby keeps its unsent entries until it leads again.
  if (mayGoOn()) {
    await phase("last handover", async () => {
      neighbour.beginRound(await operator.beginRound());
      const { leader } = rig;
      await leader.runs.at(-1)!.kill("SIGTERM");
      await waitUntil(() => rig.leader !== leader);
      await leader.start();
    });
  }
  return { rounds, operations: storm.operations, faults: storm.faults, seen: checker.seen, failures };
}

async function saveEvidence(rig: Rig, history: History, directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  for (const [name, text] of Object.entries({ history: history.since(0), ...logsOf(rig) })) {
    await writeFile(join(directory, `${name}.log`), text);
  }
  await copyFile(rig.audit.path, join(directory, "audit.log"));
}
