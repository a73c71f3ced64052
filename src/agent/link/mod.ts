/** The agent's end of the link. An agent that has no hub loads little more than this file. */
import { existsSync } from "node:fs";
import { messageOf } from "../../api/logger.ts";
import type { Problem } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { backoffMs, pause } from "../../kube/wait.ts";
import { identityFile, identitySecret } from "./locations.ts";
import { Observations } from "./observations.ts";
import type { HubLink, HubLinkOptions, HubLinkState } from "./options.ts";
import { checkOptions } from "./settings.ts";
import type { Station } from "./station.ts";

export type { HubLink, HubLinkOptions, HubLinkState } from "./options.ts";

/** Throws for options that cannot work. After that, nothing that goes wrong with the link stops the agent. */
export async function startHubLink(options: HubLinkOptions): Promise<HubLink> {
  await checkOptions(options);
  const { log } = options;
  const observations = new Observations(options.namespace);
  let station: Station | undefined;
  let leadership: { client: KubeClient; signal: AbortSignal } | undefined;
  let problem: Problem | undefined;
  let closed = false;
  // A term is a stretch of time with one cluster client, or with none.
  let term = { stop: new AbortController(), begun: Promise.resolve(), ended: Promise.resolve() };

  async function hasHub(client: KubeClient | undefined): Promise<boolean> {
    return options.join !== undefined || existsSync(identityFile(options.stateDir)) ||
      await client?.get(identitySecret(options.namespace), { metadataOnly: true }) !== undefined;
  }

  async function runTerm(
    client: KubeClient | undefined,
    signal: AbortSignal,
    begin: () => void,
  ): Promise<void> {
    let logged: string | undefined;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        if (!await hasHub(client)) return warnOfIdleFlags(options, client);
        station ??= new (await import("./station.ts")).Station(options, observations);
        station.problems.set("cluster", problem);
        await station.run(client, signal, begin);
      } catch (error) {
        if (signal.aborted) return;
        if (logged !== messageOf(error)) log.error("cannot run the hub link", { error: messageOf(error) });
        logged = messageOf(error);
        begin();
        await pause(backoffMs(failures, 500, 30_000), signal);
      }
    }
  }

  function nextTerm(): void {
    term.stop.abort();
    const stop = new AbortController();
    const { promise: begun, resolve: begin } = Promise.withResolvers<void>();
    const wanted = !closed && (leadership ?? problem) !== undefined;
    const client = leadership?.client.with({ signal: stop.signal });
    const ended = term.ended.then(() => wanted ? runTerm(client, stop.signal, begin) : undefined).finally(
      begin,
    );
    term = { stop, begun, ended };
  }

  return {
    reporter: observations,
    lead(client: KubeClient, signal: AbortSignal): void {
      if (signal.aborted) return;
      const ours = leadership = { client, signal };
      observations.reset();
      signal.addEventListener("abort", () => {
        if (leadership !== ours) return;
        leadership = undefined;
        nextTerm();
      }, { once: true });
      nextTerm();
    },
    setProblem(next: Problem | undefined): void {
      const startsOrStops = !leadership && (next === undefined) !== (problem === undefined);
      problem = next;
      station?.problems.set("cluster", next);
      if (startsOrStops) nextTerm();
    },
    state(): HubLinkState {
      const state = leadership ?? problem ? "none" : "standby";
      return station?.state() ?? { state, journalEntries: 0, bytesSent: 0, bytesReceived: 0 };
    },
    async exchange(): Promise<void> {
      await term.begun;
      await station?.exchange();
    },
    async close(): Promise<void> {
      closed = true;
      nextTerm();
      await term.ended;
      station?.close();
    },
  };
}

function warnOfIdleFlags({ syncDir, hubUrl, log }: HubLinkOptions, client: KubeClient | undefined): void {
  if (client && (syncDir ?? hubUrl) !== undefined) {
    log.error(
      "this agent has joined no hub, so --sync-dir and --hub-url do nothing: start it once with --join",
    );
  }
}
