/**
 * Reports whether `text` matches `glob`, in which `*` matches any text. It uses no regular expression, because a
 * tenant's glob could make one backtrack for hours.
 */
export function matchesGlob(glob: string, text: string): boolean {
  const [first = "", ...others] = glob.split("*");
  const last = others.pop();
  if (last === undefined) return text === first;
  let at = text.startsWith(first) ? first.length : Infinity;
  for (const part of others) {
    at = text.includes(part, at) && at <= text.length ? text.indexOf(part, at) + part.length : Infinity;
  }
  return at + last.length <= text.length && text.endsWith(last);
}
