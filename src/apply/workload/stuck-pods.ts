/**
 * A StatefulSet's controller waits for a broken pod to become ready before it replaces it, so neither an undo nor a
 * corrected template takes effect until someone deletes that pod. This deletes it.
 */
import { type KubeObject, type ObjectRef, refOf } from "../../api/object.ts";
import { diagnosePod } from "../../health/mod.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { getPath, getRecords } from "../../util/get-path.ts";
import { isAppliedEntry } from "../managed-fields.ts";
import { isPodReady, listPods } from "./pods.ts";

/** Deletes the pods that block the rollout of `statefulSet`, and returns them. Without the right to, it deletes none. */
export async function deleteStuckPods(statefulSet: KubeObject, client: KubeClient): Promise<ObjectRef[]> {
  const isObserved = getPath(statefulSet, "status", "observedGeneration") === statefulSet.metadata.generation;
  if (!isObserved || getPath(statefulSet, "spec", "updateStrategy", "type") === "OnDelete") return [];
  const deleted: ObjectRef[] = [];
  try {
    for (const pod of await listPods(client, statefulSet) ?? []) {
      if (!isStuck(pod, statefulSet)) continue;
      const { uid, resourceVersion } = pod.metadata;
      await client.delete(refOf(pod), { uid, resourceVersion });
      deleted.push(refOf(pod));
    }
  } catch (error) {
    if (!hasCode(error, 403, 409)) throw error;
  }
  return deleted;
}

function isStuck(pod: KubeObject, statefulSet: KubeObject): boolean {
  const { labels, creationTimestamp = "", deletionTimestamp, name } = pod.metadata;
  const getStatus = (field: string): unknown => getPath(statefulSet, "status", field);
  const revision = labels?.["controller-revision-hash"];
  const isOwned = getRecords(pod, "metadata", "ownerReferences").some(({ uid }) =>
    uid === statefulSet.metadata.uid
  );
  // A replacement is newer than the last apply, so no pod is deleted repeatedly.
  const appliedAt = statefulSet.metadata.managedFields?.find(isAppliedEntry)?.time ?? "";
  if (!isOwned || deletionTimestamp || isPodReady(pod) || creationTimestamp > appliedAt) return false;
  if (revision === getStatus("updateRevision")) return false;
  // Its revision was replaced before it had rolled out.
  if (revision !== getStatus("currentRevision")) return true;

  // A pod of the last complete revision may be recovering its data, so it must be unable to run, with none serving.
  const getSpec = (...path: string[]): number => Number(getPath(statefulSet, "spec", ...path) ?? 0);
  const index = Number(name.split("-").at(-1)) - getSpec("ordinals", "start");
  const diagnosis = diagnosePod(pod);
  return index >= getSpec("updateStrategy", "rollingUpdate", "partition") && !getStatus("readyReplicas") &&
    (diagnosis?.blocked === true || diagnosis?.reason === "CrashLoopBackOff");
}
