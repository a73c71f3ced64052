/** Wires the supervisor to the controllers, the hub link and the probes. */
import { type Logger, messageOf, silentLogger } from "../api/logger.ts";
import { DEFAULT_AGENT_NAMESPACE, DEFAULT_TENANT_LABEL } from "../api/names.ts";
import { injectionReadiness } from "../controllers/ca-injection/readiness.ts";
import { runControllers } from "../controllers/mod.ts";
import type { KubeClient } from "../kube/client.ts";
import { LocalKubeconfig } from "../kube/kubeconfig/local.ts";
import { VERSION } from "../version.ts";
import { becomeCandidate } from "./candidate.ts";
import { followCrds } from "./install.ts";
import { type HubLink, startHubLink } from "./link/mod.ts";
import { type AgentFacts, AgentMetrics } from "./metrics.ts";
import type { AgentOptions } from "./options.ts";
import { type Probes, type Readiness, serveProbes } from "./probes.ts";
import { combineReporters } from "./reporters.ts";
import { type AgentState, isNews, isRejection, logState, problemIn } from "./state.ts";
import { defaultStateDirectory } from "./state-directory.ts";
import { supervise } from "./supervisor.ts";

const DEFAULT_CLEANUP_GRACE_MS = 600_000;
const DEFAULT_LEASE_DURATION_MS = 15_000;
const PROBE_READ_TIMEOUT_MS = 5000;

export interface Agent extends AsyncDisposable {
  readonly state: AgentState;
  /** Where the probes are served, if they are. */
  readonly url: string | undefined;
  /** What `/readyz` answers. */
  readiness(): Readiness;
  /**
   * Resolves when the agent has stopped. With `once`, `ready` says whether every resource was Ready, and it
   * rejects if the cluster could not be worked on.
   */
  readonly done: Promise<{ ready: boolean }>;
  /** Stops writing, hands the Lease over, and closes the link and the probes. */
  stop(): Promise<void>;
}

export class RunningAgent implements Agent {
  state: AgentState = { state: "starting" };
  readonly #options: AgentOptions;
  readonly #log: Logger;
  readonly #namespace: string;
  readonly #kubeconfig: LocalKubeconfig;
  readonly #metrics = new AgentMetrics(() => this.#facts());
  readonly #stopping = new AbortController();
  readonly #ended = Promise.withResolvers<{ ready: boolean }>();
  #link?: HubLink;
  #probes?: Probes;
  #reader?: KubeClient;
  #injected = false;
  #converged = false;
  #failure?: Error;

  private constructor(options: AgentOptions) {
    const { kubeconfig: path, context, allowExec, allowInsecureTls } = options;
    this.#options = options;
    this.#log = options.log ?? silentLogger;
    this.#namespace = options.namespace ?? DEFAULT_AGENT_NAMESPACE;
    this.#kubeconfig = new LocalKubeconfig({ path, context, allowExec, allowInsecureTls });
  }

  static async start(options: AgentOptions): Promise<Agent> {
    const agent = new RunningAgent(options);
    await agent.#startLink();
    await agent.#listen();
    agent.#ended.resolve(agent.#run());
    return agent;
  }

  get url(): string | undefined {
    return this.#probes?.url;
  }

  get done(): Promise<{ ready: boolean }> {
    return this.#ended.promise;
  }

