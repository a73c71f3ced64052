import type { Page } from "../../api/hub-api.ts";
import { byText } from "../../api/sorting.ts";

export interface Paging {
  limit: number;
  after?: string;
}

export function iso(time: number): string;
export function iso(time: number | undefined): string | undefined;
export function iso(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

/** One page of `items` in the order of their keys. Only that page's items are turned into views. */
export function pageOf<T, V>(
  items: T[],
  { limit, after = "" }: Paging,
  keyOf: (item: T) => string,
  viewOf: (item: T) => V,
): Page<V> {
  const rest = items.map((item) => ({ item, key: keyOf(item) })).filter(({ key }) => key > after)
    .sort(byText(({ key }) => key));
  return {
    items: rest.slice(0, limit).map(({ item }) => viewOf(item)),
    next: rest.length > limit ? rest[limit - 1]!.key : undefined,
    total: items.length,
  };
}

function zeros<K extends string>(keys: readonly K[]): Record<K | "total", number> {
  return Object.fromEntries(["total", ...keys].map((key) => [key, 0])) as Record<K | "total", number>;
}

export function countBy<K extends string>(keys: readonly K[], found: K[]): Record<K | "total", number> {
  const counts = { ...zeros(keys), total: found.length };
  for (const key of found) counts[key]++;
  return counts;
}
