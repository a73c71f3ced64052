import { isDeepStrictEqual } from "node:util";
import type { ClusterProviderSpec } from "../../api/cluster-provider.ts";
import { CLUSTER_PROVIDER } from "../../api/kinds.ts";
import type { Logger } from "../../api/logger.ts";
import type { KubeObject, ObjectMeta } from "../../api/object.ts";
import { KubeClient } from "../../kube/client.ts";
import type { Endpoint } from "../../kube/endpoint.ts";
import type { Connection } from "../../kube/kubeconfig/connection.ts";
import { endpointFor, sameServer } from "../../kube/kubeconfig/endpoint.ts";
import type { Admission, KubeconfigPolicy } from "../../kube/kubeconfig/policy.ts";
import { admitSecret } from "./secret.ts";

export interface ProviderOptions {
  /** The agent's own client. */
  client: KubeClient;
  /** The agent's namespace. */
  namespace: string;
  policy: KubeconfigPolicy;
  log: Logger;
  /** Ends every remote request, as it ends the local ones. */
  signal: AbortSignal;
}

export interface Assessment {
  spec: ClusterProviderSpec;
  /** Missing when the provider means this cluster. */
  admission?: Admission;
}

interface Pooled {
  connection: Connection;
  endpoint: Endpoint;
  client: KubeClient;
  revoked: AbortController;
}

function intentOf({ uid, generation }: ObjectMeta): string {
  return `${uid}/${generation}`;
}

/** One ClusterProvider: its live state, and the client that its users share. */
export class Provider {
  /** The Secret that the last read looked for. */
  secretName?: string;
  #intent?: string;
  #pooled?: Pooled;
  #running: Promise<unknown> = Promise.resolve();
  #queued?: Promise<Assessment | undefined>;
  readonly #name: string;
  readonly #options: ProviderOptions;

  constructor(name: string, options: ProviderOptions) {
    this.#name = name;
    this.#options = options;
  }

  /** Whether the last read saw this spec. A status write changes nothing here. */
  hasSeen(metadata: ObjectMeta): boolean {
    return this.#intent === intentOf(metadata);
  }

  /** Reads the provider and its Secret, without dialling. Reads take turns, and waiting callers share one. */
  assess(): Promise<Assessment | undefined> {
    if (this.#queued) return this.#queued;
    const read = this.#queued = this.#running.then(() => {
      this.#queued = undefined;
      return this.#read();
    });
    this.#running = read.catch(() => {});
    return read;
  }

  /** The same object for as long as the kubeconfig is accepted and names the same server and CA. */
  clientFor({ admission }: Assessment): KubeClient {
    if (!admission) return this.#options.client;
    if (!admission.valid) throw new Error(admission.message);
    return (this.#pooled ??= this.#open(admission.connection)).client;
  }

  revoke(): void {
    this.#pooled?.revoked.abort(new Error(`ClusterProvider/${this.#name} no longer gives this connection`));
    this.#pooled?.client.close();
    this.#pooled = undefined;
  }

  async #read(): Promise<Assessment | undefined> {
    const { client, namespace, policy } = this.#options;
    const { apiVersion, kind } = CLUSTER_PROVIDER;
    this.#intent = undefined;
    const live = await client.get<KubeObject & { spec: ClusterProviderSpec }>({
      apiVersion,
      kind,
      name: this.#name,
    });
    const secretRef = live?.spec.kubeConfig?.secretRef;
    this.#intent = live && intentOf(live.metadata);
    this.secretName = secretRef?.name;
    const admission = secretRef && await admitSecret(client, namespace, secretRef, policy);
    await this.#rotate(admission?.valid ? admission.connection : undefined);
    return live && { spec: live.spec, admission };
  }

  async #rotate(next: Connection | undefined): Promise<void> {
    const pooled = this.#pooled;
    if (!pooled || isDeepStrictEqual(next, pooled.connection)) return;
    if (!next || !sameServer(next, pooled.connection) || next.ca !== pooled.connection.ca) {
      return this.revoke();
    }
    pooled.connection = next;
    // A plugin that fails is reported by the request that needs it.
    await pooled.endpoint.credentials({ refresh: true }).catch(() => {});
  }

  #open(connection: Connection): Pooled {
    const { client: local, log, signal } = this.#options;
    const revoked = new AbortController();
    const endpoint = endpointFor(connection, () => ({ valid: true, connection: pooled.connection }));
    const client = new KubeClient(endpoint, { log, watchSeconds: local.watchSeconds })
      .with({ signal, dryRun: local.dryRun })
      .with({ signal: revoked.signal });
    const pooled = { connection, endpoint, client, revoked };
    return pooled;
  }
}
