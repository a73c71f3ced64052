/** Returns a copy with the keys of every map sorted, so that their order in a file does not change a digest. */
export function sortKeys<T>(value: T): T {
  if (Array.isArray(value)) return value.map(sortKeys) as T;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.keys(value).sort().map((key) => [key, sortKeys(Reflect.get(value, key))]),
  ) as T;
}
