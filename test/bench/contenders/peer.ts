/** Another project's controller, run from a binary that the environment names. */
import { connect } from "node:net";
import { once } from "node:events";
import process from "node:process";
import { type RunningProcess, startProcess } from "../../support/process.ts";
import type { Cluster } from "../harness/cluster.ts";
import type { Contender, Driver } from "../harness/contender.ts";
import type { Job } from "../harness/jobs.ts";
import type { Settings } from "../harness/scenario.ts";

/** A request rate that no run reaches. */
export const UNLIMITED = 1_000_000;

export interface Peer<J extends Job> {
  name: string;
  /** Whether its defaults hold it back, so that it runs both ways. */
  limitedByDefault: boolean;
  start(cluster: Cluster, lifted: boolean): Promise<Driver<J>>;
}

/** `BENCH_OCM` for a peer's binary, `BENCH_OCM_CRDS` for its CRDs. */
export function variableOf(peer: string, suffix = ""): string {
  return `BENCH_${peer.toUpperCase().replaceAll("-", "_")}${suffix}`;
}

function required(variable: string): string {
  const value = process.env[variable];
  if (!value) throw new Error(`Set ${variable}`);
  return value;
}

export function installPeerCrds(cluster: Cluster, peer: string): Promise<void> {
  return cluster.installCrds(required(variableOf(peer, "_CRDS")));
}

/** Resolves when it listens on `port`. It sees only `env`, so it cannot find another cluster. */
export async function startPeer(
  cluster: Cluster,
  peer: string,
  { args, port, env }: { args: string[]; port: number; env?: Record<string, string> },
): Promise<RunningProcess> {
  const { directory } = cluster.plane;
  const started = cluster.adopt(startProcess(required(variableOf(peer)), args, {
    clearEnv: true,
    env: { KUBECONFIG: cluster.kubeconfigPath, HOME: directory, TMPDIR: directory, ...env },
    cwd: directory,
  }));
  await started.until(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
  });
  return started;
}

/** Those of `peers` that this run includes, each way that it is to run. */
export function chosen<J extends Job>(
  peers: Peer<J>[],
  settings: Pick<Settings, "peers" | "peerDefaults">,
): Contender<J>[] {
  return peers.filter(({ name }) => settings.peers.includes(name)).flatMap(
    ({ name, limitedByDefault, start }) => {
      const lifted: Contender<J> = {
        name: limitedByDefault ? `${name}, limits lifted` : name,
        role: "peer",
        start: (cluster) => start(cluster, true),
      };
      if (!limitedByDefault || !settings.peerDefaults) return [lifted];
      return [lifted, {
        name: `${name}, defaults`,
        role: "limited",
        start: (cluster) => start(cluster, false),
      }];
    },
  );
}
