/** Builds the last release from its commit, for tests of upgrades and of mixed versions. */
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { CACHE, ROOT, withLock } from "./checkout.ts";
import { npm } from "./npm.ts";
import { outputOf } from "./process.ts";
import { findProgram } from "./programs.ts";

export const RELEASED_VERSION = "0.1.0";
const RELEASED_COMMIT = "05e0da3";

/**
 * Compiles `RELEASED_COMMIT` with the toolchain and the libraries of its own lock file, unless the result is cached.
 * @returns The path of the binary, for `from: [path]` or `installAgent({ binary: path })`.
 */
export function buildReleasedBinary(): Promise<string> {
  const outputDirectory = join(CACHE, "released", RELEASED_COMMIT);
  const binary = join(outputDirectory, "farspoke");
  return withLock("released", async () => {
    if (existsSync(binary)) return binary;
    console.error(`Building release ${RELEASED_VERSION} in ${outputDirectory}`);
    const sourceDirectory = join(outputDirectory, "source");
    await rm(outputDirectory, { recursive: true, force: true });
    await mkdir(sourceDirectory, { recursive: true });
    await extractReleasedSource(sourceDirectory);
    // The script runs `npm ci` first.
    await npm(["run", "compile"], sourceDirectory);
    await rename(join(sourceDirectory, "dist/farspoke"), binary);
    await rm(sourceDirectory, { recursive: true });
    return binary;
  });
}

async function extractReleasedSource(sourceDirectory: string): Promise<void> {
  const archive = join(sourceDirectory, "source.tar");
  await outputOf(await findProgram("git"), ["archive", `--output=${archive}`, RELEASED_COMMIT], { cwd: ROOT })
    .catch((cause) => {
      throw new Error(
        `Cannot read commit ${RELEASED_COMMIT}: in a shallow clone, run git fetch --unshallow`,
        { cause },
      );
    });
  await outputOf("tar", ["-xf", archive, "-C", sourceDirectory]);
}
