import process from "node:process";
import type { Facts } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { readClusterUid } from "../../kube/cluster-uid.ts";
import { VERSION } from "../../version.ts";

export const OWN_FACTS: Facts = { agentVersion: VERSION, platform: `${process.platform}/${process.arch}` };

/** What the agent may not read is left out. */
export async function readClusterFacts(client: KubeClient): Promise<Partial<Facts>> {
  const unknown = (): undefined => undefined;
  const [version, nodes, clusterUid] = await Promise.all([
    client.request<{ gitVersion?: string }>("GET", "/version").catch(unknown),
    client.list({ apiVersion: "v1", kind: "Node", metadataOnly: true }).catch(unknown),
    readClusterUid(client).catch(unknown),
  ]);
  return { kubernetesVersion: version?.gitVersion, nodes: nodes?.length, clusterUid };
}
