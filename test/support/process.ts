/** Child processes and scratch directories that never outlive the test run, even if it is killed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { waitUntil } from "./wait-until.ts";

export interface ProcessOptions {
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** Start from an empty environment. */
  clearEnv?: boolean;
  stdin?: string | Uint8Array;
  cwd?: string;
}

export interface Output {
  /** The exit status, or -1 after a signal. */
  code: number;
  stdout: string;
  stderr: string;
}

export interface RunningProcess extends AsyncDisposable {
  pid: number;
  /** Everything written so far, to stdout and stderr. */
  readonly logs: string;
  readonly running: boolean;
  exited: Promise<Output>;
  /** Sends a signal (SIGKILL by default) and waits for the exit. */
  kill(signal?: NodeJS.Signals): Promise<Output>;
  /** Like `waitUntil`, but fails at once, with the logs, if the process exits. */
  until<T>(check: () => T | Promise<T>): Promise<T>;
}

/** Has a shell run `script` if this process dies before calling the returned function. */
function onOurDeath(script: string, argument: string): () => Promise<unknown> {
  const guard = new Deno.Command("/bin/sh", {
    args: ["-c", `trap '' INT TERM HUP; read -r _ || { ${script}; }`, "guard", argument],
    stdin: "piped",
    stdout: "null",
    stderr: "null",
    detached: true,
  }).spawn();
  guard.unref();
  return async () => {
    guard.ref();
    await ReadableStream.from([new Uint8Array([10])]).pipeTo(guard.stdin);
    return await guard.status;
  };
}

export function startProcess(program: string, args: string[], options: ProcessOptions = {}): RunningProcess {
  const env = Object.entries({ ...(options.clearEnv ? {} : process.env), ...options.env })
    .filter(([, value]) => value !== undefined);
  const child = spawn(program, args, { cwd: options.cwd, env: Object.fromEntries(env) });
  const { pid } = child;
  if (pid === undefined) {
    child.on("error", () => {});
    throw new Error(`Cannot start ${program}`);
  }
  const dismissGuard = onOurDeath('kill -9 "$1"', String(pid));
  const text = { stdout: "", stderr: "", logs: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (chunk: string) => {
      text[stream] += chunk;
      text.logs += chunk;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end(options.stdin);

  let running = true;
  const exited = once(child, "close").then(async ([code]): Promise<Output> => {
    running = false;
    await dismissGuard();
    return { code: code ?? -1, stdout: text.stdout, stderr: text.stderr };
  });
  const kill = (signal: NodeJS.Signals = "SIGKILL"): Promise<Output> => {
    try {
      // After child.kill(), Deno reports a signal even if the child then exits with a status.
      if (running) Deno.kill(pid, signal as Deno.Signal);
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
    return exited;
  };
  const until = async <T>(check: () => T | Promise<T>): Promise<T> => {
    const result = await waitUntil(async () => {
      try {
        const value = await check();
        return value === false ? !running : { value };
      } catch (error) {
        if (running) throw error;
        return true;
      }
    }).catch((cause) => {
      throw new Error(`Gave up waiting for ${program}:\n${text.logs.slice(-4000)}`, { cause });
    });
    if (typeof result === "boolean") throw new Error(`${program} exited:\n${text.logs.slice(-4000)}`);
    return result.value;
  };
  return {
    pid,
    exited,
    kill,
    until,
    get logs() {
      return text.logs;
    },
    get running() {
      return running;
    },
    [Symbol.asyncDispose]: async () => void await kill(),
  };
}

/** Runs a program to its end, whatever its exit status. */
export function runProcess(program: string, args: string[], options?: ProcessOptions): Promise<Output> {
  return startProcess(program, args, options).exited;
}

/** Runs a program and gives its stdout; any exit status but 0 throws. */
export async function outputOf(program: string, args: string[], options?: ProcessOptions): Promise<string> {
  const { code, stdout, stderr } = await runProcess(program, args, options);
  if (code !== 0) {
    throw new Error(`${[program, ...args].join(" ")} exited with ${code}:\n${stderr || stdout}`);
  }
  return stdout;
}

export interface ScratchDirectory extends AsyncDisposable {
  path: string;
}

export async function scratchDirectory(): Promise<ScratchDirectory> {
  const path = await mkdtemp(join(tmpdir(), "farspoke-"));
  // The pause lets the guards of processes that write here act first.
  const dismissGuard = onOurDeath('sleep 1; rm -rf "$1"', path);
  return {
    path,
    async [Symbol.asyncDispose]() {
      await rm(path, { recursive: true, force: true });
      await dismissGuard();
    },
  };
}
