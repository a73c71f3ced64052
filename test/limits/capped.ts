import { BINARY, ensureBinary } from "../support/farspoke.ts";

export const MIB = 2 ** 20;

/**
 * The binary's command line under caps that the kernel enforces by ending it. `--data` counts writable memory
 * that is merely reserved too: the runtime needs more than 256 MiB of that to start.
 */
export async function capped(
  { mebibytes = 1024, cpuSeconds = 20, openFiles = 4096 } = {},
): Promise<string[]> {
  await ensureBinary();
  return [
    "prlimit",
    "--core=0",
    `--data=${mebibytes * MIB}`,
    `--cpu=${cpuSeconds}`,
    `--nofile=${openFiles}`,
    BINARY,
  ];
}
