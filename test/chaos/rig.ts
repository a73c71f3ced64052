/** The processes under test: a control plane, two agents behind a fault proxy each, and a hub behind a relay. */
import { EventEmitter } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { type FaultProxy, type SeenRequest, startFaultProxy } from "../support/fault-proxy.ts";
import { startHubProcess, type TestHub } from "../support/hub.ts";
import { scratchDirectory } from "../support/process.ts";
import { type Relay, startRelay } from "../support/relay.ts";
import { type AgentProcess, type Site, startSite } from "../support/site.ts";
import { auditPolicy, AuditTrail } from "./audit-trail.ts";
import { CLUSTER } from "./documents.ts";
import { installWitness } from "./journal-witness.ts";

export const LEASE_MS = 3000;
const AGENTS = ["agent-1", "agent-2"];
const SHARED_FLAGS = ["--heartbeat=500ms", "--log-level=debug"];
const AGENT_FLAGS = [`--lease-duration=${LEASE_MS}ms`, "--watch-timeout=3s", "--cleanup-grace=1s"];

export interface Agent {
  name: string;
  proxy: FaultProxy;
  stateDir: string;
  /** Oldest first; the last is the current one. */
  runs: AgentProcess[];
  start(): Promise<void>;
}

export interface Rig extends AsyncDisposable {
  site: Site;
  hub: TestHub;
  relay: Relay;
  agents: Agent[];
  /** The agent that last asked to hold the Lease. */
  leader: Agent;
  audit: AuditTrail;
  /** Emits `write` as an agent's write, other than to the Lease, reaches its proxy. */
  activity: EventEmitter;
  /** Watches that a fault silenced, which their agent has to give up by itself. */
  swallowed: Set<SeenRequest>;
}

export const isLease = ({ path }: SeenRequest): boolean => path.includes("/leases");

export async function startRig(): Promise<Rig> {
  await using setup = new AsyncDisposableStack();
  const directory = setup.use(await scratchDirectory()).path;
  const [policy, log] = [join(directory, "audit-policy.json"), join(directory, "audit.log")];
  await writeFile(policy, JSON.stringify(auditPolicy(AGENTS)));
  const apiServerFlags = [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`];
  const site = setup.use(await startSite({ agent: false, apiServerFlags }));
  const hub = setup.use(await startHubProcess(SHARED_FLAGS));
  const relay = setup.use(await startRelay(hub.port));
  const flags = [...SHARED_FLAGS, ...AGENT_FLAGS, `--hub-url=${relay.url}`];

  const agents: Agent[] = [];
  for (const name of AGENTS) {
    const identity = { user: name, groups: ["system:masters"] };
    const proxy = setup.use(await startFaultProxy(site.plane, { identity, http2: false }));
    const stateDir = join(site.plane.directory, name);
    installWitness(stateDir);
    const agent: Agent = {
      name,
      proxy,
      stateDir,
      runs: [],
      async start() {
        const enrols = agent === agents[0] && agent.runs.length === 0;
        const enrolment = enrols ? ["--name", CLUSTER, "--join", await hub.joinToken()] : [];
        const options = { kubeconfigPath: proxy.kubeconfigPath, stateDir, ready: false };
        agent.runs.push(await site.startAgent([...flags, ...enrolment], options));
      },
    };
    agents.push(agent);
    // A rule that matches nothing still sees every request.
    proxy.inject((request) => {
      if (request.method === "GET") return false;
      if (isLease(request)) rig.leader = agent;
      else rig.activity.emit("write");
      return false;
    }, { type: "drop" });
  }

  const rig: Rig = {
    site,
    hub,
    relay,
    agents,
    leader: agents[0]!,
    audit: new AuditTrail(log),
    activity: new EventEmitter().setMaxListeners(0),
    swallowed: new Set(),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
  // The second agent takes the identity that the first has mirrored to the cluster.
  await agents[0]!.start();
  await waitUntil(async () => (await hub.call("getCluster", { name: CLUSTER })).state === "Online");
  await site.appears({
    apiVersion: "v1",
    kind: "Secret",
    namespace: "farspoke-system",
    name: "farspoke-cluster",
  });
  await agents[1]!.start();
  const running = setup.move();
  return rig;
}

/** Everything that each process has logged, across its restarts. */
export function logsOf({ hub, agents }: Rig): Record<string, string> {
  const ofAgents = agents.map(({ name, runs }) => [name, runs.map(({ logs }) => logs).join("")]);
  return { hub: hub.logs, ...Object.fromEntries(ofAgents) };
}
