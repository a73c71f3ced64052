/** Compiles the source into one executable. */
import { spawnSync } from "node:child_process";
import { mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("..", import.meta.url));
export const ARCHITECTURES = ["x64", "arm64"] as const;
export type Architecture = typeof ARCHITECTURES[number];

export interface CompileOptions {
  outfile: string;
  /** Compile for Linux on this architecture. @default this machine's system and architecture */
  arch?: Architecture;
  /** @default "bun" */
  compiler?: "bun" | "deno";
}

function bunArguments(outfile: string, arch?: Architecture): string[] {
  return ["build/bun-compile.js", "build/launch.js", outfile, ...(arch ? [arch] : [])];
}

function denoArguments(outfile: string, arch?: Architecture): string[] {
  const target = arch && `--target=${{ x64: "x86_64", arm64: "aarch64" }[arch]}-unknown-linux-gnu`;
  return ["compile", "--allow-all", ...(target ? [target] : []), `--output=${outfile}`, "src/cli/main.ts"];
}

export async function compile({ outfile, arch, compiler = "bun" }: CompileOptions): Promise<void> {
  await mkdir(dirname(outfile), { recursive: true });
  // Renamed into place, because the old binary may be running.
  const partial = `${outfile}-${process.pid}`;
  const args = { bun: bunArguments, deno: denoArguments }[compiler](partial, arch);
  const { status, stderr, error } = spawnSync(join(ROOT, "node_modules/.bin", compiler), args, { cwd: ROOT });
  if (status !== 0) throw new Error(`Cannot compile with ${compiler}:\n${error?.message ?? stderr}`);
  await rename(partial, outfile);
}
