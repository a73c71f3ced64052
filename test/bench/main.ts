/** `npm run bench`: the report goes to stdout as Markdown, and progress to stderr. See docs/performance.md. */
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import process from "node:process";
import { messageOf } from "../../src/api/logger.ts";
import { ensureBinary } from "../support/farspoke.ts";
import { outputOf } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { timeCommand } from "./harness/command.ts";
import { count, markdown, time, type Verdict, verdictTable } from "./harness/report.ts";
import { help, parsePlans, type Plan } from "./options.ts";

async function describeMachine(): Promise<string> {
  const load = loadavg()[0]!.toFixed(2);
  await ensureBinary();
  const versions = [
    (await timeCommand(["version"])).stdout,
    await outputOf(await findProgram("kube-apiserver"), ["--version"]),
    await outputOf(await findProgram("etcd"), ["--version"]),
  ].map((text) => text.split("\n")[0]);
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${
    count(totalmem() / 2 ** 30)
  } GiB`;
  return `${hardware}; load ${load} at the start. ${versions.join("; ")}.`;
}

async function runScenario({ scenario, settings }: Plan): Promise<Verdict[]> {
  console.error(`${scenario.name}...`);
  const startedAt = performance.now();
  const sizes = Object.entries(settings.sizes).map(([name, size]) => `${name}=${size}`);
  if (scenario.duration) sizes.push(`duration=${settings.durationMs / 1000}s`);
  const { tables, verdicts } = await scenario.run(settings);
  console.log(`## ${scenario.name}\n\n${scenario.summary} (${sizes.join(", ")}).\n`);
  for (const table of [...tables, ...(verdicts.length ? [verdictTable(verdicts)] : [])]) {
    console.log(`${markdown(table)}\n`);
  }
  console.error(`${scenario.name} took ${time(performance.now() - startedAt)}`);
  return verdicts.map((verdict) => ({ ...verdict, what: `${scenario.name}: ${verdict.what}` }));
}

/** A missed target is a figure like any other; only a wrong result or a failure gives status 1. */
async function main(args: string[]): Promise<number> {
  if (args.includes("--help")) {
    console.log(help());
    return 0;
  }
  let plans;
  try {
    plans = parsePlans(args);
  } catch (error) {
    console.error(`${messageOf(error)}. See npm run bench -- --help.`);
    return 2;
  }
  if (process.platform !== "linux") {
    console.error("The benchmarks read CPU time and memory from /proc, so they need Linux.");
    return 2;
  }
  console.log(`# ${["npm run bench", ...(args.length ? ["--", ...args] : [])].join(" ")}\n`);
  console.log(`${await describeMachine()}\n`);
  const verdicts: Verdict[] = [];
  let status = 0;
  for (const plan of plans) {
    try {
      verdicts.push(...await runScenario(plan));
    } catch (error) {
      console.log(`## ${plan.scenario.name}\n\nFAILED: ${messageOf(error).split("\n")[0]}\n`);
      console.error(error);
      status = 1;
    }
  }
  if (plans.length > 1 && verdicts.length) console.log(`## Targets\n\n${markdown(verdictTable(verdicts))}`);
  return status;
}

process.exit(await main(process.argv.slice(2)));
