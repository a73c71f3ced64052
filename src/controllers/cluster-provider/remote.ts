import { CLUSTER_PROVIDER } from "../../api/kinds.ts";
import { SECRET } from "../../api/object.ts";
import type { Problem } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { watch, type WatchHandler, type WatchQuery } from "../../kube/watch.ts";
import { type Assessment, Provider, type ProviderOptions } from "./provider.ts";

export interface RemoteCluster {
  /** Shared by the provider's users, and not yet impersonating. For this cluster, the agent's own. */
  client: KubeClient;
  /** Whom the user must act as there, such as `system:serviceaccount:team:deployer`. */
  impersonate?: string;
}

/** The clusters that `clusterRef` can name. Nothing is read or watched until a provider is asked for. */
export class RemoteClusters {
  readonly #options: ProviderOptions;
  readonly #providers = new Map<string, Provider>();
  readonly #used = new Set<string>();
  readonly #changeListeners = new Set<(name: string) => void>();
  readonly #useListeners = new Set<(name: string) => void>();
  #watching?: Promise<unknown>;

  constructor(options: ProviderOptions) {
    this.#options = options;
    options.signal.addEventListener("abort", () => this.#providers.forEach((provider) => provider.revoke()));
  }

  /**
   * Decides from live reads, and does not dial. `userNamespace` is that of a Bundle, and unset for a
   * ClusterFanout. Throws only when this cluster cannot be read.
   */
  async connect(name: string, userNamespace: string | undefined): Promise<RemoteCluster | Problem> {
    const assessment = await this.assess(name);
    if (!assessment) return { reason: "ProviderNotFound", message: `ClusterProvider/${name} does not exist` };
    const { spec, admission } = assessment;
    const isTenant = userNamespace !== undefined && userNamespace !== this.#options.namespace;
    const grant = isTenant ? spec.allowedNamespaces?.find(({ name }) => name === userNamespace) : undefined;
    if (isTenant && !grant) {
      const message = `ClusterProvider/${name} does not list ${userNamespace} in allowedNamespaces`;
      return { reason: "ProviderNotAllowed", message };
    }
    if (admission?.valid === false) {
      return {
        reason: admission.reason,
        message: `ClusterProvider/${name} is not validated: see its status`,
      };
    }
    if (!this.#used.has(name)) {
      this.#used.add(name);
      for (const listener of this.#useListeners) listener(name);
    }
    return {
      client: this.clientFor(name, assessment),
      impersonate: grant && `system:serviceaccount:${grant.name}:${grant.serviceAccount}`,
    };
  }

  /** Calls `listener` when `connect` may answer otherwise, or a cluster is back. Returns how to stop. */
  onChange(listener: (name: string) => void): () => void {
    this.#changeListeners.add(listener);
    return () => this.#changeListeners.delete(listener);
  }

  onFirstUse(listener: (name: string) => void): () => void {
    this.#useListeners.add(listener);
    return () => this.#useListeners.delete(listener);
  }

  isUsed(name: string): boolean {
    return this.#used.has(name);
  }

  announce(name: string): void {
    for (const listener of this.#changeListeners) listener(name);
  }

  /** Undefined when there is no such provider. */
  async assess(name: string): Promise<Assessment | undefined> {
    await (this.#watching ??= this.#watch());
    return await this.#provider(name).assess();
  }

  clientFor(name: string, assessment: Assessment): KubeClient {
    return this.#provider(name).clientFor(assessment);
  }

  #provider(name: string): Provider {
    let provider = this.#providers.get(name);
    if (!provider) this.#providers.set(name, provider = new Provider(name, this.#options));
    return provider;
  }

  #watch(): Promise<unknown> {
    const { apiVersion, kind } = CLUSTER_PROVIDER;
    const secretChanged = (secretName: string): void => {
      for (const [name, provider] of this.#providers) {
        if (provider.secretName === secretName) this.announce(name);
      }
    };
    return Promise.all([
      this.#follow({ apiVersion, kind }, {
        changed: ({ metadata }) => {
          if (this.#providers.get(metadata.name)?.hasSeen(metadata) === false) this.announce(metadata.name);
        },
        deleted: ({ name }) => {
          this.#providers.get(name)?.revoke();
          this.#used.delete(name);
          this.announce(name);
        },
      }),
      this.#follow({ ...SECRET, namespace: this.#options.namespace }, {
        changed: ({ metadata }) => secretChanged(metadata.name),
        deleted: ({ name }) => secretChanged(name),
      }),
    ]);
  }

  /** Resolves once changes are being followed, or that has failed. A later list may hide any change. */
  #follow(query: WatchQuery, handler: WatchHandler): Promise<void> {
    const { client, signal } = this.#options;
    return new Promise((resolve) => {
      const listed = (): void => {
        for (const name of this.#providers.keys()) this.announce(name);
        resolve();
      };
      const narrowed = { ...query, metadataOnly: true, changesOnly: true };
      void watch(client, narrowed, { ...handler, listed, failed: () => resolve() }, signal).then(resolve);
    });
  }
}
