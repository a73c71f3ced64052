/** What the CLI's tests share. */
import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { BINARY, ensureBinary } from "../support/farspoke.ts";
import { type Output, type ProcessOptions, runProcess, scratchDirectory } from "../support/process.ts";
import { toYamlStream } from "../support/yaml.ts";

/** Checks the exit code and gives the output. */
export async function exits(code: number, running: Promise<Output>): Promise<Output> {
  const output = await running;
  assert.equal(output.code, code, output.stdout + output.stderr);
  return output;
}

export async function stdoutOf(running: Promise<Output>): Promise<string> {
  return (await exits(0, running)).stdout;
}

/** Checks that a command fails with a message, advice on a line of its own, and no data. */
export async function fails(running: Promise<Output>, message: RegExp, code = 2): Promise<string> {
  const { stdout, stderr } = await exits(code, running);
  assert.match(stderr, message);
  assert.match(stderr, /^error: .+\n.+/m);
  assert.equal(stdout, "");
  return stderr;
}

/** Compares with golden/NAME, but for times and column widths. UPDATE_GOLDEN=1 rewrites the file. */
export async function matchesGolden(name: string, text: string): Promise<void> {
  const steady = text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME")
    .replace(/\b\d+[sm] ago/g, "AGO")
    .replace(/\b(key|token) [\w-]{12,}/g, "$1 ID")
    .replace(/(?<=\S) {3,}/g, "   ");
  const path = new URL(`golden/${name}`, import.meta.url);
  if (process.env.UPDATE_GOLDEN) await writeFile(path, steady);
  assert.equal(steady, await readFile(path, "utf8"));
}

/** A scratch directory with these files; an array is written as a YAML stream. */
export async function directoryWith(files: Record<string, string | Uint8Array | unknown[]>) {
  const directory = await scratchDirectory();
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(directory.path, name)), { recursive: true });
    await writeFile(join(directory.path, name), Array.isArray(content) ? toYamlStream(content) : content);
  }
  return directory;
}

/** Runs a shell with the compiled binary on PATH, and none of the user's own settings. */
export async function inShell(shell: string, args: string[], options: ProcessOptions = {}): Promise<Output> {
  await ensureBinary();
  await using home = await scratchDirectory();
  const env = {
    PATH: `${dirname(BINARY)}:${process.env.PATH}`,
    HOME: home.path,
    LANG: "C.UTF-8",
    ...options.env,
  };
  return await runProcess(shell, args, { ...options, env, clearEnv: true });
}

/** Runs a command line on a pseudo-terminal. Both of its streams arrive as stdout. */
export function onTerminal(line: string, env: ProcessOptions["env"] = {}): Promise<Output> {
  return inShell("script", ["-qec", line, "/dev/null"], { env: { TERM: "xterm", ...env } });
}

export function configMap(name: string, data: Record<string, string> = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

export function secret(name: string, stringData: Record<string, string>) {
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData };
}
