import { unicodeEscape } from "../api/wording.ts";

/** JSON allows these as they are. YAML refuses them, or takes them for line ends and drops the spaces around. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g;

/** JSON for a server-side apply, whose body the API server reads as YAML. */
export function toApplyJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE_IN_YAML, unicodeEscape);
}
