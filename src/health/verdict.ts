/** The result of a health assessment. */

/** `failed` is reserved for terminal signals. Any problem that a controller may still resolve is `progressing`. */
export type Health =
  | { state: "healthy" }
  | { state: "progressing" | "failed"; reason: string; message: string };

/** The verdict for an object that has reached its desired state. */
export const HEALTHY: Health = Object.freeze({ state: "healthy" });

/** Creates a `progressing` verdict. `reason` defaults to `InProgress`. */
export function createProgressing(message: string, reason = "InProgress"): Health {
  return { state: "progressing", reason, message };
}

/** Creates a `failed` verdict. */
export function createFailed(message: string, reason: string): Health {
  return { state: "failed", reason, message };
}
