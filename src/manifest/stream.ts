/** Cuts a YAML or JSON stream into documents, and reads each with the parser that suits it. */
import { isRecord } from "../api/object.ts";
import type { FieldPath } from "./errors.ts";
import { type JsonSpan, splitJson } from "./json-stream.ts";
import { splitJsonList, type SplitList, splitYamlList } from "./large-list.ts";
import { countValues, DOCUMENT_VALUES, newUsage } from "./limits.ts";
import { type Excerpt, fieldLocator, isTooLarge, lineCounter, parseYaml } from "./yaml-events.ts";
import { buildValues } from "./yaml-values.ts";

/** Where something was read from. */
export interface Origin {
  source: string;
  readonly line: number;
  /** The line of a field, or of the nearest field around it. The first call parses the document again. */
  lineOf(path: FieldPath): number;
}

export interface Document extends Origin {
  value: unknown;
}

const SEPARATOR = /(?<=^|\n)\uFEFF?(?:%(?:YAML|TAG) .*\n){0,8}---(?:[ \t]+#.*|[ \t]*)(?=\n|$)/g;

/** `text` has Unix line ends. Empty documents are left out. */
export function readStream(text: string, source: string): Document[] {
  const usage = newUsage();

  function readPart(part: Excerpt): Document[] {
    const spans = splitJson(part, usage);
    if (!spans) return readLoosely(part, splitYamlList);
    const lineAt = lineCounter(part);
    return spans.flatMap((span) => {
      const excerpt = { source, text: part.text.slice(span.start, span.end), line: lineAt(span.start) };
      if (span.value !== undefined) return [jsonDocument(excerpt, span)];
      return readLoosely(excerpt, () => splitJsonList(excerpt, span.items));
    });
  }

  /** The YAML parser also takes over from `JSON.parse`, to read what that would not or to say where it fails. */
  function readLoosely(excerpt: Excerpt, split: (excerpt: Excerpt) => SplitList | undefined): Document[] {
    const list = isTooLarge(excerpt.text) ? split(excerpt) : undefined;
    if (!list) return readYaml(excerpt).filter(({ value }) => value !== null);

    const [rest, ...others] = readYaml(list.rest);
    if (!isRecord(rest?.value) || !("items" in rest.value) || others.length > 0) return readYaml(excerpt);
    const anchors = new Map<string, unknown>();
    rest.value.items = list.items.flatMap((item) => readYaml(item, anchors).flatMap(({ value }) => value));
    return [{ ...rest, lineOf: listLocator(list) }];
  }

  function readYaml(excerpt: Excerpt, anchors?: Map<string, unknown>): Document[] {
    return buildValues(parseYaml(excerpt, usage), usage, anchors)
      .map(({ value, line }, index) => ({ value, source, line, lineOf: lazyLocator(excerpt, index) }));
  }

  // A document at a time, which keeps the parser's memory to that of the largest.
  const lineAt = lineCounter({ source, text, line: 1 });
  const documents: Document[] = [];
  let start = 0;
  function readUpTo(end: number): void {
    const part = { source, text: text.slice(start, end), line: lineAt(start) };
    countValues(usage, DOCUMENT_VALUES, part);
    for (const document of readPart(part)) documents.push(document);
  }
  for (const { index, 0: marker } of text.matchAll(SEPARATOR)) {
    readUpTo(index);
    start = index + marker.length;
  }
  readUpTo(text.length);
  return documents;
}

function jsonDocument(excerpt: Excerpt, { value, items }: JsonSpan): Document {
  let locate: Origin["lineOf"] | undefined;
  function lineOf(path: FieldPath): number {
    if (!locate) {
      const list = splitJsonList(excerpt, items);
      locate = list ? listLocator(list) : lazyLocator(excerpt, 0);
    }
    return locate(path);
  }
  return { value, source: excerpt.source, line: excerpt.line, lineOf };
}

function listLocator({ rest, items }: SplitList): Origin["lineOf"] {
  const locateInRest = lazyLocator(rest, 0);
  return (path) => {
    const [key, index, ...inner] = path;
    const item = key === "items" ? items[Number(index)] : undefined;
    if (!item) return locateInRest(path);
    return inner.length === 0 ? item.line : lazyLocator(item, 0)([0, ...inner]);
  };
}

function lazyLocator(excerpt: Excerpt, index: number): Origin["lineOf"] {
  let locate: Origin["lineOf"] | undefined;
  return (path) => {
    try {
      locate ??= fieldLocator(parseYaml(excerpt, newUsage()), index);
    } catch {
      locate = () => excerpt.line; // JSON that the YAML parser will not take
    }
    return locate(path);
  };
}
