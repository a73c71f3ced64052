/** An agent on a cluster, and the resources that ask it for work. */
import { join } from "node:path";
import { API_VERSION, DEFAULT_AGENT_NAMESPACE } from "../../../src/api/names.ts";
import { describeRef, type KubeObject, refOf } from "../../../src/api/object.ts";
import { type CommonStatus, findCondition } from "../../../src/api/status.ts";
import { startFarspoke } from "../../support/farspoke.ts";
import { freePort } from "../../support/ports.ts";
import type { RunningProcess } from "../../support/process.ts";
import { inParallel } from "./bare-client.ts";
import type { Cluster } from "./cluster.ts";
import { SOURCE_NAMESPACE, TARGET_LABELS } from "./objects.ts";
import { Watch } from "./watch.ts";

export function stateDirectoryOf(cluster: Cluster): string {
  return join(cluster.plane.directory, "agent");
}

/** Resolves when the agent is ready and its kinds are served. */
export async function startAgent(cluster: Cluster, flags: string[] = []): Promise<RunningProcess> {
  const listen = `127.0.0.1:${freePort()}`;
  const agent = cluster.adopt(
    await startFarspoke([
      "agent",
      `--kubeconfig=${cluster.kubeconfigPath}`,
      `--state-dir=${stateDirectoryOf(cluster)}`,
      `--listen=${listen}`,
      ...flags,
    ]),
  );
  await agent.until(async () => {
    const response = await fetch(`http://${listen}/readyz`);
    await response.body?.cancel();
    return response.ok;
  });
  await agent.until(() => cluster.admin.text(`/apis/${API_VERSION}/bundles?limit=1`));
  return agent;
}

export function resource(kind: string, metadata: KubeObject["metadata"], spec: object): KubeObject {
  return { apiVersion: API_VERSION, kind, metadata, spec };
}

export function fanout(kind: "ClusterFanout" | "Fanout", name: string, item: object): KubeObject {
  return resource(kind, { name, namespace: kind === "Fanout" ? SOURCE_NAMESPACE : undefined }, {
    namespaceSelectors: [{ matchLabels: TARGET_LABELS }],
    resources: [item],
  });
}

export function copyOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): object {
  return { copy: { apiVersion, kind, namespace, name } };
}

export function bundle(name: string, objects: KubeObject[]): KubeObject {
  const resources = objects.map((manifest) => ({ manifest }));
  return resource("Bundle", { name, namespace: DEFAULT_AGENT_NAMESPACE }, { resources });
}

/** Applies Farspoke resources of one kind, and waits for their status. */
export class Resources {
  private constructor(private readonly cluster: Cluster, private readonly watch: Watch) {}

  static async open(cluster: Cluster, kind: string): Promise<Resources> {
    const watch = await Watch.open(cluster.admin, { apiVersion: API_VERSION, kind }, { whole: true });
    return new Resources(cluster, cluster.resources.use(watch));
  }

  /** Resolves when each is Ready at its newest generation, with a status that `accepts`. */
  async applyUntilReady(
    resources: KubeObject[],
    accepts: (status: CommonStatus) => boolean = () => true,
  ): Promise<void> {
    const pending = new Map(resources.map(({ metadata }) => [metadata.name, "no status"]));
    const ready = this.watch.until(
      ({ object }) => {
        const { name, generation } = object.metadata;
        const status = object.status as CommonStatus | undefined;
        if (!pending.has(name) || !status || status.observedGeneration !== generation) return false;
        const { status: verdict, reason, message } = findCondition(status, "Ready") ?? {};
        if (findCondition(status, "Stalled")?.status === "True") {
          throw new Error(`${describeRef(refOf(object))} stalled: ${reason}: ${message}`);
        }
        if (verdict === "True" && accepts(status)) pending.delete(name);
        else pending.set(name, `${reason}: ${message}`);
        return pending.size === 0;
      },
      () =>
        `${pending.size} resources to be Ready (${pending.values().next().value})\n${this.cluster.logs()}`,
    );
    await Promise.all([ready, inParallel(resources, (resource) => this.cluster.admin.apply(resource))]);
  }
}
