/** Reads and edits `metadata.managedFields`. Pure. */
import { isRecord, type ManagedFieldsEntry, type ObjectMeta } from "../api/object.ts";
import { byText } from "../api/sorting.ts";
import { FIELD_MANAGER } from "../kube/client.ts";

/** A set of fields in the `FieldsV1` format: `f:NAME` for a field, `k:JSON` for a list item, `.` for the parent. */
export type FieldSet = Record<string, unknown>;

/** Reports whether `entry` records our server-side applies. */
export function isAppliedEntry({ manager, operation, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === "Apply" && !subresource;
}

/** Returns the fields that we applied and that no other writer has since changed or removed. */
export function getAppliedFields({ managedFields }: ObjectMeta): FieldSet {
  return managedFields?.find(isAppliedEntry)?.fieldsV1 ?? {};
}

/** Reports whether `entry` records an earlier manifest of the object, which kubectl or Helm applied. */
export function isManifestEntry({ manager, subresource }: ManagedFieldsEntry): boolean {
  return !subresource && ["kubectl-client-side-apply", "kubectl", "helm"].includes(manager);
}

/** Returns the fields that came from a manifest, whichever tool applied it. */
export function getManifestFields({ managedFields = [] }: ObjectMeta): FieldSet {
  const entries = managedFields.filter((entry) => isAppliedEntry(entry) || isManifestEntry(entry));
  return mergeFieldSets(entries.map(({ fieldsV1 = {} }) => fieldsV1));
}

/** Reports whether `fields` contains the field at `path`. */
export function hasField(fields: FieldSet, ...path: string[]): boolean {
  return path.reduce((node: unknown, name) => isRecord(node) ? node[`f:${name}`] : undefined, fields) !==
    undefined;
}

export function hasStringDataManager({ managedFields = [] }: ObjectMeta): boolean {
  return managedFields.some(({ fieldsV1 = {} }) => "f:stringData" in fieldsV1);
}

/** Returns the other manager that wrote last, ignoring writes of the status. */
export function findConflictingFieldManager({ managedFields = [] }: ObjectMeta): string | undefined {
  const others = managedFields.filter((entry) => !isAppliedEntry(entry) && entry.subresource !== "status");
  return others.sort(byText(({ time }) => time ?? "")).at(-1)?.manager;
}

/** Returns the entries after `removed` is taken from those that `matches`. A field that no entry holds keeps its value. */
export function removeFields(
  entries: ManagedFieldsEntry[] = [],
  removed: FieldSet,
  matches: (entry: ManagedFieldsEntry) => boolean,
): ManagedFieldsEntry[] {
  return entries
    .map((entry) =>
      matches(entry) ? { ...entry, fieldsV1: subtractFieldSets(entry.fieldsV1 ?? {}, removed) } : entry
    )
    .filter(({ fieldsV1 = {} }) => Object.keys(fieldsV1).length > 0);
}

/** Returns the entries in which `fields` are ours alone, so that the next apply removes those that it omits. */
export function takeFields(
  entries: ManagedFieldsEntry[] = [],
  fields: FieldSet,
  apiVersion: string,
): ManagedFieldsEntry[] {
  const applied = entries.find(isAppliedEntry) ??
    { manager: FIELD_MANAGER, operation: "Apply", apiVersion, fieldsType: "FieldsV1" };
  const others = entries.filter((entry) => entry !== applied);
  return [
    { ...applied, fieldsV1: mergeFieldSets([applied.fieldsV1 ?? {}, fields]) },
    ...removeFields(others, fields, () => true),
  ];
}

/** Returns `entries` as a patch must give them: the server ignores an empty list, and reads `[{}]` as no entries. */
export function toManagedFieldsPatch(entries: ManagedFieldsEntry[]): Partial<ManagedFieldsEntry>[] {
  return entries.length > 0 ? entries : [{}];
}

/** Returns the union of `sets`. */
export function mergeFieldSets(sets: FieldSet[]): FieldSet {
  const children = Map.groupBy(sets.flatMap((set) => Object.entries(set)), ([key]) => key);
  return Object.fromEntries(
    [...children].map((
      [key, entries],
    ) => [key, mergeFieldSets(entries.map(([, child]) => child as FieldSet))]),
  );
}

/** Returns the fields of `from` that are not in `removed`. */
export function subtractFieldSets(from: FieldSet, removed: FieldSet): FieldSet {
  const result: FieldSet = {};
  for (const [key, children] of Object.entries(from) as [string, FieldSet][]) {
    const remaining = key in removed ? subtractFieldSets(children, removed[key] as FieldSet) : children;
    if (!(key in removed) || Object.keys(remaining).length > 0) result[key] = remaining;
  }
  return result;
}
