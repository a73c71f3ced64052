/** Answers a Placement's `lookups` from a file, since `render` sees no cluster. */
import { groupKindOf, type KubeObject } from "../../api/object.ts";
import type { Lookup, ResourceItem } from "../../api/owner.ts";
import { byText } from "../../api/sorting.ts";
import { ManifestError } from "../../manifest/errors.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import { readAllObjects } from "../frame/document.ts";

export async function readLookups(path: string): Promise<KubeObject[]> {
  return (await readAllObjects([path])).map(({ object }) => object);
}

export function readsLookups({ template, forEach = "" }: ResourceItem): boolean {
  const expressions = JSON.stringify(template ?? {}).split("${{").slice(1).map((text) =>
    text.split("}}")[0]!
  );
  return [forEach, ...expressions].some((expression) => /\blookups\b/.test(expression));
}

export function resolveLookups(lookups: Lookup[], live: KubeObject[]): Record<string, unknown> {
  return Object.fromEntries(lookups.map((lookup) => {
    const { as, namespace, name, selector, optional } = lookup;
    const found = live.filter((object) =>
      groupKindOf(object) === groupKindOf(lookup) &&
      (namespace === undefined || (object.metadata.namespace ?? namespace) === namespace) &&
      (selector ? matchesSelector(selector, object.metadata.labels) : object.metadata.name === name)
    );
    if (selector) return [as, found.sort(byText(({ metadata }) => metadata.name))];
    if (!found[0] && !optional) {
      throw new ManifestError(`no ${lookup.kind} named ${name} for lookups.${as}`, { source: "--lookups" });
    }
    return [as, found[0] ?? null];
  }));
}
