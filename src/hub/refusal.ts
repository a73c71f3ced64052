export type RefusalStatus = 400 | 401 | 403 | 404 | 409 | 413;

/** The hub's answer to a request that it will not carry out. Its message is safe to show to the caller. */
export class Refusal extends Error {
  constructor(readonly status: RefusalStatus, readonly reason: string, message: string) {
    super(message);
  }
}

export function invalid(message: string): Refusal {
  return new Refusal(400, "Invalid", message);
}

export function notFound(kind: string, name: string): Refusal {
  return new Refusal(404, "NotFound", `${kind} "${name}" was not found`);
}
