/** Creates and updates an object, also where `kubectl apply` would succeed and a plain server-side apply does not. */
import { isRecord, type KubeObject } from "../../api/object.ts";
import { hasCode } from "../../kube/errors.ts";
import { getPath } from "../../util/get-path.ts";
import { editContent, parseBody } from "../content.ts";
import { takeFields } from "../managed-fields.ts";
import { findBlockingFields } from "./blocking-fields.ts";
import { findEmptiedMaps } from "./emptied-maps.ts";
import { validateAsNewObject } from "./recreate.ts";
import { listValidationCauses } from "./rejections.ts";
import {
  type ObjectWrite,
  patchManagedFields,
  type Precondition,
  retryOnConflict,
  sendApply,
} from "./write.ts";

/** Returns undefined if the object exists. With resource version 1, an apply creates and never updates. */
export async function createObject(write: ObjectWrite): Promise<KubeObject | undefined> {
  try {
    return await applyWithoutRefusedNulls(write, { resourceVersion: "1" });
  } catch (error) {
    if (hasCode(error, 409)) return undefined;
    throw error;
  }
}

/** Returns undefined if the object is gone. With a UID, an apply never creates and never changes another object. */
export async function updateObject(write: ObjectWrite, uid: string): Promise<KubeObject | undefined> {
  try {
    return await applyWithoutRefusedNulls(write, { uid });
  } catch (error) {
    const isOtherObject = listValidationCauses(error).some(({ field }) => field === "metadata.uid");
    if (isOtherObject || hasCode(error, 409)) return undefined;
    if (listValidationCauses(error).length === 0) throw error;
    return await retryOnConflict(() => applyWithoutBlockingFields(write, uid, error));
  }
}

/**
 * Only a custom resource's schema knows whether null is a value. Where the server says that it is not, the field is
 * omitted, as kubectl's patch would omit it.
 */
async function applyWithoutRefusedNulls(write: ObjectWrite, precondition: Precondition): Promise<KubeObject> {
  try {
    return await sendApply(write, precondition);
  } catch (error) {
    const paths = listValidationCauses(error).flatMap(({ field }) => field ?? []);
    if (paths.length === 0) throw error;
    let deletedCount = 0;
    const content = editContent(
      write.content,
      "",
      (body) => deletedCount = deleteNullsAt(body, new Set(paths), ""),
    );
    if (deletedCount === 0) throw error;
    return await applyWithoutRefusedNulls({ ...write, content }, precondition);
  }
}

/** Returns how many fields it deleted. The server writes a map's key as `.key` or as `[key]`. */
function deleteNullsAt(value: unknown, paths: ReadonlySet<string>, prefix: string): number {
  if (typeof value !== "object" || value === null) return 0;
  let deletedCount = 0;
  for (const key of Object.keys(value)) {
    const child = getPath(value, key);
    const path = Array.isArray(value) ? `${prefix}[${key}]` : prefix ? `${prefix}.${key}` : key;
    if (child === null && isRecord(value) && (paths.has(path) || paths.has(`${prefix}[${key}]`))) {
      delete value[key];
      deletedCount++;
    } else deletedCount += deleteNullsAt(child, paths, path);
  }
  return deletedCount;
}

/**
 * Clears the cause of `error` and applies again. It takes ownership of blocking fields, so that one apply removes them
 * and writes the manifest.
 */
async function applyWithoutBlockingFields(
  write: ObjectWrite,
  uid: string,
  error: unknown,
): Promise<KubeObject | undefined> {
  const live = await write.client.get(write.ref);
  if (live?.metadata.uid !== uid) return undefined;
  const [desired, causes] = [parseBody(write.content), listValidationCauses(error)];
  const emptiedMaps = findEmptiedMaps(live, desired, causes);
  const fields = findBlockingFields(live, desired, causes);
  if (!fields && emptiedMaps.length === 0) throw error;
  await validateAsNewObject(write);
  // A dry run cannot store the first write, which the apply depends on.
  if (write.client.dryRun) return live;
  if (emptiedMaps.length > 0 || !fields) {
    const patched = await write.client.patch(write.ref, [
      { op: "replace", path: "/metadata/resourceVersion", value: live.metadata.resourceVersion },
      ...emptiedMaps.map((path) => ({ op: "replace", path, value: {} })),
    ], { type: "json" });
    if (patched.metadata.resourceVersion === live.metadata.resourceVersion) throw error;
    return await updateObject(write, uid);
  }
  const { managedFields = [] } = live.metadata;
  const patched = await patchManagedFields(write, live, takeFields(managedFields, fields, live.apiVersion));
  try {
    return await applyWithoutRefusedNulls(write, { uid });
  } catch (secondError) {
    await patchManagedFields(write, patched, managedFields).catch(() => {});
    throw secondError;
  }
}
