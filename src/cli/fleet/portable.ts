/** Makes the output of `kubectl get -o yaml` and `helm template` fit for other clusters. */
import { groupKindOf, isRecord, type KubeObject } from "../../api/object.ts";
import type { EmbeddedObject } from "../../api/owner.ts";
import { dropJobIdentity } from "../../manifest/job.ts";

const CONTROLLERS_ANNOTATIONS =
  /^(deployment\.kubernetes\.io\/|deprecated\.daemonset\.|pv\.kubernetes\.io\/|volume\.(beta\.)?kubernetes\.io\/(storage-provisioner|selected-node)$)/;

/** `prepared` without what its first cluster assigned to it, if `original` was read from one. */
export function portable(original: EmbeddedObject, prepared: KubeObject): EmbeddedObject {
  if (original.metadata.uid === undefined) return { ...prepared, metadata: { ...prepared.metadata } };
  const object = structuredClone(prepared);
  const { finalizers: _, ...metadata } = object.metadata;
  const spec = isRecord(object.spec) ? object.spec : {};
  drop(metadata.annotations, CONTROLLERS_ANNOTATIONS);
  switch (groupKindOf(object)) {
    case "Service":
      if (spec.clusterIP !== "None") drop(spec, /^clusterIPs?$/);
      break;
    case "PersistentVolumeClaim":
      if (prepared.metadata.annotations?.["pv.kubernetes.io/bound-by-controller"]) delete spec.volumeName;
      break;
    case "Pod":
      delete spec.nodeName;
      break;
    case "Job.batch":
      dropJobIdentity(object);
  }
  return { ...object, metadata };
}

function drop(map: unknown, keys: RegExp): void {
  if (isRecord(map)) { for (const key of Object.keys(map)) if (keys.test(key)) delete map[key]; }
}
