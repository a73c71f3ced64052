/** Structural diffs of JSON values. */
import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../../src/api/object.ts";

export interface Difference {
  /** `value`: `undefined` means absent. `order`: both sides are the item keys of one list. */
  type: "value" | "order";
  path: string;
  expected: unknown;
  actual: unknown;
}

const KEY_FIELDS = ["mountPath", "name", "host", "key"];

/** Identifies a list item by its first field in `KEY_FIELDS` and its port, or else by its whole content. */
export function getItemKey(item: unknown): string {
  if (!isRecord(item)) return JSON.stringify(item);
  const field = KEY_FIELDS.find((name) => name in item);
  if (!field) return JSON.stringify(item);
  const port = item.containerPort ?? item.port;
  return `${field}=${item[field]}${port ? `,${port}/${item.protocol || "TCP"}` : ""}`;
}

/** Lists the deepest paths at which `actual` differs from `expected`. */
export function computeDifferences(expected: unknown, actual: unknown, path = ""): Difference[] {
  if (isDeepStrictEqual(expected, actual)) return [];
  if (isRecord(expected) && isRecord(actual)) {
    return Object.keys({ ...expected, ...actual })
      .flatMap((key) => computeDifferences(expected[key], actual[key], `${path}.${key}`));
  }
  if (Array.isArray(expected) && Array.isArray(actual)) return computeListDifferences(expected, actual, path);
  return [{ type: "value", path, expected, actual }];
}

function computeListDifferences(expected: unknown[], actual: unknown[], path: string): Difference[] {
  const expectedItems = indexByKey(expected);
  const actualItems = indexByKey(actual);
  if (!expectedItems || !actualItems) {
    return expected.length === actual.length
      ? expected.flatMap((item, index) => computeDifferences(item, actual[index], `${path}[${index}]`))
      : [{ type: "value", path, expected, actual }];
  }
  const differences = [...new Set([...expectedItems.keys(), ...actualItems.keys()])]
    .flatMap((key) => computeDifferences(expectedItems.get(key), actualItems.get(key), `${path}[${key}]`));
  const expectedOrder = [...expectedItems.keys()].filter((key) => actualItems.has(key));
  const actualOrder = [...actualItems.keys()].filter((key) => expectedItems.has(key));
  if (isDeepStrictEqual(expectedOrder, actualOrder)) return differences;
  return [...differences, { type: "order", path, expected: expectedOrder, actual: actualOrder }];
}

/** @returns `undefined` unless every item is a scalar or has a key field, and the keys are unique. */
function indexByKey(items: unknown[]): Map<string, unknown> | undefined {
  if (items.some((item) => isRecord(item) && !KEY_FIELDS.some((field) => field in item))) return undefined;
  const index = new Map(items.map((item) => [getItemKey(item), item]));
  return index.size === items.length ? index : undefined;
}

/** Lists the paths of the scalars and empty collections in `value`, in the syntax of `Difference.path`. */
export function listLeafPaths(value: unknown, path = ""): string[] {
  let children: [string, unknown][] = [];
  if (isRecord(value)) children = Object.entries(value).map(([key, child]) => [`.${key}`, child]);
  if (Array.isArray(value)) {
    children = [...indexByKey(value) ?? value.entries()].map(([key, child]) => [`[${key}]`, child]);
  }
  return children.length === 0
    ? [path]
    : children.flatMap(([segment, child]) => listLeafPaths(child, path + segment));
}

/** Computes the JSON merge patch (RFC 7386) that turns `before` into `after`. */
export function createMergePatch(before: unknown, after: unknown): unknown {
  if (!isRecord(before) || !isRecord(after)) return after ?? null;
  return Object.fromEntries(
    Object.keys({ ...before, ...after })
      .filter((key) => !isDeepStrictEqual(before[key], after[key]))
      .map((key) => [key, createMergePatch(before[key], after[key])]),
  );
}
