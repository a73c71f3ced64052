/** Pages and their filters live in the URL's fragment, as in `#/clusters?health=Failed`. */
import { useEffect, useState } from "preact/hooks";

export type Query = Record<string, string | undefined>;

export interface Place {
  section: string;
  name?: string;
  query: Query;
}

function currentPlace(): Place {
  const [, section, name, query] = /^#\/(\w*)(?:\/(\w[\w.-]*))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { section: section || "clusters", name, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const update = (): void => setPlace(currentPlace());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return place;
}

export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams(
    Object.entries(query).flatMap(([key, value]) => value ? [[key, value]] : []),
  );
  return `#/${path}${search.size > 0 ? `?${search}` : ""}`;
}

/** This page with some filters changed. */
export function filtered(changes: Query): string {
  const { section, name, query } = currentPlace();
  return href(name ? `${section}/${name}` : section, { ...query, ...changes });
}

/** Changes filters without adding to the browser's history. */
export function setFilters(changes: Query): void {
  location.replace(filtered(changes));
}

/** `value` if it is one of `choices`. */
export function oneOf<T extends string>(value: string | undefined, choices: readonly T[]): T | undefined {
  return choices.find((choice) => choice === value);
}