  readiness(): Readiness {
    switch (this.state.state) {
      case "starting":
        return { ready: false, reason: "Starting" };
      case "blocked":
        return { ready: false, reason: this.state.reason };
      case "standby":
        return { ready: true, reason: "Standby" };
      case "leading":
        if (this.state.problem) return { ready: false, reason: this.state.problem.reason };
        return { ready: this.#injected, reason: this.#injected ? "Leading" : "Starting" };
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort(new Error("the agent is stopping"));
    await this.done;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #startLink(): Promise<void> {
    const options = this.#options;
    if (options.class) return;
    this.#link = await startHubLink({
      ...options,
      stateDir: options.stateDir ?? defaultStateDirectory(this.#kubeconfig.server()),
      serviceAccount: options.hubServiceAccount,
      namespace: this.#namespace,
      log: this.#log,
    });
  }

  async #listen(): Promise<void> {
    if (!this.#options.listen) return;
    const { optional, ...address } = this.#options.listen;
    try {
      this.#probes = await serveProbes(address, {
        readiness: () => this.readiness(),
        injectionReadiness: (name) => {
          const reader = this.#reader?.with({ signal: AbortSignal.timeout(PROBE_READ_TIMEOUT_MS) });
          return reader ? injectionReadiness(reader, name) : Promise.resolve(this.readiness());
        },
        registry: this.#metrics.registry,
      });
      this.#log.info("listening", { url: this.#probes.url });
    } catch (error) {
      if (!optional) throw error;
      this.#log.warn("probes and metrics are off: choose an address with --listen", {
        address: `${address.host}:${address.port}`,
        error: messageOf(error),
      });
    }
  }

  async #run(): Promise<{ ready: boolean }> {
    const { class: className, leaseDurationMs, watchTimeoutMs, signal } = this.#options;
    using candidate = await becomeCandidate();
    this.#log.info("agent started", { version: VERSION, identity: candidate.identity, class: className });
    try {
      await supervise({
        kubeconfig: this.#kubeconfig,
        candidate,
        namespace: this.#namespace,
        leaseName: className ? `farspoke-${className}` : "farspoke",
        leaseDurationMs: leaseDurationMs ?? DEFAULT_LEASE_DURATION_MS,
        watchSeconds: watchTimeoutMs && watchTimeoutMs / 1000,
        log: this.#log,
        onState: (state) => this.#enter(state),
        onReader: (client) => this.#reader = client,
        lead: (client, term) => this.#lead(client, term),
      }, AbortSignal.any(signal ? [signal, this.#stopping.signal] : [this.#stopping.signal]));
      // Tells the hub what blocked this run.
      if (this.#options.once && this.state.state === "blocked") await this.#link?.exchange();
    } finally {
      await this.#link?.close();
      this.#probes?.close();
      this.#log.info("agent stopped");
    }
    if (this.#failure) throw this.#failure;
    return { ready: this.#converged };
  }

  async #lead(client: KubeClient, term: AbortSignal): Promise<void> {
    const { class: className, name, tenantLabel, cleanupGraceMs, allowExec, allowInsecureTls, once } =
      this.#options;
    const link = this.#link;
    link?.lead(client, term);
    this.#enter({ state: "leading" });
    if (once) await link?.exchange();
    const controllers = runControllers({
      client,
      namespace: this.#namespace,
      className,
      clusterName: name,
      tenantLabel: tenantLabel ?? DEFAULT_TENANT_LABEL,
      cleanupGraceMs: cleanupGraceMs ?? DEFAULT_CLEANUP_GRACE_MS,
      policy: { allowExec, allowInsecureTls },
      reporter: combineReporters(link ? [this.#metrics, link.reporter] : [this.#metrics]),
      log: this.#log,
      signal: term,
    });
    void controllers.injected.then(() => this.#injected ||= !term.aborted);
    const checkEveryMs = this.#options.leaseDurationMs ?? DEFAULT_LEASE_DURATION_MS;
    void followCrds(client, checkEveryMs, (missing) => this.#noteMissing(missing), term);
    try {
      if (once) {
        const { ready } = await controllers.settled();
        await link?.exchange();
        if (!term.aborted) {
          this.#converged = ready;
          if (!ready) this.#log.warn("not every resource is Ready: see `kubectl get farspoke -A -o wide`");
          this.#stopping.abort(new Error("the agent has run once"));
        }
      }
      await controllers.done;
    } finally {
      this.#injected = false;
      this.#metrics.forgetResources();
    }
  }

  /** Deleted CRDs are not put back, since that would undo an uninstall. */
  #noteMissing(kinds: string[]): void {
    const message = `the cluster no longer serves ${kinds.join(", ")}; ` +
      "apply `farspoke manifests --crds`, or restart the agent";
    this.#enter({
      state: "leading",
      problem: kinds.length > 0 ? { reason: "CRDsMissing", message } : undefined,
    });
  }

  #enter(state: AgentState): void {
    if (isNews(this.state, state)) {
      logState(this.#log, state);
      // The agent that took the Lease speaks to the hub now.
      const problem = problemIn(state);
      this.#link?.setProblem(problem?.reason === "LeaseLost" ? undefined : problem);
    }
    this.state = state;
    if (!this.#options.once || state.state === "leading") return;
    if (state.state === "blocked") {
      // A rejected kubeconfig is a verdict. Anything else is a failure to reach one.
      if (!isRejection(state)) this.#failure = new Error(`${state.reason}: ${state.message}`);
      this.#stopping.abort();
    } else if (state.state === "standby" && state.renewing) {
      this.#failure = new Error(`Cannot run once: ${state.leader} holds the Lease, and is at work`);
      this.#stopping.abort();
    }
  }

  #facts(): AgentFacts {
    const admission = this.#kubeconfig.current();
    const link = this.#link?.state();
    return {
      state: this.state,
      ready: this.readiness().ready,
      credentialExpiresAt: admission.valid ? admission.connection.client?.expiresAt : undefined,
      link: link?.state === "none" || link?.state === "standby" ? undefined : link,
    };
  }
}
