import { freePort } from "../../support/ports.ts";
import type { FanoutJob } from "../harness/jobs.ts";
import { TARGET_LABELS } from "../harness/objects.ts";
import { type Peer, startPeer } from "./peer.ts";

export const configSyncer: Peer<FanoutJob> = {
  name: "config-syncer",
  limitedByDefault: false,
  async start(cluster) {
    const { admin, kubeconfigPath } = cluster;
    const port = freePort();
    const { pid } = await startPeer(cluster, "config-syncer", {
      port,
      args: [
        "run",
        `--kubeconfig=${kubeconfigPath}`,
        `--authentication-kubeconfig=${kubeconfigPath}`,
        `--authorization-kubeconfig=${kubeconfigPath}`,
        "--authentication-skip-lookup",
        "--bind-address=127.0.0.1",
        `--secure-port=${port}`,
      ],
    });
    const sync = ({ source }: FanoutJob, selector: string | null): Promise<string> =>
      admin.patch(source, { metadata: { annotations: { "kubed.appscode.com/sync": selector } } });
    return {
      pid,
      prepare: ({ source }) => admin.apply(source),
      create: (job) => sync(job, `bench=${TARGET_LABELS.bench}`),
      update: ({ source }) => admin.apply(source),
      remove: (job) => sync(job, null),
    };
  },
};
