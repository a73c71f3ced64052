import { DEFAULT_AGENT_NAMESPACE, DEFAULT_TENANT_LABEL } from "../../../src/api/names.ts";
import type { KubeObject } from "../../../src/api/object.ts";
import { bundle, copyOf, fanout, resource, Resources, startAgent } from "../harness/agent.ts";
import type { Cluster } from "../harness/cluster.ts";
import type { Contender, Driver } from "../harness/contender.ts";
import type { BundleJob, FanoutJob, Job, TemplateJob } from "../harness/jobs.ts";
import { grant, namespace, SOURCE_NAMESPACE, TARGET_LABELS } from "../harness/objects.ts";

const identity = { name: "farspoke", role: "farspoke" } as const;

/** Drives a job that is wholly declared in resources of one kind. */
async function declare<J extends Job>(
  cluster: Cluster,
  kind: string,
  resourcesOf: (job: J) => KubeObject[],
): Promise<Driver<J>> {
  const { pid } = await startAgent(cluster);
  const resources = await Resources.open(cluster, kind);
  const apply = (job: J): Promise<void> => resources.applyUntilReady(resourcesOf(job));
  return { pid, create: apply, update: apply, remove: (job) => cluster.admin.deleteAll(resourcesOf(job)) };
}

async function copy(cluster: Cluster, kind: "ClusterFanout" | "Fanout"): Promise<Driver<FanoutJob>> {
  const writeSource = ({ source }: FanoutJob): Promise<string> => cluster.admin.apply(source);
  return {
    ...await declare<FanoutJob>(cluster, kind, ({ name, source }) => [fanout(kind, name, copyOf(source))]),
    prepare: writeSource,
    update: writeSource,
  };
}

export const farspokeCopy: Contender<FanoutJob> = {
  ...identity,
  start: (cluster) => copy(cluster, "ClusterFanout"),
};

export const farspokeTenant: Contender<FanoutJob> = {
  ...identity,
  async start(cluster) {
    const tenant = { [DEFAULT_TENANT_LABEL]: "bench" };
    await cluster.admin.applyAll([
      namespace(SOURCE_NAMESPACE, tenant),
      ...cluster.namespaces.map((name) => namespace(name, { ...TARGET_LABELS, ...tenant })),
      ...grant("system:aggregate-to-edit", { namespace: SOURCE_NAMESPACE, name: "default" }),
    ]);
    return copy(cluster, "Fanout");
  },
};

export const farspokeTemplate: Contender<TemplateJob> = {
  ...identity,
  start: (cluster) =>
    declare(cluster, "ClusterFanout", ({ name, prefix }) => {
      const data = { value: prefix + "${{ namespace.name }}" };
      const template = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
      return [fanout("ClusterFanout", name, { template })];
    }),
};

export const farspokeBundles: Contender<BundleJob> = {
  ...identity,
  start: (cluster) =>
    declare(cluster, "Bundle", ({ bundles }) => bundles.map(({ name, objects }) => bundle(name, objects))),
};

export const farspokeBundledSecrets: Contender<BundleJob> = {
  ...identity,
  async start(cluster) {
    const metadataOf = (name: string) => ({ name, namespace: DEFAULT_AGENT_NAMESPACE });
    const secretsOf = ({ bundles }: BundleJob): KubeObject[] =>
      bundles.map(({ name, objects }) => ({
        apiVersion: "v1",
        kind: "Secret",
        metadata: metadataOf(name),
        data: { "all.json": btoa(objects.map((object) => JSON.stringify(object)).join("\n")) },
      }));
    const writeSecrets = (job: BundleJob): Promise<void> => cluster.admin.applyAll(secretsOf(job));
    const driver = await declare<BundleJob>(
      cluster,
      "Bundle",
      ({ bundles }) =>
        bundles.map(({ name }) => resource("Bundle", metadataOf(name), { secretRefs: [{ name }] })),
    );
    return {
      ...driver,
      create: (job) => writeSecrets(job).then(() => driver.create(job)),
      update: writeSecrets,
    };
  },
};
