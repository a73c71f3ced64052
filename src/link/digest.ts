import { createHash } from "node:crypto";

/** In base64url. */
export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("base64url");
}
