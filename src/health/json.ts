/** Accessors for JSON of unknown shape. Each treats a value of the wrong type as absent. */
import { isRecord } from "../api/object.ts";

/** A JSON object whose fields have not been validated. */
export type JsonRecord = Record<string, unknown>;

/** Returns `value` if it is an object, else an empty object. */
export function readRecord(value: unknown): JsonRecord {
  return isRecord(value) ? value : {};
}

/** Returns the elements of the array `value` that are objects. */
export function readRecords(value: unknown): JsonRecord[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/** Returns `value` if it is a non-empty string. */
export function readString(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Returns `value` as a number if it is a number or a string of decimal digits. */
export function readNumber(value: unknown): number | undefined {
  if (typeof value === "number") return value;
  return typeof value === "string" && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}

/** Whether `value` is absent, `null`, or an empty string, array or object. */
export function isEmpty(value: unknown): boolean {
  if (value === undefined || value === null || value === "") return true;
  return typeof value === "object" && Object.keys(value).length === 0;
}
