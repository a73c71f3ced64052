/** Checks a value against a schema, with errors that name the place and never the value. */
import * as v from "valibot";
import { describeProblem, type FieldPath, ManifestError, type Place } from "./errors.ts";
import type { Origin } from "./read.ts";

const MAX_PROBLEMS = 10;

const TYPE_NAMES: Record<string, string> = {
  Object: "a map",
  Array: "a list",
  string: "a string",
  number: "a number",
  boolean: "true or false",
};

/**
 * The schema's output, or a `ManifestError` with one `file:line: field: problem` a line.
 * `origin` is what `readDocuments` or `readObjects` gave, or just a name for the value;
 * `at` is where in it the value lies.
 */
export function validate<S extends v.GenericSchema>(
  schema: S,
  value: unknown,
  origin?: Origin | string,
  at: FieldPath = [],
): v.InferOutput<S> {
  const result = v.safeParse(schema, value, { message: explain, abortPipeEarly: true });
  const list = result.success ? listTakenForMap(value, result.output) : undefined;
  if (result.success && !list) return result.output;

  function placeOf(path: FieldPath): Place {
    return typeof origin === "object"
      ? { source: origin.source, line: origin.lineOf(path), path }
      : { source: origin, path };
  }

  const problems = result.issues?.flatMap((issue) => problemsOf(issue, at)) ??
    [{ message: "must be a map", path: [...at, ...list!] }];
  const [first, ...others] = problems.slice(0, MAX_PROBLEMS);
  const lines = others.map(({ message, path }) => describeProblem(message, placeOf(path)));
  if (problems.length > MAX_PROBLEMS) lines.push(`and ${problems.length - MAX_PROBLEMS} more problems`);
  throw new ManifestError([first!.message, ...lines].join("\n"), placeOf(first!.path));
}

/** Valibot takes a list for an object whose fields are all optional. */
function listTakenForMap(input: unknown, output: unknown): FieldPath | undefined {
  if (input === output || typeof input !== "object" || typeof output !== "object" || !input || !output) {
    return undefined;
  }
  const isList = Array.isArray(input);
  if (isList && !Array.isArray(output)) return [];
  for (const [key, child] of Object.entries(input)) {
    const path = listTakenForMap(child, Reflect.get(output, key));
    if (path) return [isList ? Number(key) : key, ...path];
  }
  return undefined;
}

function problemsOf(issue: v.GenericIssue, around: FieldPath): { message: string; path: FieldPath }[] {
  const path = [
    ...around,
    ...(issue.path ?? []).map(({ key }) => typeof key === "number" ? key : String(key)),
  ];
  // Of a union's alternatives, those that got inside the value say the most.
  const inner = issue.issues?.filter((candidate) => candidate.path) ?? [];
  return inner.length > 0 ? problemsOf(inner[0]!, path) : [{ message: issue.message, path }];
}

/** Stands in for valibot's own messages, which quote what they received. */
function explain({ kind, type, expected, input, requirement }: v.GenericIssue): string {
  if (kind === "schema") {
    if (expected === "never") return "unknown field";
    if (input === undefined) return "is required";
    if (!expected || expected === "unknown") return "is not valid";
    const names = expected.replace(/^\(|\)$/g, "").split(" | ").map((name) => TYPE_NAMES[name] ?? name);
    const scalar = typeof input === "number" || typeof input === "boolean";
    const advice = input === null ? ", not empty" : expected === "string" && scalar ? ": quote it" : "";
    return `must be ${names.join(" or ")}${advice}`;
  }
  const unit = typeof input === "string" ? "characters" : "items";
  switch (type) {
    case "min_length":
    case "non_empty":
      return Number(requirement ?? 1) === 1
        ? "must not be empty"
        : `must have at least ${requirement} ${unit}`;
    case "max_length":
      return `must have at most ${requirement} ${unit}`;
    case "min_value":
      return `must be at least ${requirement}`;
    case "max_value":
      return `must be at most ${requirement}`;
    case "integer":
    case "safe_integer":
      return "must be a whole number";
    case "regex":
      return `must match ${expected}`;
    default:
      return `is not valid (${type.replaceAll("_", " ")})`;
  }
}
