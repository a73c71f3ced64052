/** Reads JSON objects that follow one another, without the YAML parser. */
import { closingQuote } from "./exact-json.ts";
import { countValues, DOCUMENT_VALUES, MAX_DEPTH, MAX_VALUES, type Usage } from "./limits.ts";
import type { Excerpt } from "./yaml-events.ts";

export interface JsonSpan {
  start: number;
  end: number;
  /** The start and end of each object in a top-level `items` list, counted from `start`. */
  items: number[];
  /** Unset when `JSON.parse` fails or would hide something: a repeated key, lost digits, deep nesting. */
  value?: unknown;
}

/** The top-level objects of `part`; undefined when it holds anything else. */
export function splitJson(part: Excerpt, usage: Usage): JsonSpan[] | undefined {
  const { text } = part;
  const scans: Scan[] = [];
  const visible = /[^ \t\r\n\uFEFF]/g;
  const tally = { ...usage };
  while (visible.test(text)) {
    const scan = text[visible.lastIndex - 1] === "{" ? scanObject(text, visible.lastIndex - 1) : undefined;
    if (!scan) return undefined;
    countValues(tally, scan.values + (scans.length > 0 ? DOCUMENT_VALUES : 0), part);
    scans.push(scan);
    visible.lastIndex = scan.end;
  }
  return scans.map(({ start, end, items, keys, values, plain }, index) => {
    const value = plain ? parse(text.slice(start, end), keys) : undefined;
    usage.values += (value === undefined ? 0 : values) + (index > 0 ? DOCUMENT_VALUES : 0);
    return { start, end, items, value };
  });
}

interface Scan extends Omit<JsonSpan, "value"> {
  keys: number;
  /** Keys and values. */
  values: number;
  plain: boolean;
}

function scanObject(text: string, start: number): Scan | undefined {
  const items: number[] = [];
  let [depth, keys, values, digits] = [0, 0, 0, 0];
  let inItems = false;
  let plain = true;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    digits = code >= 0x30 && code <= 0x39 ? digits + 1 : 0;
    if (digits === 16 && text[at - 16] !== ".") plain = false;
    if (code === 0x22) { // "
      if (depth === 1) inItems = text.startsWith('"items"', at);
      at = closingQuote(text, at);
    } else if (code === 0x3a) keys++; // :
    else if (code === 0x2c) values++; // ,
    else if (code === 0x7b || code === 0x5b) { // { [
      values++;
      if (depth === 2 && inItems && values <= MAX_VALUES) items.push(at - start);
      if (++depth > MAX_DEPTH) plain = false;
    } else if (code === 0x7d || code === 0x5d) { // } ]
      if (--depth === 2 && inItems && values <= MAX_VALUES) items.push(at + 1 - start);
      if (depth === 0) return { start, end: at + 1, items, keys, values: values + keys, plain };
    }
  }
  return undefined;
}

function parse(json: string, keys: number): unknown {
  try {
    const value: unknown = JSON.parse(json);
    return countKeys(value) === keys ? value : undefined;
  } catch {
    return undefined;
  }
}

/** NaN when the value holds a number that overflowed. */
function countKeys(value: unknown): number {
  if (typeof value !== "object" || value === null) return value === Infinity || value === -Infinity ? NaN : 0;
  const children: unknown[] = Array.isArray(value) ? value : Object.values(value);
  let count = children === value ? 0 : children.length;
  for (const child of children) count += countKeys(child);
  return count;
}
