import type { Ledger } from "../../api/ledger.ts";
import type { Owner } from "../../apply/ownership.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { KindWatches } from "../../apply/inventory/kind-watches.ts";
import type { KubeClient } from "../../kube/client.ts";
import { readClusterUid } from "../../kube/cluster-uid.ts";
import type { RemoteClusters } from "../cluster-provider/remote.ts";
import { Namespaces } from "./namespaces.ts";

/** The shared watches of one cluster. */
export interface Cluster {
  watches: KindWatches;
  namespaces: Namespaces;
}

/** The cluster that an owner's objects are on. */
export interface Target extends Cluster {
  /** Acts there as `identity`, until the pass's deadline. */
  client: KubeClient;
  identity?: string;
  /** Whether it is this cluster, even if by way of a provider. */
  isLocal: boolean;
}

/** Where an owner's objects are, and as whom it acts. */
export interface Access {
  owner: Owner;
  target: Target;
  /** Whom the resource reads this cluster as. */
  localIdentity?: string;
  pin?: Ledger["cluster"];
}

export interface Reached {
  cluster: Cluster;
  /** The UID of its `kube-system`. */
  uid: string;
  localUid: string;
  /** Whom the provider makes a tenant act as. */
  impersonate?: string;
}

/** This cluster, and those that ClusterProviders lead to. */
export class Clusters {
  readonly local: Cluster;
  readonly remotes: RemoteClusters;
  readonly #byClient = new WeakMap<KubeClient, Cluster>();
  readonly #signal: AbortSignal;

  /** `client` is the one that `remotes` was given. */
  constructor(client: KubeClient, remotes: RemoteClusters, signal: AbortSignal) {
    this.remotes = remotes;
    this.#signal = signal;
    this.local = this.#clusterOf(client);
  }

  /** `tenantNamespace` is unset for the agent's own resources. Throws a `ReconcileError` when the provider may not be used. */
  async reach(provider: string, tenantNamespace: string | undefined): Promise<Reached> {
    const remote = await this.remotes.connect(provider, tenantNamespace);
    if (!("client" in remote)) throw new ReconcileError(remote.reason, remote.message);
    const cluster = this.#clusterOf(remote.client);
    const [uid, localUid] = await Promise.all([uidOf(cluster), uidOf(this.local)]);
    return { cluster, uid, localUid, impersonate: remote.impersonate };
  }

  #clusterOf(client: KubeClient): Cluster {
    let cluster = this.#byClient.get(client);
    if (!cluster) {
      const watches = new KindWatches(client.with({ signal: this.#signal }));
      this.#signal.addEventListener("abort", () => watches.close());
      this.#byClient.set(
        client,
        cluster = { watches, namespaces: new Namespaces(watches.client, this.#signal) },
      );
    }
    return cluster;
  }
}

async function uidOf({ watches }: Cluster): Promise<string> {
  const uid = await readClusterUid(watches.client);
  if (!uid) throw new Error("the cluster has no kube-system namespace to know it by");
  return uid;
}

/** Throws unless a provider still leads to the cluster that a ledger pinned. */
export function checkPin(pinned: { provider: string; uid: string } | undefined, uid: string): void {
  if (!pinned || pinned.uid === uid) return;
  throw new ReconcileError(
    "ClusterChanged",
    `ClusterProvider/${pinned.provider} now leads to another cluster than the one that holds the objects: ` +
      "restore its kubeconfig, or delete this resource with deletionPolicy Orphan and create it again",
  );
}
