/** Object builders for the health tests. */
import type { KubeObject, ObjectMeta } from "../../src/api/object.ts";

/** The parts of an object that a test varies. */
export interface ObjectParts {
  metadata?: Partial<ObjectMeta>;
  spec?: unknown;
  status?: unknown;
}

/** Seeds every property test. */
export const PROPERTY_SETTINGS = { seed: 1, numRuns: 300 };

/** Creates an object at generation 2. `type` is `apiVersion/kind`, such as `apps/v1/Deployment`. */
export function createObject(type: string, { metadata, ...fields }: ObjectParts = {}): KubeObject {
  const separatorIndex = type.lastIndexOf("/");
  return {
    apiVersion: type.slice(0, separatorIndex),
    kind: type.slice(separatorIndex + 1),
    metadata: { name: "orders", generation: 2, ...metadata },
    ...fields,
  };
}

/** Creates a condition from `Type=Status` or `Type=Status:Reason`. */
export function createCondition(text: string, fields: Record<string, unknown> = {}): Record<string, unknown> {
  const [type, status, reason] = text.split(/[=:]/);
  return { type, status, reason, ...fields };
}

/** Creates a condition from each of `texts`, as `createCondition` does. */
export function createConditions(...texts: string[]): Record<string, unknown>[] {
  return texts.map((text) => createCondition(text));
}

/** Creates metadata which records that the spec was last written at `time`. */
export function createSpecWriteMetadata(time: string): Partial<ObjectMeta> {
  return { managedFields: [{ manager: "farspoke", operation: "Apply", time, fieldsV1: { "f:spec": {} } }] };
}
