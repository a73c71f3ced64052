/** Bounds the lists of a `Handover`, so that the Bundle that holds them fits into the API server. */
import { MAX_OBJECT_PATTERN_COUNT } from "../api/handover.ts";

/** The maximum total length of the patterns in one list. */
export const MAX_PATTERN_LIST_LENGTH = 300 * 1024;

function isWithinLimits(patterns: readonly string[]): boolean {
  return patterns.length <= MAX_OBJECT_PATTERN_COUNT &&
    patterns.reduce((length, pattern) => length + pattern.length, 0) <= MAX_PATTERN_LIST_LENGTH;
}

/**
 * Sorts and deduplicates the patterns of `release` or `orphan`. A list above the limits is widened to whole
 * kinds in each namespace, then to every object, so that an overflow retains objects and never deletes one.
 * @returns undefined for an empty list.
 */
export function normalizePatterns(patterns: readonly string[]): string[] | undefined {
  if (patterns.length === 0) return undefined;
  const exactPatterns = [...new Set(patterns)].sort();
  if (isWithinLimits(exactPatterns)) return exactPatterns;
  const kindPatterns = [...new Set(exactPatterns.map((pattern) => pattern.replace(/[^/]+$/, "*")))];
  return isWithinLimits(kindPatterns) ? kindPatterns : ["*/*/*"];
}
