/** Returns the value at `path` below `root`, or undefined if a step is missing or is not an object. */
export function getPath(root: unknown, ...path: readonly (string | number)[]): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = Reflect.get(value, key);
  }
  return value;
}

/** Returns the objects in the array at `path`; none if the value is not an array. */
export function getRecords(root: unknown, ...path: readonly string[]): Record<string, unknown>[] {
  const value = getPath(root, ...path);
  return Array.isArray(value) ? value.filter((item) => typeof item === "object" && item !== null) : [];
}
