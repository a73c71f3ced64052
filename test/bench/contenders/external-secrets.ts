/**
 * External Secrets, by a ClusterExternalSecret that reads this cluster. A ClusterPushSecret shares its
 * namespace fan-out but sends Secrets out of each namespace, so it cannot give the same result.
 */
import { readFile } from "node:fs/promises";
import type { KubeObject } from "../../../src/api/object.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { freePort } from "../../support/ports.ts";
import type { FanoutJob } from "../harness/jobs.ts";
import { SOURCE_NAMESPACE, TARGET_LABELS } from "../harness/objects.ts";
import { installPeerCrds, type Peer, startPeer, UNLIMITED } from "./peer.ts";

const apiVersion = "external-secrets.io/v1";
const ACCESS = { namespace: SOURCE_NAMESPACE, name: "store-access" };
const STORE = { kind: "ClusterSecretStore", name: "this-cluster" };

function clusterExternalSecret({ name }: FanoutJob): KubeObject {
  return {
    apiVersion,
    kind: "ClusterExternalSecret",
    metadata: { name },
    spec: {
      namespaceSelectors: [{ matchLabels: TARGET_LABELS }],
      externalSecretSpec: {
        secretStoreRef: STORE,
        target: { name, deletionPolicy: "Delete" },
        dataFrom: [{ extract: { key: name } }],
      },
    },
  };
}

export const externalSecrets: Peer<FanoutJob> = {
  name: "external-secrets",
  limitedByDefault: true,
  async start(cluster, lifted) {
    const { admin } = cluster;
    await installPeerCrds(cluster, "external-secrets");
    const port = freePort();
    const { pid } = await startPeer(cluster, "external-secrets", {
      port,
      args: [
        "--metrics-addr=0",
        `--live-addr=127.0.0.1:${port}`,
        ...(lifted ? [`--client-qps=${UNLIMITED}`, `--client-burst=${UNLIMITED}`, "--concurrent=32"] : []),
      ],
    });
    const kubeconfig = await readFile(cluster.kubeconfigPath, "base64");
    await admin.apply({ apiVersion: "v1", kind: "Secret", metadata: ACCESS, data: { kubeconfig } });
    const kubernetes = { remoteNamespace: SOURCE_NAMESPACE, authRef: { ...ACCESS, key: "kubeconfig" } };
    const store = {
      apiVersion,
      kind: STORE.kind,
      metadata: { name: STORE.name },
      spec: { provider: { kubernetes } },
    };
    await waitUntil(async () => (await admin.apply(store)).includes('"reason":"Valid"'));
    return {
      pid,
      prepare: ({ source }) => admin.apply(source),
      create: (job) => admin.apply(clusterExternalSecret(job)),
      // It polls its sources, so it is told of the change.
      async update(job) {
        await admin.apply(job.source);
        const annotations = { "external-secrets.io/force-sync": "now" };
        await admin.patch(clusterExternalSecret(job), { metadata: { annotations } });
      },
      remove: (job) => admin.delete(clusterExternalSecret(job)),
    };
  },
};
