/** JSON that keeps an API server's 64-bit integers, which a double would round. */
import type { FieldPath } from "./errors.ts";

/** An integer as its digits. `JSON.stringify` writes it as a number. */
export interface RawNumber {
  readonly rawJSON: string;
}

// TypeScript does not yet declare these.
const json = JSON as unknown as { rawJSON(text: string): RawNumber; isRawJSON(value: unknown): boolean };

const MAY_HOLD_LONG_INTEGER = /[:,[]\s*-?\d{16}/;

export function isRawNumber(value: unknown): value is RawNumber {
  return json.isRawJSON(value);
}

/** A CRD's bounds are floating point on the server too, so they may be rounded. */
export function isSchemaBound(path: FieldPath): boolean {
  return (path.at(-1) === "maximum" || path.at(-1) === "minimum") && path.includes("openAPIV3Schema");
}

/** Not by a reviver, which overflows the stack on nesting that the API server accepts. */
export function parseExactly(text: string): unknown {
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text);
  const tag = crypto.randomUUID();
  const root = [JSON.parse(withLongIntegersQuoted(text, tag))];
  const containers: object[] = [root];
  for (let container; (container = containers.pop());) {
    for (const [key, value] of Object.entries(container)) {
      if (typeof value === "object" && value !== null) containers.push(value);
      else if (typeof value === "string" && value.startsWith(tag)) {
        Reflect.set(container, key, json.rawJSON(value.slice(tag.length)));
      }
    }
  }
  return root[0];
}

function withLongIntegersQuoted(text: string, tag: string): string {
  const token = /"|[-\d][-+.\deE]*/g;
  let [quoted, done] = ["", 0];
  for (let match; (match = token.exec(text));) {
    const [found] = match;
    if (found === '"') token.lastIndex = closingQuote(text, match.index) + 1;
    else if (/^-?[1-9]\d{15,}$/.test(found) && found !== String(Number(found))) {
      quoted += `${text.slice(done, match.index)}"${tag}${found}"`;
      done = token.lastIndex;
    }
  }
  return quoted + text.slice(done);
}

export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === 0x5c) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}
