/** Keeps the agent at work: waits out a rejected kubeconfig, an absent API server and another leader. */
import type { Logger } from "../api/logger.ts";
import { KubeClient } from "../kube/client.ts";
import type { Endpoint } from "../kube/endpoint.ts";
import type { Connection } from "../kube/kubeconfig/connection.ts";
import { endpointFor, sameServer } from "../kube/kubeconfig/endpoint.ts";
import type { LocalKubeconfig } from "../kube/kubeconfig/local.ts";
import { type Candidate, Election } from "../kube/lease.ts";
import { backoffMs, pause } from "../kube/wait.ts";
import { installCrds, installNamespace } from "./install.ts";
import { requireSupportedServer } from "./server-version.ts";
import { type AgentState, problemOf } from "./state.ts";

const KUBECONFIG_POLL_MS = 1000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
const STEADY_AFTER_MS = 30_000;

export interface SupervisorOptions {
  kubeconfig: LocalKubeconfig;
  candidate: Candidate;
  namespace: string;
  leaseName: string;
  leaseDurationMs: number;
  watchSeconds?: number;
  log: Logger;
  onState(state: AgentState): void;
  /** A client for reads, leader or not, for as long as the kubeconfig is accepted. */
  onReader(client: KubeClient | undefined): void;
  /** One term as leader. The client carries `term`, so it writes nothing once that has aborted. */
  lead(client: KubeClient, term: AbortSignal): Promise<void>;
}

/** Runs until `signal` aborts. */
export async function supervise(options: SupervisorOptions, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const admission = options.kubeconfig.current();
    if (!admission.valid) {
      options.onState({ state: "blocked", reason: admission.reason, message: admission.message });
      await pause(KUBECONFIG_POLL_MS, signal);
      continue;
    }
    const outdated = new AbortController();
    const ended = AbortSignal.any([signal, outdated.signal]);
    await Promise.all([
      untilOutdated(options.kubeconfig, admission.connection, ended).finally(() => outdated.abort()),
      serveCluster(admission.connection, options, ended),
    ]);
  }
}

/** Resolves once the kubeconfig is rejected or names another server: twice running, as it may be half written. */
async function untilOutdated(
  kubeconfig: LocalKubeconfig,
  connection: Connection,
  signal: AbortSignal,
): Promise<void> {
  for (let misses = 0; misses < 2 && !signal.aborted;) {
    await pause(KUBECONFIG_POLL_MS, signal);
    const latest = kubeconfig.current();
    misses = latest.valid && sameServer(connection, latest.connection) ? 0 : misses + 1;
  }
}

async function serveCluster(
  connection: Connection,
  options: SupervisorOptions,
  signal: AbortSignal,
): Promise<void> {
  const { kubeconfig, candidate, namespace, log, watchSeconds, onState } = options;
  const endpoint = endpointFor(connection, (reread) => kubeconfig.current(reread));
  const leaseClient = new KubeClient(endpoint, { log, watchSeconds });
  const election = new Election(leaseClient, {
    namespace,
    name: options.leaseName,
    candidate,
    durationMs: options.leaseDurationMs,
  });
  const fenced: Endpoint = {
    ...endpoint,
    credentials: (request) => endpoint.credentials(request).finally(() => election.checkDeadline()),
  };
  // Each is installed once, so that a running agent does not undo an uninstall.
  const installed = { namespace: false, crds: false };

  async function serveTerm(term: AbortSignal): Promise<void> {
    const client = new KubeClient(fenced, { log, watchSeconds }).with({ signal: term });
    try {
      if (!installed.crds) await installCrds(client, log, term);
      installed.crds = true;
      await options.lead(client, term);
    } finally {
      client.close();
    }
  }

  const reader = new KubeClient(endpoint, { log }).with({ signal });
  options.onReader(reader);
  log.info("kubeconfig accepted", { server: connection.server, context: connection.context });
  for (let failures = 0; !signal.aborted;) {
    const started = performance.now();
    try {
      if (!installed.namespace) {
        const timeout = AbortSignal.timeout(options.leaseDurationMs);
        const client = leaseClient.with({ signal }).with({ signal: timeout });
        await requireSupportedServer(client);
        await installNamespace(client, namespace);
      }
      installed.namespace = true;
      await election.lead(
        serveTerm,
        (leader, renewing) => onState({ state: "standby", leader, renewing }),
        signal,
      );
    } catch (error) {
      if (signal.aborted) break;
      onState({ state: "blocked", ...problemOf(error) });
    }
    failures = performance.now() - started > STEADY_AFTER_MS ? 1 : failures + 1;
    await pause(backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal);
  }
  options.onReader(undefined);
  reader.close();
  leaseClient.close();
}
