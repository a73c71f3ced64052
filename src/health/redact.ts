/**
 * Removes secret values from text. The text is short and the values may be megabytes, so the text is decoded and
 * indexed, and each value is streamed past the index once.
 */
import { type DecodedText, listDecodings } from "./decoded-text.ts";
import { extractFields } from "./secret-fields.ts";

const REPLACEMENT = "[redacted]";
/** Anything shorter occurs in ordinary text, and is never removed. */
const MIN_MATCH_LENGTH = 4;
/** From this length a field is removed inside a word too, and a truncated value needs no ellipsis. */
const DISTINCTIVE_LENGTH = 8;
/** Any substring of a value of this length is removed, wherever it occurs. */
const WINDOW_LENGTH = 16;
const COMMON_LITERAL = /^(?:true|false|null|none)$/i;
/** An ellipsis or the end of the text, optionally after an incomplete character or escape sequence. */
const TRUNCATED_END =
  /[\ufffd\x80-\xff\ud800-\udbff]{0,3}(?:%\w?|\\(?:u\w{0,3})?)?(?:…|\.{3}|["']?\s{0,2}$)/y;
const TRUNCATED_START = /(?<=(?:^|…|\.{3}|: |\n)\ufffd{0,3})/y;
/** A word that also starts or ends a line of a value is usually a key, such as `database`, and not a truncated value. */
const PLAIN_WORD = /^\W?[A-Za-z][a-z]+\W{0,2}$/;
const MESSAGE_SEPARATOR = /[;\n]/y;
const WORD_INTERIOR = /(?<=\p{L})(?=\p{L})|(?<=\d)(?=\d)/uy;
const HASH_BASE = 31;
const HASH_FILTER_SIZE = 2 ** 20;

/** The parts of the values that may occur in the text. */
interface Patterns {
  /** Substrings of `WINDOW_LENGTH`. The strings in the other sets are shorter. */
  windows: Set<string>;
  values: Set<string>;
  fields: Set<string>;
  prefixes: Set<string>;
  suffixes: Set<string>;
}

/**
 * Replaces each of `secretValues` in `text` with `[redacted]`: raw, in base64, URL-escaped or JSON-escaped, and also
 * a single line or field of a value, or a truncated value. Values shorter than four characters and the literals
 * `true`, `false`, `null` and `none` are kept. Time and memory are linear in the size of the arguments.
 * @param secretValues Decoded values, not the base64 of a Secret's `data`. Iterated once.
 */
export function redactSecrets(text: string, secretValues: Iterable<string>): string {
  const decodings = listDecodings(text);
  const patterns = collectPatterns(decodings, secretValues);
  const redactionMask = new Uint8Array(text.length);
  for (const decoding of decodings) {
    for (const [start, end] of findMatches(decoding.text, patterns)) {
      redactionMask.fill(1, decoding.sourceStarts[start], decoding.sourceEnds[end - 1]);
    }
  }
  let result = "";
  for (let index = 0; index < text.length; index++) {
    if (!redactionMask[index]) result += text[index];
    else if (!redactionMask[index - 1]) result += REPLACEMENT;
  }
  // A match may end between the two halves of a surrogate pair.
  return result.toWellFormed();
}

function collectPatterns(decodings: DecodedText[], secretValues: Iterable<string>): Patterns {
  const textGrams = new Set<string>();
  const unmatchedWindows = new Set<string>();
  const hashFilter = new Uint8Array(HASH_FILTER_SIZE);
  for (const { text } of decodings) {
    for (let index = 0; index + MIN_MATCH_LENGTH <= text.length; index++) {
      textGrams.add(text.slice(index, index + MIN_MATCH_LENGTH));
    }
    forEachWindow(text, (hash, start) => {
      hashFilter[hash] = 1;
      unmatchedWindows.add(text.slice(start, start + WINDOW_LENGTH));
    });
  }

  const patterns: Patterns = {
    windows: new Set(),
    values: new Set(),
    fields: new Set(),
    prefixes: new Set(),
    suffixes: new Set(),
  };
  function addPatterns(secret: string, completeMatches: Set<string>): void {
    if (secret.length < MIN_MATCH_LENGTH || COMMON_LITERAL.test(secret.trim())) return;
    const maxLength = Math.min(secret.length, WINDOW_LENGTH - 1);
    if (textGrams.has(secret.slice(0, MIN_MATCH_LENGTH))) {
      if (secret.length < WINDOW_LENGTH) completeMatches.add(secret);
      for (let length = MIN_MATCH_LENGTH; length <= maxLength; length++) {
        patterns.prefixes.add(secret.slice(0, length));
      }
    }
    if (textGrams.has(secret.slice(-MIN_MATCH_LENGTH))) {
      for (let length = MIN_MATCH_LENGTH; length <= maxLength; length++) {
        patterns.suffixes.add(secret.slice(-length));
      }
    }
    forEachWindow(secret, (hash, start) => {
      if (!hashFilter[hash]) return;
      const window = secret.slice(start, start + WINDOW_LENGTH);
      if (unmatchedWindows.delete(window)) patterns.windows.add(window);
    });
  }
  for (const value of secretValues) {
    const trimmedValue = value.trim();
    addPatterns(value, patterns.values);
    if (trimmedValue !== value) addPatterns(trimmedValue, patterns.values);
    for (const field of extractFields(value)) {
      if (field !== trimmedValue) addPatterns(field, patterns.fields);
    }
  }
  return patterns;
}

/** Calls `visit` with the start index and rolling hash, below `HASH_FILTER_SIZE`, of each window of `text`. */
function forEachWindow(text: string, visit: (hash: number, start: number) => void): void {
  let hash = 0;
  let outgoingFactor = 1;
  for (let index = 0; index < text.length; index++) {
    hash = (Math.imul(hash, HASH_BASE) + text.charCodeAt(index)) | 0;
    if (index < WINDOW_LENGTH) outgoingFactor = Math.imul(outgoingFactor, HASH_BASE);
    else hash = (hash - Math.imul(outgoingFactor, text.charCodeAt(index - WINDOW_LENGTH))) | 0;
    if (index + 1 >= WINDOW_LENGTH) visit(hash & (HASH_FILTER_SIZE - 1), index + 1 - WINDOW_LENGTH);
  }
}

/** Yields the start index and exclusive end index of each match. Matches may overlap. */
function* findMatches(text: string, patterns: Patterns): Generator<[number, number]> {
  const matchesAt = (pattern: RegExp, index: number): boolean => {
    pattern.lastIndex = index;
    return pattern.test(text);
  };
  const isBoundary = (index: number): boolean => !matchesAt(WORD_INTERIOR, index);

  for (let start = 0; start + MIN_MATCH_LENGTH <= text.length; start++) {
    if (patterns.windows.has(text.slice(start, start + WINDOW_LENGTH))) yield [start, start + WINDOW_LENGTH];
    for (let end = start + MIN_MATCH_LENGTH; end <= text.length; end++) {
      const prefix = text.slice(start, end);
      if (!patterns.prefixes.has(prefix)) break;
      const isDistinctive = prefix.length >= DISTINCTIVE_LENGTH;
      const isField = patterns.fields.has(prefix) &&
        (isDistinctive || (isBoundary(start) && isBoundary(end)));
      const isTruncated = matchesAt(TRUNCATED_END, end)
        ? isDistinctive || isBoundary(start)
        : isDistinctive && (PLAIN_WORD.test(prefix) ? matchesAt(MESSAGE_SEPARATOR, end) : isBoundary(end));
      const isMatch = patterns.values.has(prefix) || isField || isTruncated;
      if (isMatch) yield [start, end];
    }
  }
  for (let end = MIN_MATCH_LENGTH; end <= text.length; end++) {
    for (
      let start = end - MIN_MATCH_LENGTH;
      start >= 0 && patterns.suffixes.has(text.slice(start, end));
      start--
    ) {
      const isDistinctive = end - start >= DISTINCTIVE_LENGTH;
      const isMatch = matchesAt(TRUNCATED_START, start)
        ? isDistinctive || isBoundary(end)
        : isDistinctive && isBoundary(start) && !PLAIN_WORD.test(text.slice(start, end));
      if (isMatch) yield [start, end];
    }
  }
}
