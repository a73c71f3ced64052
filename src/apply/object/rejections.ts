/** Classifies the API server's reasons for refusing a write. Pure. */
import { hasCode, type StatusCause } from "../../kube/errors.ts";

const IMMUTABLE_MESSAGE =
  /immutable|updates to .* (are )?forbidden|updates to \w+ spec for fields|(may |must |can ?)not (be )?(change|update|modif)/i;
const ADMISSION_MESSAGE = /admission webhook "|ValidatingAdmissionPolicy '/;

/** Returns the causes of a validation error; none for any other error. */
export function listValidationCauses(error: unknown): StatusCause[] {
  if (isAdmissionDenial(error)) return [];
  // The node port allocator runs before validation, and reports an internal error.
  if (hasCode(error, 500) && error.message.includes("duplicate nodePort")) {
    return [{ field: "spec.ports.nodePort", message: "Duplicate value" }];
  }
  return hasCode(error, 422) ? error.details.causes ?? [] : [];
}

/** Returns the message of `cause` without quoted values, which may hold any text. */
export function getCauseReason({ message = "" }: StatusCause): string {
  return message.replace(/"(?:[^"\\]|\\.)*"/g, "");
}

/** Reports whether an admission webhook or policy refused the request. */
export function isAdmissionDenial(error: unknown): boolean {
  return error instanceof Error && ADMISSION_MESSAGE.test(error.message);
}

/** Reports whether an update was refused because it changes a field that cannot be changed. */
export function isImmutableFieldError(error: unknown): boolean {
  return listValidationCauses(error).some((cause) => IMMUTABLE_MESSAGE.test(getCauseReason(cause)));
}

/** Reports whether a Service was refused because another one holds its node port or cluster IP. */
export function isAllocationConflict(error: unknown): boolean {
  return listValidationCauses(error).some(({ message }) => message?.includes("already allocated"));
}

/** Reports whether a create was refused because a quota is exactly used up. */
export function isQuotaExhausted(error: unknown): boolean {
  return hasCode(error, 403) && /exceeded quota: .*, used: (.*), limited: \1$/.test(error.message);
}

/** Reports whether the write could succeed once another object of the same kind is deleted. */
export function isCollision(error: unknown): boolean {
  return isAllocationConflict(error) || isQuotaExhausted(error);
}
