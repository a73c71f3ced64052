/** Builds JSON values from YAML events, with kubectl's scalars, keys and merges. */
import { Buffer } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { type Event, EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { isRecord } from "../api/object.ts";
import { LimitError, ManifestError, type Place } from "./errors.ts";
import { isSchemaBound } from "./exact-json.ts";
import { formatBytes, MAX_ALIAS_BYTES, MAX_DEPTH, TOO_DEEP, type Usage } from "./limits.ts";
import { lineCounter, offsetOf, type ParsedYaml } from "./yaml-events.ts";
import { resolvePlainScalar } from "./yaml-scalar.ts";

const TAG_TYPES = new Map([
  ["!!int", "number"],
  ["!!float", "number"],
  ["!!bool", "boolean"],
  ["!!null", "object"],
]);

/** Sets any key, `__proto__` included. */
export function setField(map: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** One value for each document; an empty document gives null. */
export function buildValues(
  parsed: ParsedYaml,
  usage: Usage,
  sharedAnchors?: Map<string, unknown>,
): { value: unknown; line: number }[] {
  const { events, text, source } = parsed;
  const lineAt = lineCounter(parsed);
  const anchors = sharedAnchors ?? new Map<string, unknown>();
  const path: (string | number)[] = [];
  let next = 0;

  function here(event: Event): Place {
    return { source, line: lineAt(offsetOf(event)), path: [...path] };
  }

  function node(): unknown {
    const event = events[next++]!;
    if (!("anchorStart" in event)) throw new ManifestError("not valid YAML", here(event));
    const anchor = event.anchorStart < 0 ? undefined : text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      if (anchors.has(anchor!)) return copy(anchors.get(anchor!), path.length, event);
      throw new ManifestError(
        "an alias has no anchor above it: quote a value that starts with *",
        here(event),
      );
    }
    if (anchor !== undefined) anchors.delete(anchor);
    if (event.type !== EVENT_ID.SCALAR && path.length >= MAX_DEPTH) throw tooDeep(event);
    const value = event.type === EVENT_ID.SCALAR
      ? scalar(event)
      : event.type === EVENT_ID.SEQUENCE
      ? sequence()
      : mapping();
    if (anchor !== undefined) anchors.set(anchor, value);
    return value;
  }

  function tooDeep(event: Event): LimitError {
    return new LimitError(TOO_DEEP, { ...here(event), path: [] });
  }

  /** An alias gives a copy, so that changing one place never changes another. */
  function copy(value: unknown, depth: number, alias: Event): unknown {
    usage.aliasBytes += 16 + (typeof value === "string" ? value.length : 0);
    if (usage.aliasBytes > MAX_ALIAS_BYTES) {
      throw new LimitError(`aliases expand to more than ${formatBytes(MAX_ALIAS_BYTES)}`, here(alias));
    }
    if (typeof value !== "object" || value === null) return value;
    if (depth >= MAX_DEPTH) throw tooDeep(alias);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1, alias));
    const map = {};
    for (const [key, item] of Object.entries(value)) {
      usage.aliasBytes += key.length;
      setField(map, key, copy(item, depth + 1, alias));
    }
    return map;
  }

  function scalar(event: ScalarEvent): unknown {
    const written = getScalarValue(text, event);
    const tag = event.tagStart < 0 ? undefined : text.slice(event.tagStart, event.tagEnd);
    if (tag === undefined) return event.style === SCALAR_STYLE.PLAIN ? plain(written, event) : written;
    if (tag === "!!binary") return Buffer.from(written, "base64").toString();
    const type = TAG_TYPES.get(tag);
    if (type === undefined) return written;
    const value = plain(written, event);
    const actual: string = typeof value;
    if (actual !== type) throw new ManifestError(`the value is not a ${tag}`, here(event));
    return value;
  }

  function plain(written: string, event: Event): unknown {
    const value = resolvePlainScalar(written);
    if (Number.isNaN(value)) throw new ManifestError("JSON has no infinity or NaN: quote it", here(event));
    if (typeof value !== "bigint") return value;
    if (isSchemaBound(path)) return Number(value);
    throw new ManifestError("an integer this large would lose digits: quote it", here(event));
  }

  function sequence(): unknown[] {
    const list: unknown[] = [];
    while (events[next]!.type !== EVENT_ID.POP) {
      path.push(list.length);
      list.push(node());
      path.pop();
    }
    next++;
    return list;
  }

  function mapping(): Record<string, unknown> {
    const map: Record<string, unknown> = {};
    let merged: Set<string> | undefined;
    while (events[next]!.type !== EVENT_ID.POP) {
      const keyEvent = events[next]!;
      const key = keyText(node(), keyEvent);
      path.push(key);
      const value = node();
      if (key === "<<" && keyEvent.type === EVENT_ID.SCALAR && keyEvent.style === SCALAR_STYLE.PLAIN) {
        // As in kubectl, a merge overrides the keys above it, and the first of several maps wins.
        for (const from of Array.isArray(value) ? value.toReversed() : [value]) {
          if (!isRecord(from)) throw new ManifestError("only maps can be merged", here(keyEvent));
          for (const name of Object.keys(from)) {
            setField(map, name, from[name]);
            (merged ??= new Set()).add(name);
          }
        }
      } else if (Object.hasOwn(map, key) && !merged?.delete(key) && !isDeepStrictEqual(map[key], value)) {
        const advice = path.length === 1 ? "is a --- missing above it?" : "remove one";
        throw new ManifestError(`given twice with different values: ${advice}`, here(keyEvent));
      } else setField(map, key, value);
      path.pop();
    }
    next++;
    return map;
  }

  function keyText(key: unknown, event: Event): string {
    if (
      typeof key === "string" && key.startsWith("\u00A0") && "style" in event &&
      event.style === SCALAR_STYLE.PLAIN
    ) {
      throw new ManifestError(
        "indented with no-break spaces (U+00A0): replace them with spaces",
        here(event),
      );
    }
    if (typeof key !== "object") return String(key);
    const advice = isRecord(key) ? ": is this a {{ template }} that was not rendered?" : "";
    throw new ManifestError(`a key must be a string, a number or a boolean${advice}`, here(event));
  }

  const documents = [];
  while (next < events.length) {
    if (!sharedAnchors) anchors.clear();
    const line = lineAt(offsetOf(events[++next]));
    documents.push({ line, value: events[next]!.type === EVENT_ID.POP ? null : node() });
    next++;
  }
  return documents;
}
