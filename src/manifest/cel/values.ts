/** JSON as CEL sees it, and back. Whole numbers are ints; maps are `Map`s, so that any key is safe. */
import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { byText } from "../../api/sorting.ts";
import type { Budget } from "../budget.ts";
import { LimitError, TemplateError } from "../errors.ts";
import { isRawNumber } from "../exact-json.ts";
import { MAX_DEPTH, TOO_DEEP } from "../limits.ts";
import { setField } from "../yaml-values.ts";

export const BYTES_PER_COST = 16;

/** `seen` spares a second conversion of the large things that many scopes share. */
export function fromJson(value: unknown, seen?: WeakMap<object, unknown>, depth: number = 0): unknown {
  if (typeof value === "number") {
    // By its digits, which are what the JSON said.
    return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? BigInt(String(value)) : value;
  }
  if (typeof value !== "object" || value === null) return value;
  if (isRawNumber(value)) return BigInt(value.rawJSON);
  if (depth > MAX_DEPTH) throw new LimitError(TOO_DEEP);
  const cache = depth < 3 ? seen : undefined;
  let converted = cache?.get(value);
  if (converted) return converted;
  if (Array.isArray(value)) converted = value.map((item) => fromJson(item, seen, depth + 1));
  else {
    const map = converted = new Map<string, unknown>();
    // Sorted, so that a file, the hub and the API server give the same result.
    for (const [key, item] of Object.entries(value).sort(byText(([key]) => key))) {
      if (item !== undefined) map.set(key, fromJson(item, seen, depth + 1));
    }
  }
  cache?.set(value, converted);
  return converted;
}

/** Charges as it goes: a small value can hold the same list many times over. */
export function toJson(value: unknown, budget: Budget, depth: number = 0): unknown {
  if (depth > MAX_DEPTH) throw new LimitError(TOO_DEEP);
  budget.addCost(typeof value === "string" ? 1 + value.length / BYTES_PER_COST : 2);
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new TemplateError("the result is infinite or not a number");
    return value;
  }
  if (typeof value === "bigint" || value instanceof UnsignedInt) {
    const number = Number(value.valueOf());
    if (String(number) !== String(value.valueOf())) {
      throw new TemplateError("the result would lose digits: use string()");
    }
    return number;
  }
  if (Array.isArray(value)) return value.map((item) => toJson(item, budget, depth + 1));
  if (value instanceof Map) {
    const map = {};
    for (const [key, item] of value) {
      setField(map, String(toJson(key, budget)), toJson(item, budget, depth + 1));
    }
    return map;
  }
  if (value instanceof Date && !Number.isNaN(value.getTime())) {
    return value.toISOString().replace(".000Z", "Z");
  }
  if (value instanceof Duration) return budget.addCost(200), value.toString();
  if (value instanceof Uint8Array) throw new TemplateError("the result is bytes: use base64() or string()");
  if (value instanceof Optional) throw new TemplateError("the result is optional: use orValue()");
  throw new TemplateError("the result has no JSON form");
}
