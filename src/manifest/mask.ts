/** Hides Secret values in objects that are shown to people. */
import { ANNOTATION } from "../api/names.ts";
import { isRecord } from "../api/object.ts";

/** Any other field of a Secret is hidden, so that a mistyped `stringData` is too. */
const SHOWN = new Set(["apiVersion", "kind", "metadata", "type", "immutable"]);

/** Gives what to show for a value. `counterpart` is at the same place in the object that is compared. */
export type Mask = (secret: unknown, counterpart: unknown) => string;

/** Masks the values of every Secret at any depth, and keeps their keys. A reference to a Secret stays whole. */
export function maskSecrets<T>(value: T, mask: Mask, other?: unknown): T {
  if (Array.isArray(value)) return value.map((item, index) => maskSecrets(item, mask, at(other, index))) as T;
  if (!isRecord(value)) return value;
  const isSecret = mayBeSecret(value);
  return mapValues(value, (entry, key) => {
    const counterpart = at(other, key);
    // A template's list may be where a Secret's values are written.
    const feedsSecret = key === "forEach" && mayBeSecret(value.template);
    if (feedsSecret || key === ANNOTATION.lastApplied) return mask(entry, counterpart);
    if (!isSecret || SHOWN.has(key)) return maskSecrets(entry, mask, counterpart);
    if (!isRecord(entry)) return mask(entry, counterpart);
    return mapValues(entry, (secret, name) => mask(secret, at(counterpart, name)));
  }) as T;
}

function mayBeSecret(value: unknown): boolean {
  if (!isRecord(value) || typeof value.kind !== "string") return false;
  const hasContent = ["metadata", "data", "stringData"].some((field) => field in value);
  return hasContent && /^secret$|\$\{\{/i.test(value.kind);
}

function at(value: unknown, key: string | number): unknown {
  return Object(value)[key];
}

function mapValues(
  map: Record<string, unknown>,
  change: (entry: unknown, key: string) => unknown,
): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).map(([key, entry]) => [key, change(entry, key)]));
}
