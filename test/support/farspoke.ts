/** Runs the `farspoke` command: the compiled binary, or the source under Deno. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { compile } from "../../build/binary.ts";
import { ROOT, withLock } from "./checkout.ts";
import { type Output, type ProcessOptions, type RunningProcess, startProcess } from "./process.ts";

export const BINARY: string = join(ROOT, "dist/farspoke");

export interface FarspokeOptions extends ProcessOptions {
  /** What to run, or a command line of your own. @default `FARSPOKE_TEST_FROM`, else "binary" */
  from?: "binary" | "source" | string[];
}

let built: Promise<void> | undefined;

/** Compiles dist/farspoke if it is missing or older than the source. */
export function ensureBinary(): Promise<void> {
  const modified = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return built ??= withLock("compile", async () => {
    const sources = ["src", "build"].flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`)
    );
    const inputs = [...sources, "package.json", "package-lock.json", "build/bun-compile.js"];
    const builtAt = modified(BINARY);
    if (inputs.some((input) => modified(join(ROOT, input)) > builtAt)) await compile({ outfile: BINARY });
  });
}

async function commandLine(from: FarspokeOptions["from"]): Promise<string[]> {
  if (Array.isArray(from)) return from;
  if ((from ?? process.env.FARSPOKE_TEST_FROM) === "source") {
    return [Deno.execPath(), "run", "-A", "--quiet", join(ROOT, "src/cli/main.ts")];
  }
  await ensureBinary();
  return [BINARY];
}

/** Hides the user's own cluster, hub and proxy from the command. */
function isolation(): Record<string, string | undefined> {
  const personal = Object.keys(process.env).filter((name) => /^(FARSPOKE_|KUBERNETES_)|_proxy$/i.test(name));
  const nowhere = join(ROOT, ".cache/nowhere");
  return {
    ...Object.fromEntries(personal.map((name) => [name, undefined])),
    KUBECONFIG: join(nowhere, "kubeconfig"),
    XDG_CONFIG_HOME: nowhere,
  };
}

export async function startFarspoke(args: string[], options: FarspokeOptions = {}): Promise<RunningProcess> {
  const [program = BINARY, ...prefix] = await commandLine(options.from);
  const env = options.clearEnv ? options.env : { ...isolation(), ...options.env };
  return startProcess(program, [...prefix, ...args], { ...options, env });
}

export async function runFarspoke(args: string[], options?: FarspokeOptions): Promise<Output> {
  return await (await startFarspoke(args, options)).exited;
}
