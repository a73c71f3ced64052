import type { Ledger } from "../api/ledger.ts";
import type { Logger } from "../api/logger.ts";
import { LedgerStore } from "../apply/ledger/store.ts";
import type { KubeClient } from "../kube/client.ts";
import type { KubeconfigPolicy } from "../kube/kubeconfig/policy.ts";
import { RemoteClusters } from "./cluster-provider/remote.ts";
import { Clusters } from "./owner/clusters.ts";
import { installationReader } from "./owner/installation.ts";
import type { OwnerEnvironment } from "./owner/owner-kind.ts";
import { Turns } from "./owner/turns.ts";

export interface EnvironmentOptions {
  client: KubeClient;
  /** The agent's. */
  namespace: string;
  className?: string;
  /** `cluster.name` until a hub says otherwise. @default "local" */
  clusterName?: string;
  tenantLabel: string;
  cleanupGraceMs: number;
  policy: KubeconfigPolicy;
  log: Logger;
  signal: AbortSignal;
}

/** `onLedger` hears of each ledger that this process did not write itself. */
export function openEnvironment(
  options: EnvironmentOptions,
  onLedger: (ledger: Ledger) => void,
): OwnerEnvironment {
  const { client, namespace, signal, clusterName = "local" } = options;
  return {
    ...options,
    clusterName,
    tenantTurns: new Turns(),
    clusters: new Clusters(client, new RemoteClusters(options), signal),
    ledgers: new LedgerStore(client, namespace, onLedger, signal),
    readInstallation: installationReader(client.with({ signal }), namespace),
  };
}
