/** Takes a `List` apart as text, so that the YAML parser needs memory for only one item at a time. */
import { DOCUMENT_VALUES, MAX_VALUES } from "./limits.ts";
import { type Excerpt, lineCounter } from "./yaml-events.ts";

const MAX_ITEMS = MAX_VALUES / DOCUMENT_VALUES;

export interface SplitList {
  /** The document with its `items` left empty, and its lines where they were. */
  rest: Excerpt;
  /** Each is a list of one. */
  items: Excerpt[];
}

/** For `items` as `kubectl get -o yaml` prints them. */
export function splitYamlList(whole: Excerpt): SplitList | undefined {
  const { source, text } = whole;
  const opening = /(?<=^|\n)items: *\n(?=( {0,8})- )/.exec(text);
  if (!opening) return undefined;
  const lineAt = lineCounter(whole);
  const items: Excerpt[] = [];
  const first = opening.index + opening[0].length;
  const boundary = new RegExp(`\\n(?:(?=${opening[1]}-[ \\n])()|(?=[^ \\n#]))|$`, "g");
  for (let start = first;;) {
    boundary.lastIndex = start;
    const match = boundary.exec(text)!;
    const end = match.index + match[0].length;
    items.push({ source, text: text.slice(start, end), line: lineAt(start) });
    if (items.length > MAX_ITEMS) return undefined;
    if (match[1] === undefined) return { rest: without(whole, first, end), items };
    start = end;
  }
}

/** `bounds` holds the start and the end of each item. Undefined unless there are just commas between them. */
export function splitJsonList(whole: Excerpt, bounds: number[]): SplitList | undefined {
  const { source, text } = whole;
  const [first, last] = [bounds[0], bounds.at(-1)];
  if (first === undefined || bounds.length > 2 * MAX_ITEMS) return undefined;
  if (!text.slice(0, first).trimEnd().endsWith("[") || !/^\s*\]/.test(text.slice(last))) return undefined;
  const lineAt = lineCounter(whole);
  const items: Excerpt[] = [];
  for (let index = 0; index < bounds.length; index += 2) {
    const [start, end] = [bounds[index]!, bounds[index + 1]];
    if (index > 0 && text.slice(bounds[index - 1], start).trim() !== ",") return undefined;
    items.push({ source, text: `[${text.slice(start, end)}]`, line: lineAt(start) });
  }
  return { rest: without(whole, first, last!), items };
}

function without(whole: Excerpt, start: number, end: number): Excerpt {
  const lineAt = lineCounter(whole);
  const blankLines = "\n".repeat(-lineAt(start) + lineAt(end));
  return { ...whole, text: whole.text.slice(0, start) + blankLines + whole.text.slice(end) };
}
