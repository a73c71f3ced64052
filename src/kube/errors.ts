import { messageOf } from "../api/logger.ts";
import { describeRef, isRecord, type ObjectRef, type ObjectType } from "../api/object.ts";

export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

interface Status {
  reason?: string;
  message?: string;
  details?: { name?: string; kind?: string; causes?: StatusCause[] };
}

/** The API server's refusal. Its message can quote the request: see `withoutValues`. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: number;
  readonly reason: string;
  readonly details: NonNullable<Status["details"]>;

  constructor(code: number, body: unknown) {
    const status: Status = isRecord(body) ? body : {};
    super(status.message ?? `the API server answered ${code}`);
    this.code = code;
    this.reason = status.reason || `HTTP${code}`;
    this.details = status.details ?? {};
  }

  /** What went wrong and in which fields, from those parts of the answer that never hold a value. */
  withoutValues(): string {
    const fields = (this.details.causes ?? []).filter(({ field }) => field).map((
      { field, reason, message },
    ) => `${field} (${message?.includes("immutable") ? "immutable" : reason})`);
    const known = VALUE_FREE_PHRASES.flatMap((phrase) => phrase.exec(this.message) ?? []);
    const evidence = [...new Set([...known, ...fields])].join(", ");
    return `${this.reason}: ${
      evidence || "the server's message is withheld, since it may quote a secret value"
    }`;
  }
}

const VALUE_FREE_PHRASES = [
  /User "[^"]+" cannot \w+ resource "[^"]+" in API group "[^"]*"(?: in the namespace "[^"]+")?/,
  /(?:admission|failed calling) webhook "[^"]+"(?: denied the request)?/,
  /ValidatingAdmissionPolicy '[^']+' with binding '[^']+' denied request/,
  /(?<=: |\n +)\.[\w.\-/]+: (?:field not declared in schema|expected (?:string|numeric|boolean|map|list))/,
  /namespaces "[^"]+" not found/,
  /exceeded quota: [\w.-]+/,
  /illegal base64 data/,
];

/** The cluster does not serve this kind, at least in this version. */
export class KindNotFoundError extends Error {
  override readonly name = "KindNotFoundError";

  constructor({ apiVersion, kind }: ObjectType) {
    super(`the cluster has no kind ${kind} in ${apiVersion}`);
  }
}

/** A name that cannot be part of a request's path. */
export class InvalidNameError extends Error {
  override readonly name = "InvalidNameError";

  constructor(ref: ObjectRef) {
    super(`${describeRef(ref)} is not a valid name`);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** An error as text that is safe to report: the API server's own words can quote a Secret. */
export function safeMessageOf(error: unknown): string {
  return error instanceof ApiError ? error.withoutValues() : messageOf(error);
}
