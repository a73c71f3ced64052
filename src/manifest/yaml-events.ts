/** YAML text as a flat list of parser events, and the lines that they are on. */
import { type Event, EVENT_ID, getScalarValue, parseEvents, YAMLException } from "js-yaml";
import { type FieldPath, LimitError, ManifestError } from "./errors.ts";
import { countValues, MAX_DEPTH, MAX_YAML_ENTRIES, TOO_DEEP, type Usage } from "./limits.ts";

/** A stretch of an input, and the line that it starts on. */
export interface Excerpt {
  source: string;
  text: string;
  line: number;
}

export interface ParsedYaml extends Excerpt {
  events: Event[];
}

const MOST_REPARSED = 8 * 2 ** 20;

const ADVICE: Record<string, string> = {
  "null byte is not allowed in input": "save the file as UTF-8, or as UTF-16 with a byte-order mark",
  "deficient indentation": "look for an unclosed quote or bracket above, or indent this line",
  "bad indentation of a mapping entry": 'check the indentation, and quote a value that holds ": "',
};

/** What pasting from a page or a chat brings along, and the parser's reasons do not name. */
const PASTED: [RegExp, string][] = [
  [/(^|\n)```/, "remove the Markdown fence (```)"],
  [/(^|\n)[ \t]*\/[/*]/, "JSON has no comments, and YAML's start with #"],
  [/(^|\n *|[:-])\u00A0/, "replace the no-break spaces (U+00A0) with spaces"],
];

/** Counts, before parsing, the marks that can start an entry. Those inside strings count too. */
export function isTooLarge(text: string): boolean {
  if (text.length <= MAX_YAML_ENTRIES) return false;
  const marks = /[,[{]|[-:?](?=\s)/g;
  let count = 0;
  while (marks.test(text)) if (++count > MAX_YAML_ENTRIES) return true;
  return false;
}

export function parseYaml(excerpt: Excerpt, usage: Usage): ParsedYaml {
  let { text } = excerpt;
  if (isTooLarge(text)) {
    const problem = `a document that is not plain JSON exceeds the limit of ${MAX_YAML_ENTRIES} entries`;
    throw new LimitError(`${problem}: split it with ---`, excerpt);
  }
  let first: YAMLException | undefined;
  while (true) {
    try {
      // The parser counts a scalar as a level, and a key as another.
      const events = parseEvents(text, { maxDepth: MAX_DEPTH + 3 });
      countValues(usage, events.length, excerpt);
      return { ...excerpt, text, events };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      first ??= error;
      // kubectl lets a bracket or a quoted string go on at any indentation, which means nothing there.
      const at = error.mark?.position ?? text.length;
      const loose = error.reason === "deficient indentation" && at < text.length;
      usage.reparsed += text.length + 1000;
      if (!loose || usage.reparsed > MOST_REPARSED) throw syntaxError(first, excerpt);
      const start = text.lastIndexOf("\n", at) + 1;
      text = text.slice(0, start) + " ".repeat(64) + text.slice(start);
    }
  }
}

function syntaxError({ reason, mark }: YAMLException, { source, text, line }: Excerpt): ManifestError {
  const place = { source, line: line + (mark?.line ?? 0) };
  if (reason.startsWith("nesting exceeded")) return new LimitError(TOO_DEEP, place);
  // The parser's reasons quote the input only where they speak of a tag.
  const problem = /\btag\b/.test(reason) ? "bad tag: quote a value that starts with !" : reason;
  const nearby = text.split("\n", (mark?.line ?? 0) + 1).slice(-2).join("\n");
  const advice = PASTED.find(([pattern]) => pattern.test(nearby))?.[1] ?? ADVICE[reason];
  return new ManifestError(`not valid YAML or JSON: ${problem}${advice ? `: ${advice}` : ""}`, place);
}

export function offsetOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && "start" in event ? event.start : -1;
}

/** Gives the line of an offset. It goes on from the last one asked for, so a walk forwards is linear. */
export function lineCounter({ text, line: firstLine }: Excerpt): (offset: number) => number {
  let line = firstLine;
  let lineStart = 0;
  let lineEnd = text.indexOf("\n");
  return (offset) => {
    if (offset < lineStart) [line, lineStart, lineEnd] = [firstLine, 0, text.indexOf("\n")];
    while (lineEnd !== -1 && lineEnd < offset) {
      line++;
      lineStart = lineEnd + 1;
      lineEnd = text.indexOf("\n", lineStart);
    }
    return line;
  };
}

interface Outline {
  line: number;
  children?: Map<string, Outline>;
}

/** Finds the line of a field in the `index`th document, or else of the nearest field around it. */
export function fieldLocator(parsed: ParsedYaml, index: number = 0): (path: FieldPath) => number {
  const { events, text } = parsed;
  const lineAt = lineCounter(parsed);
  let next = events.findIndex((event) => event.type === EVENT_ID.DOCUMENT && index-- === 0) + 1;

  function outline(around: number): Outline {
    const event = events[next++]!;
    const line = offsetOf(event) < 0 ? around : lineAt(offsetOf(event));
    if (event.type !== EVENT_ID.MAPPING && event.type !== EVENT_ID.SEQUENCE) return { line };
    const children = new Map<string, Outline>();
    while (events[next]!.type !== EVENT_ID.POP) {
      const key = events[next]!;
      const child = outline(line);
      if (event.type === EVENT_ID.SEQUENCE) children.set(String(children.size), child);
      else {
        const name = key.type === EVENT_ID.SCALAR ? getScalarValue(text, key) : "";
        children.set(name, { ...outline(child.line), line: child.line });
      }
    }
    next++;
    return { line, children };
  }

  const root = outline(parsed.line);
  return (path) => {
    let node = root;
    for (const step of path) {
      const child = node.children?.get(String(step));
      if (!child) break;
      node = child;
    }
    return node.line;
  };
}
