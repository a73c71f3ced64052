/** Open Cluster Management's work agent, with one API server as both its hub and its cluster. */
import type { KubeObject } from "../../../src/api/object.ts";
import { freePort } from "../../support/ports.ts";
import type { BundleJob } from "../harness/jobs.ts";
import { SOURCE_NAMESPACE } from "../harness/objects.ts";
import { installPeerCrds, type Peer, startPeer, UNLIMITED } from "./peer.ts";

const LIMITS = ["kube-api-qps", "kube-api-burst", "hub-kube-api-qps", "hub-kube-api-burst"];

function manifestWorks({ bundles }: BundleJob): KubeObject[] {
  return bundles.map(({ name, objects }) => ({
    apiVersion: "work.open-cluster-management.io/v1",
    kind: "ManifestWork",
    metadata: { name, namespace: SOURCE_NAMESPACE },
    spec: { workload: { manifests: objects } },
  }));
}

export const ocm: Peer<BundleJob> = {
  name: "ocm",
  limitedByDefault: true,
  async start(cluster, lifted) {
    const { admin, kubeconfigPath } = cluster;
    await installPeerCrds(cluster, "ocm");
    const port = freePort();
    const { pid } = await startPeer(cluster, "ocm", {
      port,
      args: [
        "agent",
        `--kubeconfig=${kubeconfigPath}`,
        `--workload-source-config=${kubeconfigPath}`,
        `--spoke-cluster-name=${SOURCE_NAMESPACE}`,
        `--namespace=${SOURCE_NAMESPACE}`,
        "--agent-id=bench",
        "--disable-leader-election",
        `--listen=127.0.0.1:${port}`,
        ...(lifted ? LIMITS.map((limit) => `--${limit}=${UNLIMITED}`) : []),
      ],
    });
    return {
      pid,
      create: (job) => admin.applyAll(manifestWorks(job)),
      update: (job) => admin.applyAll(manifestWorks(job)),
      remove: (job) => admin.deleteAll(manifestWorks(job)),
    };
  },
};
