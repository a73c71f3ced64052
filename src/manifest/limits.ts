import { LimitError, type Place } from "./errors.ts";

/** Bytes in one file, stream or Secret key. */
export const MAX_INPUT_BYTES = 64 * 2 ** 20;

/** Maps and lists inside one another. */
export const MAX_DEPTH = 128;

/** What YAML aliases may add to one input: a byte for each character, and 16 for each value. */
export const MAX_ALIAS_BYTES = 32 * 2 ** 20;

/** Keys and values in one input. */
export const MAX_VALUES = 5_000_000;

/** What a document counts as, beside its content. */
export const DOCUMENT_VALUES = 20;

/** Entries of maps and lists in one YAML document, or one item of a List: the parser needs 1 KB for each. */
export const MAX_YAML_ENTRIES = 250_000;

export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep`;

export function formatBytes(bytes: number): string {
  return bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20} MiB` : `${bytes} bytes`;
}

/** What reading one input has used so far. */
export interface Usage {
  values: number;
  aliasBytes: number;
  /** Characters parsed a second time for the sake of loose indentation. */
  reparsed: number;
}

export function newUsage(): Usage {
  return { values: 0, aliasBytes: 0, reparsed: 0 };
}

export function countValues(usage: Usage, count: number, { source, line }: Place): void {
  if ((usage.values += count) <= MAX_VALUES) return;
  throw new LimitError(`more than the limit of ${MAX_VALUES} keys and values: split the input`, {
    source,
    line,
  });
}
