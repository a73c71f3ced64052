/** Reads the state that an upgrade must preserve, in forms that can be compared. */
import assert from "node:assert/strict";
import { LEDGER_KEY, LEDGER_LABEL } from "../../src/api/ledger.ts";
import { DEFAULT_AGENT_NAMESPACE } from "../../src/api/names.ts";
import { describeRef, refOf } from "../../src/api/object.ts";
import type { TestHub } from "../support/hub.ts";
import { AGENT_POD_USER, type NodeSite } from "../support/node/mod.ts";
import { type LiveObject, namespace } from "../support/site.ts";
import { CLUSTER_FANOUT, MANAGED_NAMESPACES } from "./upgrade-placements.ts";

const MANAGED_TYPES = [
  ...["ConfigMap", "Secret", "Service", "ServiceAccount"].map((kind) => ({ apiVersion: "v1", kind })),
  { apiVersion: "apps/v1", kind: "Deployment" },
  { apiVersion: "apps/v1", kind: "ReplicaSet" },
  { apiVersion: "batch/v1", kind: "Job" },
];

/** The hub's records. A newer hub may add records and fields, so compare with `partialDeepStrictEqual`. */
export async function readHubState(hub: TestHub, clusterName: string) {
  const { keyId, enrolledAt, labels, values } = await hub.call("getCluster", { name: clusterName });
  assert.ok(keyId && enrolledAt, `Cluster ${clusterName} has no keyId or enrolledAt`);
  const placements: Record<string, unknown> = {};
  for (const { name } of await hub.list("listPlacements", {})) {
    const { revision, objects } = await hub.call("getPlacement", { name });
    placements[name] = { revision, objects, history: (await hub.call("listRevisions", { name })).items };
  }
  return {
    admin: hub.admin,
    cluster: { keyId, enrolledAt, labels, values },
    placements,
    tokens: await hub.list("listTokens", {}),
    secrets: await hub.list("listSecrets", {}),
    events: await hub.list("listEvents", {}),
    audit: await hub.list("listAudit", {}),
  };
}

/** @returns The UID and the salt of each ledger, by name. A ledger that was started anew has another salt. */
export async function readLedgers(site: NodeSite): Promise<Record<string, unknown>> {
  const configMaps: LiveObject[] = await site.client.list({
    apiVersion: "v1",
    kind: "ConfigMap",
    namespace: DEFAULT_AGENT_NAMESPACE,
    labelSelector: LEDGER_LABEL,
  });
  return Object.fromEntries(
    configMaps.map((
      { metadata, data },
    ) => [metadata.name, { uid: metadata.uid, salt: JSON.parse(data[LEDGER_KEY]).salt }]),
  );
}

/** @returns The resourceVersion of each object in `MANAGED_NAMESPACES`, and the ClusterFanout's generation. */
export async function readObjectVersions(site: NodeSite): Promise<Record<string, string | undefined>> {
  const objects: LiveObject[] = [];
  for (const name of MANAGED_NAMESPACES) {
    objects.push(await site.get(namespace(name)));
    for (const type of MANAGED_TYPES) objects.push(...await site.client.list({ ...type, namespace: name }));
  }
  // The agent writes a ClusterFanout's status, which changes its resourceVersion.
  const { uid, generation } = (await site.get(CLUSTER_FANOUT)).metadata;
  return {
    ...Object.fromEntries(
      objects.map((object) => [describeRef(refOf(object)), object.metadata.resourceVersion]),
    ),
    [describeRef(refOf(CLUSTER_FANOUT))]: `${uid}/${generation}`,
  };
}

/** @returns The UID, phase, container IDs and restart counts of each pod in `namespaces`. */
export async function readPodStates(site: NodeSite, namespaces: string[]): Promise<Record<string, unknown>> {
  const pods = (await Promise.all(namespaces.map((name) => site.listPods(name)))).flat();
  return Object.fromEntries(pods.map((pod) => [describeRef(refOf(pod)), {
    uid: pod.metadata.uid,
    phase: pod.status.phase,
    containers: pod.status.containerStatuses?.map(({ containerID, restartCount }: LiveObject) => ({
      containerID,
      restartCount,
    })),
  }]));
}

/**
 * Lists, from the audit log, the agent's writes to managed objects and every creation or deletion of a Job or a
 * pod in `MANAGED_NAMESPACES`. Requests that failed or changed nothing are included.
 * @returns `VERB RESOURCE NAMESPACE/NAME` for each, oldest first.
 */
export async function listManagedWrites(site: NodeSite): Promise<string[]> {
  return (await site.plane.writes())
    .filter(({ user, verb, resource, subresource, namespace = "" }) => {
      if (subresource === "status" || resource === "events") return false;
      const isInManagedNamespace = MANAGED_NAMESPACES.includes(namespace);
      if (user === AGENT_POD_USER) return isInManagedNamespace || resource === "clusterfanouts";
      return isInManagedNamespace && ["jobs", "pods"].includes(resource) &&
        ["create", "delete"].includes(verb);
    })
    .map(({ verb, resource, namespace = "", name = "" }) => `${verb} ${resource} ${namespace}/${name}`);
}
