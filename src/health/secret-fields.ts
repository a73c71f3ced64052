/** Splits a structured secret value into the parts that a program may print separately. */

/** Limits the parsing of JSON that is nested in JSON strings, which keeps the total time linear. */
const MAX_JSON_NESTING = 3;
/** The value in `key=value` or `key: value`, and the password in `scheme://user:password@host`. */
const ASSIGNED_TOKEN = /[=:][ \t]*["']?([^\s"',;&@=:]+)/g;

/** Yields the scalars of a JSON `value`, or else its lines and the values assigned in them. Keys are not yielded. */
export function* extractFields(value: string, nesting = 0): Generator<string> {
  const document = nesting < MAX_JSON_NESTING ? parseJsonDocument(value) : undefined;
  if (!document) {
    for (const [line] of value.matchAll(/[^\r\n]+/g)) yield* extractLineFields(line.trim());
    return;
  }
  const stack: unknown[] = [document];
  while (stack.length > 0) {
    const node = stack.pop();
    if (typeof node === "string") yield* extractFields(node, nesting + 1);
    else if (typeof node === "number") yield String(node);
    else if (typeof node === "object" && node !== null) {
      for (const child of Object.values(node)) stack.push(child);
    }
  }
}

function* extractLineFields(line: string): Generator<string> {
  yield line;
  if (line.startsWith("- ")) yield removeQuotes(line.slice(2));
  const separatorIndex = line.search(/[=:]/);
  if (separatorIndex < 0) return;
  yield removeQuotes(line.slice(separatorIndex + 1));
  for (const [, token = ""] of line.matchAll(ASSIGNED_TOKEN)) yield token;
}

function removeQuotes(text: string): string {
  return text.trim().replace(/^["']|["'][,;]?$/g, "");
}

function parseJsonDocument(value: string): unknown {
  if (!/^\s*[[{]/.test(value)) return undefined;
  try {
    return JSON.parse(value);
  } catch {
    return undefined;
  }
}
