/** The signature of the health rule for a built-in kind. */
import type { KubeObject } from "../api/object.ts";
import type { Condition } from "./conditions.ts";
import type { JsonRecord } from "./json.ts";
import type { Health } from "./verdict.ts";

/** An object whose status is not stale, with its parsed fields. */
export interface RuleInput {
  object: KubeObject;
  spec: JsonRecord;
  status: JsonRecord;
  conditions: Condition[];
  /** For a PersistentVolumeClaim: `volumeBindingMode` of its StorageClass. */
  volumeBindingMode?: string;
}

/** Computes the health of one built-in kind. */
export type HealthRule = (input: RuleInput) => Health;
