/** Where in a document a value is: keys and list positions, from the top. */
export type FieldPath = readonly (string | number)[];

/** `spec.resources[2].metadata.labels["example.com/tier"]` */
export function formatPath(path: FieldPath): string {
  return path.map((step, index) => {
    if (typeof step === "number") return `[${step}]`;
    if (/^[A-Za-z_][\w-]{0,99}$/.test(step)) return index === 0 ? step : `.${step}`;
    return `[${JSON.stringify(step.length > 100 ? `${step.slice(0, 100)}…` : step)}]`;
  }).join("");
}

export interface Place {
  /** A file name, or whatever else names the input. */
  source?: string;
  line?: number;
  path?: FieldPath;
}

export function describeProblem(problem: string, { source, line, path = [] }: Place): string {
  const file = line === undefined ? source : source ? `${source}:${line}` : `line ${line}`;
  return [file, formatPath(path), problem].filter(Boolean).join(": ");
}

/** Bad input, as `file:line: field: problem`. It never quotes a value, which may be a Secret's. */
export class ManifestError extends Error {
  override name = "ManifestError";
  readonly source?: string;
  readonly line?: number;
  readonly path: FieldPath;

  constructor(readonly problem: string, place: Place = {}) {
    super(describeProblem(problem, place));
    this.source = place.source;
    this.line = place.line;
    this.path = place.path ?? [];
  }
}

/** Input or work went past a stated limit. Controllers report it as `LimitExceeded`. */
export class LimitError extends ManifestError {
  override name = "LimitError";
}

/** A template or expression is wrong. The message gives the position, never an operand. */
export class TemplateError extends ManifestError {
  override name = "TemplateError";
}

/** Where something was written, given a path inside it. */
export type Locator = (path: FieldPath) => Place;

/** Runs `work`, and gives a `ManifestError` from it the place that `locate` finds. */
export function located<T>(locate: Locator, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    throw new (error.constructor as typeof ManifestError)(error.problem, locate(error.path));
  }
}
