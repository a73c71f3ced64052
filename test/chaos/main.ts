/** `npm run chaos`: see docs/chaos.md. */
import { randomInt } from "node:crypto";
import process from "node:process";
import { Command } from "@commander-js/extra-typings";
import { integerFrom } from "../../src/cli/frame/values.ts";
import { runChaos } from "./run.ts";

const DEFAULT_ROUNDS = 10;

const options = new Command("npm run chaos --")
  .description("Random operations and faults on real processes, checked against a model after each round.")
  .option("--seed <text>", "decides every operation and fault; random unless set")
  .option("--rounds <count>", `run at least this many; ${DEFAULT_ROUNDS} without --faults`, integerFrom(1))
  .option("--faults <count>", "run until this many faults have hit", integerFrom(1))
  .option("--keep-going", "do not stop at the first round that fails")
  .parse().opts();
const { seed = String(randomInt(1_000_000)), rounds = options.faults ? 0 : DEFAULT_ROUNDS } = options;

console.error(`Seed ${seed}`);
const { faults, failures, ...summary } = await runChaos({
  ...options,
  seed,
  rounds,
  progress: console.error,
});
for (const failure of failures) console.error(`\n${failure}`);
console.table(Object.fromEntries([...faults].sort(([, a], [, b]) => b.count - a.count)));
console.log({
  seed,
  seconds: Math.round(performance.now() / 1000),
  ...summary,
  failedRounds: failures.length,
});
process.exit(failures.length > 0 ? 1 : 0);
