/** Label selectors: matching, and kubectl's text form. */
import * as v from "valibot";
import type { Labels } from "../api/object.ts";
import { type LabelSelector, labelSelector } from "../api/selector.ts";
import { ManifestError } from "./errors.ts";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

/** An empty selector matches nothing: it is what a typo turns into. */
export function matchesSelector(selector: LabelSelector, labels: Labels | undefined = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  let empty = matchExpressions.length === 0;
  for (const key in matchLabels) {
    if (labels[key] !== matchLabels[key]) return false;
    empty = false;
  }
  return !empty && matchExpressions.every((requirement) => holds(requirement, labels));
}

export function matchesAnySelector(selectors: readonly LabelSelector[], labels: Labels | undefined): boolean {
  return selectors.some((selector) => matchesSelector(selector, labels));
}

function holds({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const present = Object.hasOwn(labels, key);
  switch (operator) {
    case "Exists":
      return present;
    case "DoesNotExist":
      return !present;
    case "In":
      return present && values.includes(labels[key]!);
    case "NotIn":
      return !present || !values.includes(labels[key]!);
  }
}

/** The form that `labelSelector=` takes. An empty selector throws, since "" would match everything. */
export function selectorToString({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`).sort(),
    ...matchExpressions.map(termOf),
  ];
  if (terms.length === 0) throw new ManifestError("a selector must not be empty");
  return terms.join(",");
}

function termOf({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists") return key;
  if (operator === "DoesNotExist") return `!${key}`;
  return `${key} ${operator.toLowerCase()} (${[...new Set(values)].sort().join(",")})`;
}

const MAX_SELECTOR_LENGTH = 65536;
const WORD = "[^ ,()=!<>]";
const TERM = new RegExp(
  `(?:! ?(?<absent>${WORD}+)|(?<key>${WORD}+)` +
    `(?: ?(?<sign>==?|!=) ?(?<value>${WORD}*)| (?<set>in|notin) ?\\((?<values>[^()]*)\\))?) ?(?:$|, ?(?=.))`,
  "y",
);

/** Parses `tier=app,ring in (a,b),!legacy`, as `kubectl -l` does. An empty selector is an error. */
export function parseSelector(text: string): LabelSelector {
  if (text.length > MAX_SELECTOR_LENGTH) {
    throw new ManifestError(`a selector must have at most ${MAX_SELECTOR_LENGTH} characters`);
  }
  const spaced = text.trim().replace(/\s+/g, " ");
  const source = `selector ${JSON.stringify(spaced.slice(0, 200))}`;
  if (!spaced) throw new ManifestError("a selector must not be empty");

  const equal = new Map<string, string>();
  const others: Requirement[] = [];
  for (TERM.lastIndex = 0; TERM.lastIndex < spaced.length;) {
    const at = TERM.lastIndex;
    const term = TERM.exec(spaced)?.groups;
    if (!term) {
      const forms = "key=value, key!=value, key in (a,b), key notin (a,b), key or !key";
      throw new ManifestError(`expected ${forms} at character ${at + 1}`, { source });
    }
    const { absent, key = "", sign, value = "", set, values } = term;
    if (absent) others.push({ key: absent, operator: "DoesNotExist" });
    else if (set) {
      const listed = values!.split(",").map((item) => item.trim());
      others.push({ key, operator: set === "in" ? "In" : "NotIn", values: listed });
    } else if (!sign) others.push({ key, operator: "Exists" });
    else if (sign !== "!=" && !equal.has(key) && !(key in {}) && key !== "prototype") equal.set(key, value);
    else others.push({ key, operator: sign === "!=" ? "NotIn" : "In", values: [value] });
  }

  const result = v.safeParse(labelSelector, {
    ...(equal.size > 0 && { matchLabels: Object.fromEntries(equal) }),
    ...(others.length > 0 && { matchExpressions: others }),
  });
  if (result.success) return result.output;
  const [{ input, message }] = result.issues;
  throw new ManifestError(typeof input === "string" ? `${JSON.stringify(input)} ${message}` : message, {
    source,
  });
}
