import type { Labels } from "../../api/object.ts";
import { matchesSelector, parseSelector } from "../../manifest/selector.ts";

/** The `selector` and `search` of a list. */
export function filterOf(
  query: { selector?: string; search?: string },
): (name: string, labels: Labels) => boolean {
  const selector = query.selector === undefined ? undefined : parseSelector(query.selector);
  const search = query.search?.toLowerCase();
  return (name, labels) =>
    (!selector || matchesSelector(selector, labels)) &&
    (!search || name.includes(search) ||
      Object.entries(labels).some(([key, value]) => `${key}=${value}`.toLowerCase().includes(search)));
}
