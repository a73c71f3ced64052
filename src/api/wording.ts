/** Counts and lists in messages. It runs in browsers too. */

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first `count` in sorted order, without sorting them all. */
export function firstSorted(names: string[], count: number): string[] {
  let first: string[] = [];
  let cutoff: string | undefined;
  for (const name of names) {
    if (cutoff !== undefined && name >= cutoff) continue;
    if (first.push(name) < 2 * count) continue;
    first = first.sort().slice(0, count);
    cutoff = first.at(-1);
  }
  return first.sort().slice(0, count);
}

/** `a, b, c and 4 more`: names for a message. */
export function someOf(names: string[], most: number = 3): string {
  const shown = firstSorted(names, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

/** One UTF-16 unit as `\uXXXX`, which JSON and YAML both read back. */
export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
