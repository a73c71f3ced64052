/**
 * This process as a candidate for the Lease. On Linux it holds an abstract socket, which the kernel frees when
 * the process ends. So a successor on the same host, or in the same pod, can prove that it need not wait.
 */
import { randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { hostname } from "node:os";
import { digest } from "../util/digest.ts";
import type { Candidate } from "../kube/lease.ts";

/** Names the running kernel and the network namespace, in which abstract sockets live. */
function socketScope(): string | undefined {
  try {
    const place = readFileSync("/proc/sys/kernel/random/boot_id", "utf8") + readlinkSync("/proc/self/ns/net");
    return digest(place).slice(0, 12);
  } catch {
    return undefined;
  }
}

function hold(nonce: string): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once("error", () => resolve(undefined));
    server.listen(`\0farspoke-${nonce}`, () => resolve(server.unref()));
  });
}

export async function becomeCandidate(): Promise<Candidate & Disposable> {
  const nonce = randomBytes(6).toString("hex");
  const scope = socketScope();
  const held = scope ? await hold(nonce) : undefined;
  const neighbours = `${hostname()}_${scope}_`;
  return {
    identity: held ? neighbours + nonce : `${hostname()}_${nonce}`,
    async hasEnded(identity: string): Promise<boolean> {
      const freed = held && identity.startsWith(neighbours) && await hold(identity.slice(neighbours.length));
      if (freed) freed.close();
      return Boolean(freed);
    },
    [Symbol.dispose]: () => void held?.close(),
  };
}
