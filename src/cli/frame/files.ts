/** `-f FILE|DIR|-`. */
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { formatBytes, MAX_INPUT_BYTES } from "../../manifest/limits.ts";
import { CliError } from "./errors.ts";

export interface Input {
  /** How errors name it: a path, or `stdin`. */
  source: string;
  /** What relative paths inside it start from. */
  directory: string;
  bytes: Uint8Array;
}

/** Reads one file, or stdin for `-`. */
export async function readInput(path: string, maxBytes: number = MAX_INPUT_BYTES): Promise<Input> {
  const source = path === "-" ? "stdin" : path;
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      chunks.push(chunk);
      if ((size += chunk.length) > maxBytes) break;
    }
  } catch (cause) {
    throw unreadable(source, cause);
  }
  if (size > maxBytes) {
    throw new CliError(
      `${source} is larger than the limit of ${formatBytes(maxBytes)}`,
      "Check the path, or split it.",
    );
  }
  return {
    source,
    directory: dirname(path),
    bytes: await new Blob(chunks as Uint8Array<ArrayBuffer>[]).bytes(),
  };
}

/** Reads files, stdin, and the .yaml, .yml and .json files under directories, in order of name. */
export async function readInputs(paths: string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  for (const path of new Set(paths)) {
    const files = path !== "-" && await isDirectory(path) ? await filesUnder(path, isManifestName) : [path];
    if (files.length === 0) {
      throw new CliError(`${path} holds no .yaml, .yml or .json file`, "Check the path.");
    }
    for (const file of files) inputs.push(await readInput(file));
  }
  return inputs;
}

export function isManifestName(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}

export async function isDirectory(path: string): Promise<boolean> {
  try {
    return (await stat(path)).isDirectory();
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

/** The files at any depth whose names match. Hidden files and directories, such as .git, are left out. */
export async function filesUnder(directory: string, wanted: (name: string) => boolean): Promise<string[]> {
  const files: string[] = [];
  for (const name of (await readdir(directory)).sort()) {
    if (name.startsWith(".")) continue;
    const path = join(directory, name);
    if (await isDirectory(path)) files.push(...await filesUnder(path, wanted));
    else if (wanted(name)) files.push(path);
  }
  return files;
}

const CAUSES: Record<string, string> = {
  ENOENT: "no such file or directory",
  EISDIR: "it is a directory",
  EACCES: "permission denied",
  ELOOP: "its links form a loop",
};

function unreadable(source: string, cause: unknown): CliError {
  const { code = "", message } = cause as NodeJS.ErrnoException;
  return new CliError(
    `Cannot read ${source}: ${CAUSES[code] ?? message}`,
    "Check the path and its permissions.",
    {
      cause,
    },
  );
}
