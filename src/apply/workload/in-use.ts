/** Finds the ConfigMaps, Secrets and ServiceAccounts that the pods of desired workloads still need. */
import { groupKindOf, type KubeObject, type ObjectRef } from "../../api/object.ts";
import type { LabelSelector } from "../../api/selector.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf } from "../../kube/watch.ts";
import { getRunResult } from "../../manifest/job.ts";
import { getPodTemplate, listPodDependencies } from "../../manifest/pod-spec.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import { getPath } from "../../util/get-path.ts";
import { getObjectId } from "../desired.ts";
import { POD } from "./pods.ts";

export const POD_DEPENDENCY_KINDS: ReadonlySet<string> = new Set(["ConfigMap", "Secret", "ServiceAccount"]);

const REPLICA_SET = { apiVersion: "apps/v1", kind: "ReplicaSet" };
const JOB = { apiVersion: "batch/v1", kind: "Job" };
const CONTROLLER_REVISION = { apiVersion: "apps/v1", kind: "ControllerRevision" };

/**
 * Returns the ids of what the pods of `workloads` use, including the pods that their controllers would create now to
 * replace one of an earlier revision.
 * @param workloads All in `namespace`.
 */
export async function readIdsInUse(
  client: KubeClient,
  namespace: string,
  workloads: ObjectRef[],
): Promise<Set<string>> {
  const live = (await Promise.all(workloads.map((ref) => client.get(ref)))).filter((object) =>
    object !== undefined
  );
  const hasKind = (kind: string): boolean => live.some((workload) => workload.kind === kind);
  const [replicaSets, jobs, pods] = await Promise.all([
    hasKind("Deployment") ? client.list({ ...REPLICA_SET, namespace }) : [],
    hasKind("CronJob") ? client.list({ ...JOB, namespace }) : [],
    client.list({ ...POD, namespace }),
  ]);
  const parents = [...live, ...jobs.filter((job) => belongsTo(job, live))];
  const templates = [
    ...[...parents, ...pods.filter((pod) => belongsTo(pod, parents))].filter((object) =>
      !getRunResult(object)
    ),
    ...replicaSets.filter((set) => getPath(set, "spec", "replicas") !== 0 && belongsTo(set, live)),
  ].map(getPodTemplate);
  for (const set of live.filter((workload) => groupKindOf(workload) === "StatefulSet.apps")) {
    const [current, update] = ["currentRevision", "updateRevision"].map((field) =>
      getPath(set, "status", field)
    );
    const usesOldTemplate = typeof current === "string" && current !== update &&
      getPath(set, "spec", "updateStrategy", "type") !== "OnDelete";
    const revision = usesOldTemplate
      ? await client.get({ ...CONTROLLER_REVISION, namespace, name: current })
      : undefined;
    templates.push(getPath(revision, "data", "spec", "template") as Record<string, unknown> | undefined);
  }
  return new Set(
    templates.filter(Boolean).flatMap(listPodDependencies)
      .map(({ kind, name }) => getObjectId({ apiVersion: "v1", kind }, keyOf({ namespace, name }))),
  );
}

function belongsTo(
  { metadata: { labels, ownerReferences = [] } }: KubeObject,
  parents: KubeObject[],
): boolean {
  return parents.some((parent) => {
    const selector = parent.apiVersion === "v1"
      ? undefined
      : getPath(parent, "spec", "selector") as LabelSelector | undefined;
    return ownerReferences.some(({ uid }) => uid === parent.metadata.uid) ||
      (selector && matchesSelector(selector, labels));
  });
}
