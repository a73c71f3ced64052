/** Describes the fields of a kind, and derives from each field its initial values and its edits. */
import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../../src/api/object.ts";
import type { Random } from "../../chaos/random.ts";
import type { LiveObject } from "../../support/site.ts";
import type { Fields } from "../fixtures.ts";
import { getItemKey } from "./diff.ts";

export interface EditContext {
  random: Random;
  /** Returns a number that is unique within the sequence, for names and ports. */
  allocateId(): number;
}

type FieldShape =
  /** A scalar, or a value that is edited as a whole. `values[0]` determines its empty value. */
  | { type: "value"; values: unknown[] }
  /** A map of strings. */
  | { type: "map" }
  /** `keyFields` are the item fields that are renamed: merge keys, and names that must be unique. */
  | { type: "list"; createItem(id: number): unknown; keyFields?: string[] }
  /** Mutually exclusive sets of fields of the object at `path`. */
  | { type: "union"; variants: Record<string, Fields> };

export type Field = FieldShape & {
  /** Dot-separated. `*` stands for any item of a list. */
  path: string;
  /** Names the field in edits. Kinds that share a label share its coverage. @default the kind and `path` */
  label?: string;
  /** The field is always present and not empty. */
  required?: boolean;
};

export interface Edit {
  /** The operation and the field. Mismatches are grouped by it. */
  name: string;
  /** Mutates `object`, or leaves it unchanged if the edit does not apply to it. */
  mutate(object: LiveObject, context: EditContext): void;
  /**
   * - `manifest`: edits a manifest.
   * - `blank`: the same with a null or empty value, which may also be in the initial manifest.
   * - `patch`: edits a live object.
   * - `invalid`: edits a manifest so that the API server must reject the update.
   */
  usage: ("manifest" | "blank" | "patch" | "invalid")[];
}

/** The location `parent[key]` in an object. */
interface Slot {
  parent: Fields;
  key: string;
}

/** Lists the slots that match `segments`. With `createParents`, missing maps on the path are added. */
function findSlots(parent: Fields, [key, ...rest]: string[], createParents: boolean): Slot[] {
  const keys = key === "*" ? sortIndexes(parent as unknown[]).map(String) : [key!];
  return keys.flatMap((key) => {
    if (rest.length === 0) return [{ parent, key }];
    if (createParents && !rest.includes("*")) parent[key] ??= {};
    return parent[key] ? findSlots(parent[key], rest, createParents) : [];
  });
}

/** Sorts by item key, so that one seed selects the same item in two lists that differ only in order. */
function sortIndexes(items: unknown[]): number[] {
  return [...items.keys()].sort((a, b) => getItemKey(items[a]).localeCompare(getItemKey(items[b])));
}

function setVariant(target: Fields, variants: Record<string, Fields>, name: string): void {
  for (const member of Object.values(variants).flatMap(Object.keys)) delete target[member];
  Object.assign(target, structuredClone(variants[name]));
}

function hasVariant(target: Fields, variants: Record<string, Fields>, name: string): boolean {
  return Object.values(variants).flatMap(Object.keys)
    .every((member) => isDeepStrictEqual(target[member], variants[name]![member]));
}

/** Valid base64, so that it also serves as Secret data. */
const createMapValue = (id: number): string => `v${String(id).padStart(6, "0")}A`;

const OPTIONAL_FIELD_PERCENT = 35;

/** Gives `field` a random initial value in `object`, or leaves it absent if it is optional. */
export function populateField(object: LiveObject, field: Field, { random, allocateId }: EditContext): void {
  const isPresent = field.required || field.type === "union" || random.chance(OPTIONAL_FIELD_PERCENT);
  if (!isPresent) return;
  for (const { parent, key } of findSlots(object, field.path.split("."), field.type !== "union")) {
    const ids = Array.from({ length: random.between(1, 3) }, allocateId);
    switch (field.type) {
      case "value":
        parent[key] = structuredClone(random.pick(field.values));
        break;
      case "map":
        parent[key] = {
          ...parent[key],
          ...Object.fromEntries(ids.map((id) => [`key-${id}`, createMapValue(id)])),
        };
        break;
      case "list":
        parent[key] = ids.map(field.createItem);
        break;
      case "union":
        if (parent[key]) setVariant(parent[key], field.variants, random.pick(Object.keys(field.variants)));
    }
  }
}

type Operation = [name: string, usage: Edit["usage"], mutate: (slot: Slot, context: EditContext) => void];

const MANIFEST_OR_PATCH: Edit["usage"] = ["manifest", "patch"];

function listShapeOperations(field: Field): Operation[] {
  switch (field.type) {
    case "value":
      return [["set", MANIFEST_OR_PATCH, ({ parent, key }, { random }) => {
        parent[key] = structuredClone(random.pick(field.values));
      }]];
    case "map":
      return listMapOperations();
    case "list":
      return listListOperations(field);
    case "union":
      return listUnionOperations(field.variants);
  }
}

