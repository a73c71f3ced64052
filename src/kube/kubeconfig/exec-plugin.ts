/** Runs an exec credential plugin through client-node. */
import { spawn, type SpawnOptions } from "node:child_process";
import type { RequestOptions } from "node:https";
import type { ExecAuth } from "@kubernetes/client-node/dist/exec_auth.js";
import { messageOf } from "../../api/logger.ts";
import { backoffMs } from "../wait.ts";
import type { Connection } from "./connection.ts";

const TIMEOUT_MS = 60_000;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_COMPLAINT = 300;

export class ExecPluginError extends Error {}

export interface PluginCredential {
  authorization?: string;
  cert?: string;
  key?: string;
}

/** Gives a function for the current credential. It runs the plugin again once that has expired, or a failure's backoff has. */
export function execPlugin(
  exec: NonNullable<Connection["exec"]>,
  timeoutMs: number = TIMEOUT_MS,
): () => Promise<PluginCredential> {
  let runner: ExecAuth | undefined;
  let failure: { error: unknown; inRow: number; until: number } | undefined;
  return async () => {
    if (failure && performance.now() < failure.until) throw failure.error;
    runner ??= await load(timeoutMs);
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    try {
      await guarded(runner.applyAuthentication({ name: "user", exec }, options), timeoutMs);
      failure = undefined;
    } catch (error) {
      const inRow = (failure?.inRow ?? 0) + 1;
      failure = {
        error,
        inRow,
        until: performance.now() + backoffMs(inRow, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS),
      };
      throw error;
    }
    return {
      authorization: options.headers.Authorization,
      cert: options.cert?.toString(),
      key: options.key?.toString(),
    };
  };
}

/** client-node sets no deadline on a plugin, so it gets a `spawn` that does. */
async function load(timeout: number): Promise<ExecAuth> {
  const { ExecAuth } = await import("@kubernetes/client-node/dist/exec_auth.js");
  const runner = new ExecAuth();
  runner["execFn"] = (command: string, args: string[] | undefined, options: SpawnOptions) =>
    spawn(command, args ?? [], { ...options, timeout, killSignal: "SIGKILL" });
  return runner;
}

/** A killed plugin's children may hold its pipes open, and client-node's parse errors quote its output. */
async function guarded(running: Promise<void>, timeoutMs: number): Promise<void> {
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => late.reject(new Error(`no answer in ${timeoutMs / 1000}s`)), timeoutMs);
  try {
    await Promise.race([running, late.promise]);
  } catch (error) {
    throw new ExecPluginError(
      error instanceof SyntaxError || error instanceof TypeError
        ? "the exec plugin did not print an ExecCredential"
        : `the exec plugin failed: ${messageOf(error).trim().slice(0, LONGEST_COMPLAINT)}`,
    );
  } finally {
    clearTimeout(timer);
  }
}
