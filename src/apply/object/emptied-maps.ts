/**
 * When server-side apply removes the last key of a custom resource's map, the server stores null in its place, and the
 * schema then refuses the object. This finds such maps, so that a patch can empty them before the apply. Pure.
 */
import { isRecord, type KubeObject } from "../../api/object.ts";
import type { StatusCause } from "../../kube/errors.ts";
import { getPath } from "../../util/get-path.ts";

/** Returns the JSON pointers of the maps in `live` that `causes` report as null and that `desired` leaves empty. */
export function findEmptiedMaps(live: KubeObject, desired: unknown, causes: StatusCause[]): string[] {
  const fields = new Set(
    causes.filter(({ message }) => message?.startsWith('Invalid value: "null"')).map(({ field }) => field),
  );

  function searchValue(current: unknown, declared: unknown, field: string, pointer: string): string[] {
    if (typeof current !== "object" || current === null) return [];
    if (isRecord(current) && fields.has(field)) {
      return Object.values(declared ?? {}).every((value) => value === null) ? [pointer] : [];
    }
    return Object.entries(current).flatMap(([key, child]) => {
      const declaredChild = getPath(declared, key);
      const childPointer = `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      if (isRecord(current)) {
        return searchValue(child, declaredChild, field ? `${field}.${key}` : key, childPointer);
      }
      // An index in a cause refers to the merged list, which may have another order.
      const isSameItem = getPath(child, "name") === getPath(declaredChild, "name");
      return isSameItem ? searchValue(child, declaredChild, `${field}[${key}]`, childPointer) : [];
    });
  }

  return fields.size > 0 ? searchValue(live, desired, "", "") : [];
}
