/** `npm test [-- FILE... --filter TEXT]`: arguments go to `deno test`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import process from "node:process";
import { stripVTControlCharacters } from "node:util";
import { ensureBinary } from "./support/farspoke.ts";

await ensureBinary();

// Test files spend part of their time waiting, so one more than the cores keeps those busy.
const jobs = String(Math.min(availableParallelism() + 1, 8));
const run = spawn(Deno.execPath(), ["test", "-A", "--no-check", "--parallel", ...process.argv.slice(2)], {
  env: { DENO_JOBS: jobs, ...process.env },
  stdio: ["ignore", "pipe", "inherit"],
});
for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => run.kill(signal));

let tail = "";
run.stdout.setEncoding("utf8").on("data", (text: string) => {
  process.stdout.write(text);
  tail = (tail + text).slice(-1000);
});
const [code] = await once(run, "close");

const [, passed = 0, failed = 0] = stripVTControlCharacters(tail).match(/(\d+) passed.*\| (\d+) failed/) ??
  [];
// A run that broke outside any test has failed too.
console.log(`${passed} passed, ${code === 0 ? failed : Math.max(Number(failed), 1)} failed`);
process.exitCode = code ?? 1;
