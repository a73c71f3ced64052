import { crdRefOf } from "../../api/crd.ts";
import type { EdgeKind } from "../../api/kinds.ts";
import type { Ledger } from "../../api/ledger.ts";
import { NAMESPACE } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { coalesceCalls } from "../../util/coalesce.ts";

type Installation = Ledger["installation"] | undefined;

/** The UIDs of a kind's CRD and of the agent's namespace, read live. Undefined if either is gone or going. */
export type InstallationReader = (kind: EdgeKind) => Promise<Installation>;

export function installationReader(client: KubeClient, agentNamespace: string): InstallationReader {
  const reads = new Map<EdgeKind, () => Promise<Installation>>();
  return (kind) => {
    if (!reads.has(kind)) {
      reads.set(
        kind,
        coalesceCalls(() => readInstallation(client, kind, agentNamespace)),
      );
    }
    return reads.get(kind)!();
  };
}

async function readInstallation(
  client: KubeClient,
  kind: EdgeKind,
  agentNamespace: string,
): Promise<Installation> {
  const [crd, namespace] = await Promise.all(
    [crdRefOf(kind), { ...NAMESPACE, name: agentNamespace }].map(async (ref) => {
      const metadata = (await client.get(ref, { metadataOnly: true }))?.metadata;
      return metadata?.deletionTimestamp ? undefined : metadata?.uid;
    }),
  );
  return crd && namespace ? { crd, namespace } : undefined;
}
