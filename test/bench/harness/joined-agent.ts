import type { RunningProcess } from "../../support/process.ts";
import { startAgent } from "./agent.ts";
import type { Cluster } from "./cluster.ts";
import type { Hub } from "./hub.ts";

export const CLUSTER_NAME = "edge";

/** A real agent, resolved when the hub shows it online. */
export async function joinAgent(cluster: Cluster, hub: Hub, flags: string[] = []): Promise<RunningProcess> {
  const agent = await startAgent(cluster, [
    `--join=${await hub.joinToken()}`,
    `--name=${CLUSTER_NAME}`,
    ...flags,
  ]);
  await agent.until(async () => (await hub.call("getCluster", { name: CLUSTER_NAME })).state === "Online");
  return agent;
}

export function untilComplete(hub: Hub, name: string): Promise<boolean> {
  return hub.process.until(async () => {
    const { phase, clusters } = await hub.call("getPlacement", { name });
    return phase === "Complete" && clusters.Ready > 0;
  });
}
