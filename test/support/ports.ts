import { randomInt } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "./checkout.ts";

/** Above 10080, the highest port that fetch and browsers refuse. */
const FIRST_PORT = 10_100;
const BLOCKS = 1000;
const BLOCK_SIZE = 20;

const locks: Deno.FsFile[] = [];
const unused: number[] = [];

/** Locks a block for as long as this test file runs, so no other picks a port before its server binds it. */
function claimBlock(): number[] {
  const directory = join(CACHE, "ports");
  mkdirSync(directory, { recursive: true });
  while (true) {
    const first = FIRST_PORT + randomInt(BLOCKS) * BLOCK_SIZE;
    const file = Deno.openSync(join(directory, `${first}.lock`), { create: true, write: true });
    if (file.tryLockSync(true)) {
      locks.push(file);
      return Array.from({ length: BLOCK_SIZE }, (_, index) => first + index);
    }
    file.close();
  }
}

/** A free loopback port below the ephemeral range, so no outgoing connection takes it during a restart. */
export function freePort(): number {
  while (unused.length === 0) {
    const block = claimBlock();
    const listeningPorts = readListeningPorts();
    unused.push(...block.filter((port) => !listeningPorts.has(port)));
  }
  return unused.pop()!;
}

/** A trial `listen` would race: a child process that another test is spawning holds the socket until it calls exec. */
function readListeningPorts(): Set<number> {
  const table = ["/proc/net/tcp", "/proc/net/tcp6"].filter((path) => existsSync(path))
    .map((path) => readFileSync(path, "utf8")).join("");
  return new Set(table.matchAll(/:([0-9A-F]{4}) 0+:0000 0A /g).map(([, port]) => parseInt(port!, 16)));
}
