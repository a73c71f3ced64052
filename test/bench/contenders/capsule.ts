/** Capsule's TenantResource. No admission webhook is registered, which spares it their cost. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { KubeObject } from "../../../src/api/object.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { freePort } from "../../support/ports.ts";
import { inParallel, pathOf } from "../harness/bare-client.ts";
import { type Cluster, CONTENDER_ACCOUNT } from "../harness/cluster.ts";
import type { FanoutJob } from "../harness/jobs.ts";
import { namespace, SOURCE_NAMESPACE, TARGET_LABELS } from "../harness/objects.ts";
import { installPeerCrds, type Peer, startPeer, UNLIMITED } from "./peer.ts";

const apiVersion = "capsule.clastix.io/v1beta2";
const TENANT = {
  apiVersion,
  kind: "Tenant",
  metadata: { name: "bench" },
  spec: {},
};

function tenantResource({ name }: FanoutJob): KubeObject {
  const namespacedItems = [{ apiVersion: "v1", kind: "Secret", namespace: SOURCE_NAMESPACE, name }];
  return {
    apiVersion,
    kind: "TenantResource",
    metadata: { name, namespace: SOURCE_NAMESPACE },
    spec: {
      resyncPeriod: "1h",
      resources: [{ namespaceSelector: { matchLabels: TARGET_LABELS }, namespacedItems }],
    },
  };
}

/** Does what Capsule's webhook would do as the namespaces are made. */
async function formTenant({ admin }: Cluster, namespaces: string[]): Promise<void> {
  const { name, uid } = JSON.parse(await admin.apply(TENANT)).metadata;
  const metadata = {
    labels: { "capsule.clastix.io/tenant": name },
    ownerReferences: [{ apiVersion, kind: TENANT.kind, name, uid }],
  };
  await inParallel(namespaces, (name) => admin.patch(namespace(name), { metadata }));
}

export const capsule: Peer<FanoutJob> = {
  name: "capsule",
  limitedByDefault: true,
  async start(cluster, lifted) {
    const { admin, plane } = cluster;
    const members = [SOURCE_NAMESPACE, ...cluster.namespaces];
    const port = freePort();
    const noHooks = { name: "capsule", client: { url: `https://127.0.0.1:${port}` } };
    await installPeerCrds(cluster, "capsule");
    await admin.apply({
      apiVersion,
      kind: "CapsuleConfiguration",
      metadata: { name: "default" },
      spec: { enableTLSReconciler: false, admission: { validating: noHooks, mutating: noHooks } },
    });
    await formTenant(cluster, members);
    const { cert, key } = await plane.authority.issue({ commonName: "capsule", hosts: ["127.0.0.1"] });
    await writeFile(join(plane.directory, "tls.crt"), cert);
    await writeFile(join(plane.directory, "tls.key"), key);
    const limits = [
      `--client-connection-qps=${UNLIMITED}`,
      `--client-connection-burst=${UNLIMITED}`,
      "--workers=32",
    ];
    const { pid } = await startPeer(cluster, "capsule", {
      port,
      env: { NAMESPACE: CONTENDER_ACCOUNT.namespace, SERVICE_ACCOUNT: CONTENDER_ACCOUNT.name },
      args: [
        "--metrics-addr=0",
        `--webhook-port=${port}`,
        `--webhook-cert-path=${plane.directory}`,
        ...(lifted ? limits : []),
      ],
    });
    await waitUntil(async () => {
      const { status } = await admin.json<{ status?: { namespaces?: string[] } }>(pathOf(TENANT));
      return status?.namespaces?.length === members.length;
    }, { timeoutMs: 60_000 + members.length * 500 });
    return {
      pid,
      prepare: ({ source }) => admin.apply(source),
      create: (job) => admin.apply(tenantResource(job)),
      // It polls its sources, so it is told of the change.
      async update(job) {
        await admin.apply(job.source);
        const annotations = { "reconcile.projectcapsule.dev/requestedAt": new Date().toISOString() };
        await admin.patch(tenantResource(job), { metadata: { annotations } });
      },
      remove: (job) => admin.delete(tenantResource(job)),
    };
  },
};
