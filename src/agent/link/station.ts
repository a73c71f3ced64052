/** Joins the link's parts: what a transport reports from, and hands the hub's messages to. */
import { randomUUID } from "node:crypto";
import type { AgentStateMessage, Facts, HubMessage, Problem, ResourceName } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { pause } from "../../kube/wait.ts";
import type { Unreadable } from "../../link/read.ts";
import type { FetchChunk } from "../../link/wants.ts";
import { Deliveries } from "./deliveries.ts";
import { OWN_FACTS, readClusterFacts } from "./facts.ts";
import { bounded } from "./health.ts";
import { IdentityStore } from "./identity-store.ts";
import { Identity } from "./identity.ts";
import { Journal } from "./journal.ts";
import type { Observations } from "./observations.ts";
import type { HubLinkOptions, HubLinkState, Transport } from "./options.ts";
import { Problems } from "./problems.ts";
import { ceilingOf } from "./settings.ts";

const FACTS_PERIOD_MS = 30 * 60_000;

/** What may need reporting. */
export type Change =
  | { of: "agent" | "journal" }
  | { of: "placement"; name: string }
  | { of: "resource"; name: ResourceName };

export class Station {
  /** Tells this process from a clone with the same key. */
  readonly instance: string = randomUUID();
  readonly options: HubLinkOptions;
  readonly observations: Observations;
  readonly problems: Problems;
  readonly journal: Journal;
  /** The transport's one listener. */
  onChange: ((change: Change) => void) | undefined;
  #deliveries: Deliveries | undefined;
  #transport: Transport | undefined;
  #facts: Partial<Facts> = {};
  #running = false;

  constructor(options: HubLinkOptions, observations: Observations) {
    this.options = options;
    this.observations = observations;
    this.problems = new Problems(options.log, () => this.onChange?.({ of: "agent" }));
    this.journal = new Journal(options.stateDir, {
      appended: () => this.onChange?.({ of: "journal" }),
      problem: (problem) => this.problems.set("journal", problem),
    });
    this.record("Normal", { reason: "AgentStarted", message: `Farspoke ${OWN_FACTS.agentVersion}` });
  }

  /** Present once the cluster has been read. */
  get deliveries(): Deliveries | undefined {
    return this.#deliveries?.loaded ? this.#deliveries : undefined;
  }

  /** Runs one term. `begin` is called once `exchange` has something to wait for. */
  async run(client: KubeClient | undefined, signal: AbortSignal, begin: () => void): Promise<void> {
    const { options } = this;
    this.#running = true;
    signal.addEventListener("abort", () => this.#running = false, { once: true });
    const store = new IdentityStore(options, client, this.problems);
    const identity = await Identity.open(store, options, () => this.journal.forgetEarlierRuns());
    // Only now is the journal known to be this cluster's.
    if (client) {
      this.observations.observe({
        entry: (entry) => this.journal.record(entry),
        resource: (name) => this.onChange?.(name ? { of: "resource", name } : { of: "agent" }),
        delivered: (name, bundle) => this.#deliveries?.observe(name, bundle),
      });
    }
    const transport = this.#transport = options.syncDir === undefined
      ? new (await import("./dialer.ts")).Dialer(this, identity, signal)
      : new (await import("./sync-dir.ts")).SyncDir(this, identity, signal);
    const tending = client ? this.#tend(client, identity.hubId, signal, begin) : begin();
    try {
      await Promise.all([transport.run(), tending]);
    } finally {
      await this.#deliveries?.stop();
      this.#deliveries = this.#transport = undefined;
    }
  }

  agentMessage(): AgentStateMessage {
    const ceiling = ceilingOf(this.options);
    return {
      type: "agent",
      facts: {
        ...OWN_FACTS,
        ...this.#facts,
        serviceAccount: ceiling && `${ceiling.namespace}/${ceiling.name}`,
      },
      problems: this.problems.list(),
      clusterSerial: this.deliveries?.record.serial,
    };
  }

  /** Acts on a message that means the same over a socket and in a file. */
  take(message: HubMessage | Unreadable, fetch: FetchChunk): void {
    switch (message.type) {
      case "ack":
        return this.journal.acknowledge(message);
      case "cluster":
        this.#deliveries?.takeRecord(message);
        return this.onChange?.({ of: "agent" });
      case "deliver":
      case "remove":
        return this.deliveries?.takeOrder(message, fetch);
      case "recall":
        return this.deliveries?.takeRecall(message);
      case "unreadable":
        return this.#deliveries?.takeUnreadable(message);
      case "chunks":
      case "goodbye":
        return;
    }
  }

  record(type: "Normal" | "Warning", what: Problem, resource?: ResourceName): void {
    this.journal.record({ at: Math.max(0, Date.now()), resource, type, ...bounded(what) });
  }

  state(): HubLinkState {
    const idle = { state: this.#running ? "dialing" : "standby", bytesSent: 0, bytesReceived: 0 } as const;
    return { ...this.#transport?.state() ?? idle, journalEntries: this.journal.size };
  }

  async exchange(): Promise<void> {
    await this.#transport?.exchange();
  }

  close(): void {
    this.journal.close();
  }

  async #tend(client: KubeClient, hub: string, signal: AbortSignal, loaded: () => void): Promise<void> {
    const { namespace, log } = this.options;
    const deliveries = this.#deliveries = new Deliveries({
      client,
      namespace,
      hub,
      signal,
      ceiling: ceilingOf(this.options),
      problems: this.problems,
      changed: (name) => this.onChange?.({ of: "placement", name }),
      record: (name, type, what) => {
        log[type === "Normal" ? "info" : "warn"]("handled a Placement", {
          placement: name,
          ...bounded(what),
        });
        this.record(type, what, { kind: "Bundle", namespace, name });
      },
    });
    [this.#facts] = await Promise.all([readClusterFacts(client), deliveries.load()]);
    loaded();
    while (!signal.aborted) {
      this.onChange?.({ of: "agent" });
      await pause(FACTS_PERIOD_MS, signal);
      if (!signal.aborted) this.#facts = await readClusterFacts(client);
    }
  }
}
