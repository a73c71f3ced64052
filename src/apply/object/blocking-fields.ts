/**
 * Server-side apply merges a manifest with fields that it does not own: defaults, and edits by hand. The result can be
 * invalid although the manifest is not. This finds the fields that must go for the apply to succeed. Pure.
 */
import { isRecord, type KubeObject } from "../../api/object.ts";
import type { StatusCause } from "../../kube/errors.ts";
import { getPath } from "../../util/get-path.ts";
import { type FieldSet, mergeFieldSets } from "../managed-fields.ts";
import { getCauseReason } from "./rejections.ts";

const UNION_MESSAGE =
  /may not (specify|have) more than|may not be specified when|may not be (set|used) (when|if|with)|only allowed for/;
const COLLISION_MESSAGE = /^Duplicate value|^Required value|must be unique/;

/** Returns the fields of `live` that `desired` lacks and that `causes` blame; undefined if there are none. */
export function findBlockingFields(
  live: KubeObject,
  desired: unknown,
  causes: StatusCause[],
): FieldSet | undefined {
  // The API server has no other record of the merge keys of list items.
  const managed = mergeFieldSets((live.metadata.managedFields ?? []).map(({ fieldsV1 = {} }) => fieldsV1));
  const found = causes.map((cause) => {
    // Indexes refer to the merged object, which the server does not return.
    const path = (cause.field ?? "").replace(/\[[^\]]*\]/g, "").split(".");
    return searchValue({ live, desired, managed }, path, cause);
  }).filter((fields) => fields !== undefined);
  return found.length > 0 ? mergeFieldSets(found) : undefined;
}

/** One position in the three trees. */
interface Cursor {
  live: unknown;
  desired: unknown;
  managed: FieldSet;
}

function getChild({ live, desired, managed }: Cursor, key: string): Cursor {
  return {
    live: getPath(live, key),
    desired: getPath(desired, key),
    managed: (managed[`f:${key}`] ?? {}) as FieldSet,
  };
}

function searchValue(cursor: Cursor, path: string[], cause: StatusCause): FieldSet | undefined {
  const { live } = cursor;
  const entries = Array.isArray(live)
    ? searchList({ ...cursor, live }, path, cause)
    : !isRecord(live)
    ? []
    : path.length > 0
    ? searchMap({ ...cursor, live }, path, cause)
    : searchUnion({ ...cursor, live }, cause);
  const found = entries.filter(([, fields]) => fields !== undefined);
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}

type Entry = [key: string, fields: FieldSet | undefined];

/** Blames an undeclared field that the cause forbids, or the undeclared members of a union that it names. */
function searchMap(
  cursor: Cursor & { live: Record<string, unknown> },
  [name = "", ...rest]: string[],
  cause: StatusCause,
): Entry[] {
  const { live, desired } = cursor;
  if (rest.length > 0) return [[`f:${name}`, searchValue(getChild(cursor, name), rest, cause)]];
  const undeclared = Object.keys(live).filter((key) => getPath(desired, key) === undefined);
  const isUnion = UNION_MESSAGE.test(cause.message ?? "");
  const blamed = undeclared.includes(name)
    ? isUnion || cause.reason === "FieldValueForbidden" ? [name] : []
    : isUnion
    ? undeclared
    : [];
  if (blamed.length === 0) return [[`f:${name}`, searchValue(getChild(cursor, name), [], cause)]];
  return blamed.map((key) => [`f:${key}`, listAllFields(getChild(cursor, key))]);
}

/** Blames the undeclared members of a union whose error has the parent as its field. */
function searchUnion(
  cursor: Cursor & { live: Record<string, unknown> },
  cause: StatusCause,
): Entry[] {
  const { live, desired } = cursor;
  const reason = getCauseReason(cause);
  const words = new Set(reason.split(/\W+/));
  const isMember = (key: string): boolean => words.has(key) || reason.includes("more than one field");
  if (!Object.keys(desired ?? {}).some(isMember)) return [];
  const blamed = Object.keys(live).filter((key) => isMember(key) && getPath(desired, key) === undefined);
  return blamed.map((key) => [`f:${key}`, listAllFields(getChild(cursor, key))]);
}

/** Blames an undeclared item that collides with a declared one in the field that the cause names. */
function searchList(
  { live, desired, managed }: Cursor & { live: unknown[] },
  path: string[],
  cause: StatusCause,
): Entry[] {
  const desiredItems = Array.isArray(desired) ? desired : [];
  return Object.entries(managed).filter(([key]) => key.startsWith("k:")).map(([key, fields]): Entry => {
    const hasKey = (item: unknown): boolean =>
      Object.entries(JSON.parse(key.slice(2))).every(([name, value]) =>
        (getPath(item, name) ?? (name === "protocol" ? "TCP" : undefined)) === value
      );
    const item = { live: live.find(hasKey), desired: desiredItems.find(hasKey), managed: fields as FieldSet };
    if (item.desired) return [key, searchValue(item, path, cause)];
    if (!item.live || path.length > 1 || !COLLISION_MESSAGE.test(cause.message ?? "")) {
      return [key, undefined];
    }
    const value = path.length === 1 ? getPath(item.live, ...path) : undefined;
    const collides = value === undefined || desiredItems.some((other) => getPath(other, ...path) === value) ||
      cause.reason === "FieldValueRequired";
    return [key, collides ? listAllFields(item) : undefined];
  });
}

/** Includes defaulted fields, which no manager holds. */
function listAllFields({ live, managed }: Pick<Cursor, "live" | "managed">): FieldSet {
  if (!isRecord(live)) return managed;
  const children = Object.entries(live).map(([key, value]) => [
    `f:${key}`,
    listAllFields({ live: value, managed: (managed[`f:${key}`] ?? {}) as FieldSet }),
  ]);
  return { ".": {}, ...Object.fromEntries(children) };
}
