/** Extracts from a CustomResourceDefinition what it declares about the status of its objects. */
import { isRecord, type KubeObject } from "../api/object.ts";
import { readRecord, readRecords, readString } from "./json.ts";
import { splitWords } from "./vocabulary.ts";

/** The properties of one CRD version that affect health. It holds no reference to the CRD. */
export interface CrdVersionSummary {
  /** If false, every status write increments `metadata.generation`. */
  hasStatusSubresource: boolean;
  /** Whether a printer column such as Ready or Phase reads from `status`, so that a controller is expected to write it. */
  hasReadinessColumn: boolean;
  /** The type of the condition that the printer columns present as the object's readiness. */
  readinessConditionType?: string;
}

/** Names of columns that print `True` for a working object, in order of precedence. */
const BOOLEAN_COLUMN_NAMES = [
  "ready",
  "available",
  "healthy",
  "programmed",
  "succeeded",
  "synced",
  "reconciled",
  "established",
  "accepted",
  "valid",
];
const READINESS_COLUMN_NAMES = new Set([...BOOLEAN_COLUMN_NAMES, "health", "phase", "state", "status"]);
const CONDITION_PATH = /^\.status\.conditions\[\?\(@\.type ?== ?["']([^"']+)["']\)\]\.(\w+)$/;

/**
 * Summarizes the version of `crd` that `apiVersion` (`group/version`) names.
 * @returns `undefined` if `crd` does not serve `apiVersion`.
 */
export function summarizeCrdVersion(crd: KubeObject, apiVersion: string): CrdVersionSummary | undefined {
  const spec = readRecord(crd.spec);
  const version = readRecords(spec.versions).find(({ name, served }) =>
    served !== false && `${readString(spec.group)}/${readString(name)}` === apiVersion
  );
  if (!version) return undefined;

  const columns = readRecords(version.additionalPrinterColumns)
    .map(({ name, jsonPath }) => ({
      words: splitWords(readString(name) ?? ""),
      path: readString(jsonPath) ?? "",
    }))
    .filter(({ words, path }) =>
      path.startsWith(".status.") && words.some((word) => READINESS_COLUMN_NAMES.has(word))
    )
    .map(({ words, path }) => {
      const [, conditionType, conditionField] = CONDITION_PATH.exec(path) ?? [];
      return { name: words.join(" "), conditionType, conditionField };
    })
    // A qualified name, such as "Backup Status", may belong to an optional feature.
    .filter(({ name }) =>
      READINESS_COLUMN_NAMES.has(name) || name.startsWith("ready") || name.endsWith("ready")
    );
  const readinessConditionType = BOOLEAN_COLUMN_NAMES.map((expectedName) =>
    columns.find(({ name, conditionType, conditionField }) =>
      conditionType?.toLowerCase() === expectedName || (name === expectedName && conditionField === "status")
    )?.conditionType
  ).find(Boolean);
  return {
    hasStatusSubresource: isRecord(readRecord(version.subresources).status),
    hasReadinessColumn: columns.length > 0,
    ...(readinessConditionType && { readinessConditionType }),
  };
}
