/** Leaves `spec.replicas` to a HorizontalPodAutoscaler that targets the workload. */
import { groupKindOf, isRecord, type KubeObject, type ObjectType, refOf } from "../../api/object.ts";
import { hasCode, KindNotFoundError } from "../../kube/errors.ts";
import { keyOf } from "../../kube/watch.ts";
import { getPath } from "../../util/get-path.ts";
import { type Content, editContent, parseBody } from "../content.ts";
import type { ApplyContext, ApplyOptions } from "../context.ts";
import { getObjectId, type ResolvedObject } from "../desired.ts";
import { getAppliedFields, hasField, isAppliedEntry, removeFields } from "../managed-fields.ts";
import { editManagedFields, type ObjectWrite } from "../object/write.ts";
import { isBuiltIn } from "../order.ts";
import { findProvenOwner } from "../ownership.ts";

const AUTOSCALER = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler" };
const SCALABLE_KINDS = new Set([
  "Deployment.apps",
  "StatefulSet.apps",
  "ReplicaSet.apps",
  "ReplicationController",
]);

/** Returns the ids of the objects that a desired autoscaler targets, or a live one that is not about to be pruned. */
export async function readAutoscaledIds(
  objects: Iterable<ResolvedObject>,
  { state, prunePolicy }: ApplyOptions,
): Promise<Set<string>> {
  // As the agent, since a tenant need not be allowed to list them.
  const live = await state.subscriptions.watches.client.list(AUTOSCALER).catch((error: unknown) => {
    if (hasCode(error, 403) || error instanceof KindNotFoundError) return [];
    throw error;
  });
  const isRetained = (autoscaler: KubeObject): boolean =>
    !prunePolicy || findProvenOwner(refOf(autoscaler), autoscaler.metadata) !== state.owner.id;
  const desired = [...objects].filter(({ ref }) => groupKindOf(ref) === groupKindOf(AUTOSCALER));
  const autoscalers = [
    ...live.filter(isRetained).map((body) => ({ body, namespace: body.metadata.namespace })),
    ...desired.map(({ content, ref }) => ({ body: parseBody(content), namespace: ref.namespace })),
  ];
  return new Set(autoscalers.map(({ body, namespace }) => {
    const getTarget = (field: string): string => String(getPath(body, "spec", "scaleTargetRef", field) ?? "");
    const type = { apiVersion: getTarget("apiVersion"), kind: getTarget("kind") };
    return getObjectId(type, keyOf({ namespace, name: getTarget("name") }));
  }));
}

/** Returns the content without `spec.replicas` if an autoscaler decides that field, else undefined. */
export async function findAutoscaledContent(
  { id, ref, content }: ResolvedObject,
  context: ApplyContext,
): Promise<Content | undefined> {
  if (!isScalable(ref) || !(await context.getAutoscaledIds()).has(id)) return undefined;
  const replicas = getPath(parseBody(content), "spec", "replicas");
  // An autoscaler is inactive at zero, which is how a manifest stops a workload.
  if (replicas === 0) return undefined;
  if (replicas === undefined) return content;
  return editContent(content, "autoscaled", ({ spec }) => isRecord(spec) && delete spec.replicas);
}

/**
 * Gives up our ownership of `spec.replicas`, since an apply that omits a field that is ours alone resets it.
 * @returns false if we keep the field: we scaled the workload to zero, and no autoscaler would start it.
 */
export async function disownReplicas(write: ObjectWrite, uid: string): Promise<boolean> {
  let isStopped = false;
  await editManagedFields(write, uid, (live) => {
    const isOurs = hasField(getAppliedFields(live.metadata), "spec", "replicas");
    isStopped = isOurs && getPath(live, "spec", "replicas") === 0;
    if (!isOurs || isStopped) return undefined;
    return removeFields(live.metadata.managedFields, { "f:spec": { "f:replicas": {} } }, isAppliedEntry);
  });
  return !isStopped;
}

function isScalable(type: ObjectType): boolean {
  return SCALABLE_KINDS.has(groupKindOf(type)) || !isBuiltIn(type);
}
