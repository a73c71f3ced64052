/** Failures, with messages that are safe for a status. */
import { messageOf } from "../api/logger.ts";
import { ApiError, InvalidNameError, KindNotFoundError, safeMessageOf } from "../kube/errors.ts";
import { LimitError, ManifestError, TemplateError } from "../manifest/errors.ts";

export interface Failure {
  /** As `Kind/namespace/name`, or a field of the spec. */
  object: string;
  reason: string;
  message: string;
}

/** An error with a status reason. It becomes a `Failure`, an outcome or the agent's state. */
export class ReconcileError extends Error {
  override readonly name = "ReconcileError";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Reasons that may clear without intervention. Any other stalls the resource. */
const TRANSIENT_REASONS = new Set([
  "CleanupFailed",
  "CleanupForbidden",
  "Contested",
  "Forbidden",
  "KindNotFound",
  "NamespaceNotFound",
  "RequestFailed",
  "Terminating",
  "WatchFailed",
]);

/** Reasons that say that an object is someone else's for now. It is watched, and needs no retry. */
const OWNERSHIP_REASONS = new Set(["AlreadyExists", "OwnedByOther", "FieldConflict"]);

/** The server answers 500 to an apply with a value of the wrong type or format, such as the quantity `512MB`. */
const UNDECODABLE_MESSAGE =
  /^failed to create typed patch|unable to convert unstructured object|illegal base64 data/;

export function isTransient({ reason }: Pick<Failure, "reason">): boolean {
  return TRANSIENT_REASONS.has(reason);
}

export function isOwnershipConflict({ reason }: Pick<Failure, "reason">): boolean {
  return OWNERSHIP_REASONS.has(reason);
}

/** With `sensitive`, the server's own words are left out, since they can quote what was sent. */
export function classifyError(error: unknown, sensitive: boolean = false): Omit<Failure, "object"> {
  const message = sensitive ? safeMessageOf(error) : messageOf(error);
  return { reason: getReason(error), message };
}

function getReason(error: unknown): string {
  if (error instanceof ReconcileError) return error.reason;
  if (error instanceof LimitError) return "LimitExceeded";
  if (error instanceof TemplateError) return "TemplateError";
  if (error instanceof ManifestError || error instanceof InvalidNameError) return "InvalidManifest";
  if (error instanceof KindNotFoundError) return "KindNotFound";
  if (!(error instanceof ApiError)) return "RequestFailed";
  if (error.code === 403) return "Forbidden";
  if (error.code === 404 && error.details.kind === "namespaces") return "NamespaceNotFound";
  const invalid = [400, 413, 422].includes(error.code) || UNDECODABLE_MESSAGE.test(error.message);
  return invalid ? "Invalid" : "RequestFailed";
}
