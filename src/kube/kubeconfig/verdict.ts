import { ManifestError } from "../../manifest/errors.ts";

export type RejectionReason =
  | "KubeConfigSecretNotFound"
  | "KubeConfigKeyNotFound"
  | "KubeConfigInvalid"
  | "KubeConfigExecNotAllowed"
  | "KubeConfigAuthProviderNotAllowed"
  | "KubeConfigInsecureTLSNotAllowed"
  | "KubeConfigFileReferenceNotAllowed"
  | "KubeConfigCredentialExpired";

export interface Rejection {
  valid: false;
  reason: RejectionReason;
  /** Names the entry and the field, never a credential. */
  message: string;
}

export type Verdict = { valid: true; reason: "KubeConfigValid"; message: string } | Rejection;

/** Ends a check early; `catchRejection` turns it back into a value. */
export class Rejected extends Error {
  constructor(message: string, readonly reason: RejectionReason = "KubeConfigInvalid") {
    super(message);
  }
}

export function catchRejection<T>(check: () => T): T | Rejection {
  try {
    return check();
  } catch (error) {
    if (error instanceof ManifestError) {
      return { valid: false, reason: "KubeConfigInvalid", message: error.message };
    }
    if (!(error instanceof Rejected)) throw error;
    return { valid: false, reason: error.reason, message: error.message };
  }
}
