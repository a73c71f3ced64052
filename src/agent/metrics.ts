import process from "node:process";
import type * as prometheus from "prom-client";
import { describeRef, type KubeObject, type Labels, type ObjectRef, refOf } from "../api/object.ts";
import type { OwnerStatus } from "../api/owner.ts";
import type { EndedPass, Occurrence, Reporter } from "../api/report.ts";
import { findCondition } from "../api/status.ts";
import { VERSION } from "../version.ts";
import type { HubLinkState } from "./link/options.ts";
import { Counter, Gauge, Histogram, Registry } from "./prometheus.ts";
import { type AgentState, problemIn } from "./state.ts";

type Sample = [labels: Labels, value: number];

/** What the metrics read at each scrape. */
export interface AgentFacts {
  state: AgentState;
  ready: boolean;
  /** When the client certificate of the agent's kubeconfig expires, in milliseconds. */
  credentialExpiresAt?: number;
  /** Missing for an agent that has no hub, or is a standby. */
  link?: HubLinkState;
}

interface ResourceFacts {
  labels: Labels;
  ready: boolean;
  reason: string;
  stalled: boolean;
  suspended: boolean;
  summary: OwnerStatus["summary"];
}

// Prometheus gives the label `namespace` to the scraped pod's own.
const RESOURCE = ["kind", "resource_namespace", "name"];
const LINK_STATES = ["dialing", "online", "rejected", "files"];

/** Gauges are computed at each scrape, so the series of a deleted resource go with it. */
export class AgentMetrics implements Reporter {
  readonly registry: prometheus.Registry = new Registry();
  readonly #resources = new Map<string, ResourceFacts>();

  readonly #passes = new Counter({
    name: "farspoke_reconciles_total",
    help: "Passes over a resource.",
    labelNames: ["kind", "result"],
    registers: [this.registry],
  });
  readonly #passSeconds = new Histogram({
    name: "farspoke_reconcile_duration_seconds",
    help: "How long a pass took.",
    labelNames: ["kind"],
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300],
    registers: [this.registry],
  });
  readonly #events = new Counter({
    name: "farspoke_events_total",
    help: "Ready transitions, repairs and prunes.",
    labelNames: ["kind", "type", "reason"],
    registers: [this.registry],
  });

  constructor(facts: () => AgentFacts) {
    this.#addProcess();
    this.#addAgent(facts);
    this.#addLink(() => facts().link);
    this.#addResources();
  }

  record({ resource: { kind }, type, reason }: Occurrence): void {
    this.#events.inc({ kind, type, reason });
  }

  resourceChanged(resource: KubeObject): void {
    const { kind, metadata } = resource;
    const status = resource.status as OwnerStatus | undefined;
    const holds = (type: string): boolean => findCondition(status, type)?.status === "True";
    const current = status?.observedGeneration === metadata.generation;
    this.#resources.set(describeRef(refOf(resource)), {
      labels: { kind, resource_namespace: metadata.namespace ?? "", name: metadata.name },
      ready: current && holds("Ready"),
      reason: (current && findCondition(status, "Ready")?.reason) || "Pending",
      stalled: holds("Stalled"),
      suspended: holds("Suspended"),
      summary: status?.summary,
    });
  }

  resourceDeleted(resource: ObjectRef): void {
    this.#resources.delete(describeRef(resource));
  }

  resourcesListed(): void {}

  passEnded(
    { resource: { kind }, seconds, result }: EndedPass,
  ): void {
    this.#passes.inc({ kind, result });
    this.#passSeconds.observe({ kind }, seconds);
  }

  /** Only a leader watches resources, so only a leader speaks of them. */
  forgetResources(): void {
    this.#resources.clear();
  }

  #gauge(name: string, help: string, labelNames: string[], samples: () => Sample[]): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect(): void {
        this.reset();
        this.remove({});
        for (const [labels, value] of samples()) this.set(labels, value);
      },
    });
  }

  #total(name: string, help: string, labelNames: string[], samples: () => Sample[]): void {
    new Counter({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect(): void {
        this.reset();
        for (const [labels, value] of samples()) this.inc(labels, value);
      },
    });
  }

  #single(name: string, help: string, read: () => number | boolean | undefined): void {
    this.#gauge(name, help, [], () => {
      const value = read();
      return value === undefined ? [] : [[{}, Number(value)]];
    });
  }

  #addProcess(): void {
    const startedAt = Math.round(Date.now() / 1000 - process.uptime());
    this.#gauge("farspoke_build_info", "Always 1.", ["version"], () => [[{ version: VERSION }, 1]]);
    this.#single("process_start_time_seconds", "When the process started.", () => startedAt);
    this.#single("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage().rss);
    this.#total("process_cpu_seconds_total", "User and system CPU time.", [], () => {
      const { user, system } = process.cpuUsage();
      return [[{}, (user + system) / 1e6]];
    });
  }

  #addAgent(facts: () => AgentFacts): void {
    this.#single("farspoke_agent_ready", "1 when /readyz succeeds.", () => facts().ready);
    this.#single(
      "farspoke_agent_leader",
      "1 while this agent holds the Lease.",
      () => facts().state.state === "leading",
    );
    this.#gauge(
      "farspoke_agent_blocked",
      "1, with the reason, while the agent cannot work.",
      ["reason"],
      () => {
        const problem = problemIn(facts().state);
        return problem ? [[{ reason: problem.reason }, 1]] : [];
      },
    );
    this.#single(
      "farspoke_agent_credential_expiration_timestamp_seconds",
      "When the client certificate in the agent's kubeconfig expires.",
      () => {
        const { credentialExpiresAt } = facts();
        return credentialExpiresAt && credentialExpiresAt / 1000;
      },
    );
  }

  #addLink(link: () => HubLinkState | undefined): void {
    this.#gauge("farspoke_agent_link_state", "1 for the state that the hub link is in.", ["state"], () => {
      const current = link()?.state;
      return current ? LINK_STATES.map((state) => [{ state }, Number(state === current)]) : [];
    });
    this.#single(
      "farspoke_agent_journal_entries",
      "Entries that the hub has not acknowledged.",
      () => link()?.journalEntries,
    );
    this.#total("farspoke_agent_link_bytes_total", "Payload to and from the hub.", ["direction"], () => {
      const now = link();
      return now
        ? [[{ direction: "sent" }, now.bytesSent], [{ direction: "received" }, now.bytesReceived]]
        : [];
    });
  }

  #addResources(): void {
    const each = (samples: (resource: ResourceFacts) => Sample[]) => (): Sample[] =>
      [...this.#resources.values()].flatMap(samples);
    this.#gauge(
      "farspoke_resource_ready",
      "1 when the resource is Ready at its current generation.",
      [...RESOURCE, "reason"],
      each(({ labels, reason, ready }) => [[{ ...labels, reason }, Number(ready)]]),
    );
    this.#gauge(
      "farspoke_resource_stalled",
      "1 when the resource cannot go on until something is changed.",
      RESOURCE,
      each(({ labels, stalled }) => [[labels, Number(stalled)]]),
    );
    this.#gauge(
      "farspoke_resource_suspended",
      "1 when the resource is suspended.",
      RESOURCE,
      each(({ labels, suspended }) => [[labels, Number(suspended)]]),
    );
    this.#gauge(
      "farspoke_resource_objects",
      "Objects of a fan-out or Bundle that are desired, applied and failed.",
      [...RESOURCE, "state"],
      each(({ labels, summary = {} }) =>
        Object.entries<number>(summary).map(([state, count]) => [{ ...labels, state }, count])
      ),
    );
  }
}
