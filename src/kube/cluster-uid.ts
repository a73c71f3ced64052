import { NAMESPACE } from "../api/object.ts";
import type { KubeClient } from "./client.ts";

/** What tells one cluster from another. */
export async function readClusterUid(client: KubeClient): Promise<string | undefined> {
  return (await client.get({ ...NAMESPACE, name: "kube-system" }, { metadataOnly: true }))?.metadata.uid;
}
