import { findCondition } from "../api/status.ts";
import { pause } from "../kube/wait.ts";
import type { Resource } from "./runner/controller.ts";
import type { Runner } from "./runner/runner.ts";

const LOOK_EVERY_MS = 100;
/** Long enough for the events of the last writes to arrive. */
const QUIET_WHEN_READY_MS = 300;
/** Long enough for several retries. */
const QUIET_WHEN_UNREADY_MS = 10_000;

export type Running = Pick<Runner, "listed" | "done" | "idle" | "drained" | "wake"> & {
  resources(): Resource[];
};

/** Resolves once every resource is Ready or suspended, or none has made progress for a while. */
export async function settle(runners: Running[], signal: AbortSignal): Promise<{ ready: boolean }> {
  await Promise.all(runners.map(({ listed, done }) => Promise.race([listed, done])));
  let seen = { state: "", at: 0 };
  while (!signal.aborted) {
    await pause(LOOK_EVERY_MS, signal);
    const resources = runners.flatMap((runner) => runner.resources());
    const state = resources.map(({ metadata }) => metadata.resourceVersion).join();
    if (state !== seen.state || !seen.at) seen = { state, at: performance.now() };
    const ready = resources.every(isReady);
    const isQuiet = performance.now() - seen.at >= (ready ? QUIET_WHEN_READY_MS : QUIET_WHEN_UNREADY_MS);
    if (isQuiet && runners.every(({ idle }) => idle)) return { ready };
  }
  return { ready: false };
}

function isReady({ status, metadata }: Resource): boolean {
  return status?.observedGeneration === metadata.generation &&
    ["Ready", "Suspended"].some((type) => findCondition(status, type)?.status === "True");
}
