/** The faults. Each strikes, lasts a while, and is undone; what it broke is left for the product to mend. */
import { once } from "node:events";
import process from "node:process";
import { setTimeout as delay } from "node:timers/promises";
import type { Fault as ProxyFault, SeenRequest } from "../support/fault-proxy.ts";
import type { Random } from "./random.ts";
import { type Agent, isLease, LEASE_MS, type Rig } from "./rig.ts";

export const TARGETS = ["agent", "hub", "link", "API server"] as const;

export interface Fault {
  weight: number;
  /** Faults with the same target do not overlap. */
  target?: typeof TARGETS[number];
  /** What it waits for, so as to strike work in flight. A fault in requests needs nothing: it is armed. */
  moment?(rig: Rig): Promise<boolean>;
  /** False if it found nothing to hit. */
  strike(rig: Rig, random: Random, note: (detail: string) => void): Promise<boolean> | boolean;
}

const PATIENCE_MS = 600;
const ARMED_MS = 1500;

function agentWrites({ activity }: Rig): Promise<boolean> {
  return once(activity, "write", { signal: AbortSignal.timeout(PATIENCE_MS) }).then(() => true, () => false);
}

/** More bytes than a heartbeat has. */
async function linkCarries({ relay: { bytes } }: Rig): Promise<boolean> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const before = bytes.up + bytes.down;
    await delay(2);
    if (bytes.up + bytes.down - before > 200) return true;
  }
  return false;
}

function isLinked({ runs }: Agent): boolean {
  const { logs, running } = runs.at(-1)!;
  return running && logs.lastIndexOf("connected to the hub") > logs.lastIndexOf("lost the link");
}

const REQUESTS: Record<string, (request: SeenRequest) => boolean> = {
  "requests": () => true,
  "writes": (request) => request.method !== "GET" && !isLease(request),
  "writes of Secrets": ({ method, path }) => ["PATCH", "POST"].includes(method) && path.includes("/secrets"),
  "reads": (request) => request.method === "GET" && !request.watch && !isLease(request),
  "lists": ({ method, path, watch }) =>
    method === "GET" && !watch && /\/(secrets|configmaps|namespaces)$/.test(path),
  "deletes": ({ method }) => method === "DELETE",
};

function inRequests(weight: number, choose: (random: Random) => ProxyFault): Fault {
  return {
    weight,
    async strike({ agents }, random, note) {
      const [which, matches] = random.pick(Object.entries(REQUESTS));
      const [fault, times] = [choose(random), random.between(1, 5)];
      note(`${JSON.stringify(fault)} for ${times} ${which}`);
      const hit = (request: SeenRequest): boolean => {
        // The proxy holds a lost answer until it ends, which a watch's does not.
        if (!matches(request) || (request.watch && fault.type === "drop-answer")) return false;
        note(`hits ${request.method} ${request.path}`);
        return true;
      };
      const rules = agents.map(({ proxy }) => proxy.inject(hit, fault, { times }));
      await delay(ARMED_MS);
      for (const rule of rules) rule.lift();
      return rules.some(({ hits }) => hits > 0);
    },
  };
}

function inWatches(weight: number, act: (rig: Rig, watches: SeenRequest[]) => number): Fault {
  return {
    weight,
    moment: agentWrites,
    strike(rig, random, note) {
      const watches = rig.leader.proxy.openWatches().filter(() => random.chance(50));
      note(`${rig.leader.name} ${watches.map(({ path }) => path.split("/").at(-1))}`);
      return act(rig, watches) > 0;
    },
  };
}

function restartLeader(weight: number, signal: NodeJS.Signals): Fault {
  return {
    weight,
    target: "agent",
    moment: agentWrites,
    async strike({ leader }, random, note) {
      await delay(random.between(0, 20));
      note(leader.name);
      await leader.runs.at(-1)!.kill(signal);
      await delay(random.between(0, 800));
      await leader.start();
      return true;
    },
  };
}

export const FAULTS: Record<string, Fault> = {
  "kill -9 of the leader": restartLeader(8, "SIGKILL"),
  "handover on SIGTERM": restartLeader(3, "SIGTERM"),
  "leader frozen past its Lease": {
    weight: 2,
    target: "agent",
    moment: agentWrites,
    async strike({ leader }, random, note) {
      const { pid } = leader.runs.at(-1)!;
      note(leader.name);
      process.kill(pid, "SIGSTOP");
      await delay(LEASE_MS + random.between(300, 1500));
      process.kill(pid, "SIGCONT");
      return true;
    },
  },
  "leader cut off from the API server": {
    weight: 2,
    target: "agent",
    moment: agentWrites,
    async strike({ leader: { name, proxy } }, random, note) {
      note(name);
      using _partition = proxy.inject(() => true, { type: "drop" });
      proxy.dropConnections();
      await delay(random.between(LEASE_MS / 3, LEASE_MS + 1000));
      return true;
    },
  },
  "kill -9 of the hub": {
    weight: 6,
    target: "hub",
    moment: linkCarries,
    async strike({ hub }, random) {
      await delay(random.between(0, 10));
      await hub.kill();
      await hub.start();
      return true;
    },
  },
  "kill -9 of the API server": {
    weight: 2,
    target: "API server",
    moment: agentWrites,
    strike: ({ site }) => site.plane.restart().then(() => true),
  },
  "link cut": {
    weight: 6,
    target: "link",
    moment: linkCarries,
    strike({ relay, leader }) {
      const connected = isLinked(leader);
      relay.cut();
      return connected;
    },
  },
  "link half-open": {
    weight: 4,
    target: "link",
    moment: linkCarries,
    async strike({ relay, leader }, random, note) {
      if (!isLinked(leader)) return false;
      relay.swallow = random.pick([{ up: true, down: false }, { up: false, down: true }, {
        up: true,
        down: true,
      }]);
      note(JSON.stringify(relay.swallow));
      await delay(random.between(300, 2500));
      relay.swallow = { up: false, down: false };
      // A TLS stream with a hole in it cannot go on.
      relay.cut();
      return true;
    },
  },
  "429": inRequests(12, (random) => ({ type: "fail", status: 429, retryAfterSeconds: random.between(0, 1) })),
  "5xx": inRequests(18, (random) => ({ type: "fail", status: random.pick([500, 502, 503, 504]) })),
  "lost request": inRequests(8, () => ({ type: "drop" })),
  "lost answer": inRequests(14, () => ({ type: "drop-answer" })),
  "slow request": inRequests(8, (random) => ({ type: "delay", ms: random.between(50, 600) })),
  "connections reset": {
    weight: 4,
    moment: agentWrites,
    strike({ leader: { proxy } }) {
      const connected = proxy.openWatches().length > 0;
      proxy.dropConnections();
      return connected;
    },
  },
  "watches dropped": inWatches(
    8,
    ({ leader }, watches) => leader.proxy.endWatches((w) => watches.includes(w)),
  ),
  "watches swallowed": inWatches(6, ({ leader, swallowed }, watches) => {
    for (const watch of watches) swallowed.add(watch);
    return leader.proxy.swallowWatches((watch) => watches.includes(watch));
  }),
};
