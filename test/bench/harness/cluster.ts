/** A control plane for one contender, with the namespaces and the identity that it works with. */
import { type ControlPlane, startControlPlane } from "../../support/control-plane.ts";
import type { RunningProcess } from "../../support/process.ts";
import { BareClient } from "./bare-client.ts";
import { grant, namespace, SOURCE_NAMESPACE, TARGET_LABELS } from "./objects.ts";
import { Observer } from "./observer.ts";
import { startRelay } from "./relay.ts";
import { readServerUsage, type ServerUsage } from "./server-usage.ts";

/** A ServiceAccount, as in a real installation: `system:masters` would be exempt from priority and fairness. */
export const CONTENDER_ACCOUNT = { namespace: SOURCE_NAMESPACE, name: "contender" };

export interface ClusterOptions {
  /** Made with `TARGET_LABELS`. */
  namespaces?: string[];
  /** Between the contender and the API server. The observer stays close. */
  roundTripMs?: number;
  /** Runs before the contender starts. */
  setUp?(cluster: Cluster): Promise<unknown>;
}

export class Cluster implements AsyncDisposable {
  readonly observer: Observer;
  readonly #processes: RunningProcess[] = [];

  private constructor(
    /** Ends with the cluster, last in first out. */
    readonly resources: AsyncDisposableStack,
    readonly plane: ControlPlane,
    readonly namespaces: string[],
    /** For setting up and observing. */
    readonly admin: BareClient,
    /** The contender's identity and route, as a client and as a file. */
    readonly client: BareClient,
    readonly kubeconfigPath: string,
  ) {
    this.observer = resources.use(new Observer(admin));
  }

  static async start({ namespaces = [], roundTripMs, setUp }: ClusterOptions = {}): Promise<Cluster> {
    const resources = new AsyncDisposableStack();
    try {
      const plane = resources.use(await startControlPlane({ audit: false }));
      const { tls, headers } = await plane.endpoint.credentials();
      const admin = resources.use(new BareClient(plane.server, tls, headers));
      await admin.apply(namespace(SOURCE_NAMESPACE));
      await admin.applyAll(grant("cluster-admin", CONTENDER_ACCOUNT));
      await admin.applyAll(namespaces.map((name) => namespace(name, TARGET_LABELS)));

      const token = await issueToken(admin);
      const server = roundTripMs
        ? resources.use(await startRelay(plane.server, roundTripMs)).url
        : plane.server;
      const client = resources.use(
        new BareClient(server, { ca: tls.ca }, { authorization: `Bearer ${token}` }),
      );
      const kubeconfigPath = await plane.kubeconfigFor({ token }, { server });
      const cluster = new Cluster(resources, plane, namespaces, admin, client, kubeconfigPath);
      await setUp?.(cluster);
      return cluster;
    } catch (error) {
      await resources.disposeAsync();
      throw error;
    }
  }

  /** Ends the process with the cluster. */
  adopt(process: RunningProcess): RunningProcess {
    this.#processes.push(process);
    return this.resources.use(process);
  }

  /** The last lines of the adopted processes. */
  logs(): string {
    return this.#processes.map(({ logs }) => logs.slice(-3000)).join("\n");
  }

  async installCrds(path: string): Promise<void> {
    await this.plane.kubectl(["apply", "--server-side", "-f", path]);
    await this.plane.kubectl(["wait", "--for=condition=Established", "--timeout=120s", "crd", "--all"]);
  }

  serverUsage(): Promise<ServerUsage> {
    return readServerUsage(this.admin);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.resources.disposeAsync();
  }
}

async function issueToken(admin: BareClient): Promise<string> {
  const { namespace, name } = CONTENDER_ACCOUNT;
  const { status } = await admin.json<{ status: { token: string } }>(
    `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: { spec: { expirationSeconds: 30 * 24 * 3600 } },
    },
  );
  return status.token;
}
