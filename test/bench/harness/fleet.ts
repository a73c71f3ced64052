import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ROOT } from "../../support/checkout.ts";
import { type RunningProcess, startProcess } from "../../support/process.ts";
import type { Hub } from "./hub.ts";
import type { Tally } from "./simulated-agent.ts";

const PATIENCE_MS = 600_000;

/** Simulated agents in a process of their own, on the binary's runtime. */
export class Fleet implements AsyncDisposable {
  private constructor(readonly process: RunningProcess, private readonly hub: Hub) {}

  static async start(hub: Hub, agents: number): Promise<Fleet> {
    const program = fileURLToPath(new URL("fleet-process.ts", import.meta.url));
    const options = {
      stdin: await hub.joinToken({ uses: agents }),
      clearEnv: true,
      env: { DO_NOT_TRACK: "1" },
    };
    const args = ["--no-install", program, String(agents)];
    return new Fleet(startProcess(join(ROOT, "node_modules/.bin/bun"), args, options), hub);
  }

  get tally(): Partial<Tally> {
    return JSON.parse(this.process.logs.slice(-1000).match(/^\{"connected.*\}$/gm)?.at(-1) ?? "{}");
  }

  /** Polls, and fails at once if the fleet or the hub has exited. */
  async until(holds: () => boolean | Promise<boolean>, pauseMs = 10): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    while (!await holds()) {
      const processes = [this.process, this.hub.process];
      if (performance.now() > deadline || processes.some(({ running }) => !running)) {
        throw new Error(
          `Gave up waiting for ${holds}:\n${processes.map(({ logs }) => logs.slice(-2000)).join("\n")}`,
        );
      }
      await sleep(pauseMs);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Promise.resolve(this.process[Symbol.asyncDispose]());
  }
}