function listMapOperations(): Operation[] {
  const onEntry =
    (mutate: (map: Fields, key: string, id: number) => void): Operation[2] => (slot, context) => {
      const map = slot.parent[slot.key] ?? {};
      const keys = Object.keys(map).filter((key) => key.startsWith("key-")).sort();
      if (keys.length > 0) mutate(map, context.random.pick(keys), context.allocateId());
    };
  return [
    ["add a key to", MANIFEST_OR_PATCH, ({ parent, key }, { allocateId }) => {
      const id = allocateId();
      (parent[key] ??= {})[`key-${id}`] = createMapValue(id);
    }],
    ["change a value of", MANIFEST_OR_PATCH, onEntry((map, key, id) => map[key] = createMapValue(id))],
    ["remove a key from", MANIFEST_OR_PATCH, onEntry((map, key) => delete map[key])],
    ["null a value of", ["manifest"], onEntry((map, key) => map[key] = null)],
  ];
}

function listListOperations({ createItem, keyFields = [], required }: Field & { type: "list" }): Operation[] {
  const onItem =
    (mutate: (items: Fields[], index: number, id: number) => void): Operation[2] => (slot, context) => {
      const items = slot.parent[slot.key] ?? [];
      if (items.length > 0) mutate(items, context.random.pick(sortIndexes(items)), context.allocateId());
    };
  return [
    ["insert an item into", ["manifest"], ({ parent, key }, { random, allocateId }) => {
      const items = parent[key] ??= [];
      items.splice(random.between(0, items.length), 0, createItem(allocateId()));
    }],
    ["append an item to", ["patch"], ({ parent, key }, { allocateId }) => {
      (parent[key] ??= []).push(createItem(allocateId()));
    }],
    [
      "remove an item from",
      MANIFEST_OR_PATCH,
      onItem((items, index) => items.length > (required ? 1 : 0) && items.splice(index, 1)),
    ],
    ["reorder", ["manifest"], onItem((items, index) => items.unshift(...items.splice(index, 1)))],
    ...keyFields.map((keyField): Operation => [
      `change the ${keyField} of an item of`,
      MANIFEST_OR_PATCH,
      onItem((items, index, id) => items[index]![keyField] = (createItem(id) as Fields)[keyField]),
    ]),
  ];
}

function listUnionOperations(variants: Record<string, Fields>): Operation[] {
  const names = Object.keys(variants);
  return names.flatMap((to): Operation[] => [
    [
      `switch to ${to} in`,
      ["patch"],
      ({ parent, key }) => parent[key] && setVariant(parent[key], variants, to),
    ],
    ...names.filter((from) => from !== to).map((from): Operation => [
      `switch ${from} to ${to} in`,
      ["manifest"],
      ({ parent, key }) => {
        if (parent[key] && hasVariant(parent[key], variants, from)) setVariant(parent[key], variants, to);
      },
    ]),
  ]);
}

function getEmptyValue(field: Field): unknown {
  const sample = field.type === "value" ? field.values[0] : field.type === "list" ? [] : {};
  if (Array.isArray(sample)) return [];
  return isRecord(sample) ? {} : typeof sample === "string" ? "" : undefined;
}

function listRemovalOperations(field: Field): Operation[] {
  if (field.required || field.type === "union") return [];
  const operations: Operation[] = [
    ["drop", ["manifest"], ({ parent, key }) => delete parent[key]],
    ["null", ["manifest", "blank"], ({ parent, key }) => parent[key] = null],
  ];
  if (getEmptyValue(field) === undefined) return operations;
  return [...operations, [
    "empty",
    ["manifest", "blank"],
    ({ parent, key }) => parent[key] = getEmptyValue(field),
  ]];
}

/** Derives every edit of `field`. `kind` is used for the default label. */
export function deriveEdits(kind: string, field: Field): Edit[] {
  const segments = field.path.split(".");
  return [...listShapeOperations(field), ...listRemovalOperations(field)].map((
    [operation, usage, mutate],
  ) => ({
    name: `${operation} ${field.label ?? `${kind} ${field.path}`}`,
    usage,
    mutate(object, context) {
      const createParents = field.type !== "union" && /^(set|add|insert|append)\b/.test(operation);
      const slots = findSlots(object, segments, createParents);
      if (slots.length > 0) mutate(context.random.pick(slots), context);
    },
  }));
}

export const defineValue = (path: string, ...values: unknown[]): Field => ({ type: "value", path, values });
export const defineMap = (path: string): Field => ({ type: "map", path });
export const defineList = (
  path: string,
  createItem: (id: number) => unknown,
  ...keyFields: string[]
): Field => ({
  type: "list",
  path,
  createItem,
  keyFields,
});
export const defineUnion = (path: string, name: string, variants: Record<string, Fields>): Field => ({
  type: "union",
  path,
  label: name,
  variants,
});
export const markRequired = (field: Field): Field => ({ ...field, required: true });
