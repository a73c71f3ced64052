/** The functions that Farspoke adds to CEL, and those whose library version it replaces. */
import { Buffer } from "node:buffer";
import { Environment } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import type { Budget } from "../budget.ts";
import { LimitError, TemplateError } from "../errors.ts";
import { parseExactly } from "../exact-json.ts";
import { pemBundle } from "../pem.ts";
import { toYaml } from "../write.ts";
import { fromJson, toJson } from "./values.ts";

const MAX_PATTERN_LENGTH = 1024;
const PATTERN_COST = 4096;

const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
};

/** `budget` gives the budget of the evaluation under way. */
export function createEnvironment(budget: () => Budget): Environment {
  const environment = new Environment({
    unlistedVariablesAreDyn: true,
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
    limits: { maxDepth: 64, maxAstNodes: 4096 },
  });
  const functions: Record<string, (argument: never) => unknown> = {
    "toJson(dyn): string": (value: unknown) => JSON.stringify(toJson(value, budget())),
    "toYaml(dyn): string": (value: unknown) => meteredYaml(value, budget()),
    "base64(string): string": (text: string) => Buffer.from(text).toString("base64"),
    "base64(bytes): string": (bytes: Uint8Array) => Buffer.from(bytes).toString("base64"),
    "base64Decode(string): string": base64Decode,
    "pemBundle(string): string": (text: string) => meteredBundle([text], budget()),
    "pemBundle(list): string": (texts: unknown[]) => meteredBundle(texts, budget()),
  };
  for (const [signature, handler] of Object.entries(functions)) {
    environment.registerFunction(signature, handler, { async: false });
  }
  // JSON does not tell 2 from 2.0, so `ratio * 1.5` must work whichever a cluster has.
  for (const [sign, operate] of Object.entries(ARITHMETIC)) {
    for (const signature of [`int ${sign} double: double`, `double ${sign} int: double`]) {
      environment.registerOperator(signature, (left, right) => operate(Number(left), Number(right)));
    }
  }
  return environment;
}

function meteredYaml(value: unknown, budget: Budget): string {
  const json = toJson(value, budget);
  chargeYaml(json, budget, 0);
  return toYaml(json);
}

/** The writer is slow, and indents every line. */
function chargeYaml(value: unknown, budget: Budget, depth: number): void {
  if (typeof value === "string") {
    budget.addCost(20 + value.length / 4);
    budget.addCost(value.split("\n").length * (2 + depth / 8));
  } else budget.addCost(20 + depth);
  if (typeof value !== "object" || value === null) return;
  for (const item of Array.isArray(value) ? value : Object.entries(value).flat()) {
    chargeYaml(item, budget, depth + 1);
  }
}

function base64Decode(text: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(
      Buffer.from(atob(text), "latin1"),
    );
  } catch {
    throw new TemplateError("base64Decode needs UTF-8 text in base64");
  }
}

function meteredBundle(texts: unknown[], budget: Budget): string {
  return pemBundle(texts.map((text) => {
    if (typeof text !== "string") throw new TemplateError("pemBundle needs strings");
    budget.addCost(text.length / 4);
    budget.addCost(text.split("-----BEGIN").length * 1500);
    return text;
  }));
}

const patterns = new WeakMap<Budget, Map<string, RE2JS>>();

/** RE2, as CEL specifies: its time is linear in the text, where JavaScript's can be exponential. */
export function matches(text: string, pattern: string, budget: Budget): boolean {
  const compiled = patterns.get(budget) ?? new Map<string, RE2JS>();
  patterns.set(budget, compiled);
  let expression = compiled.get(pattern);
  if (!expression) {
    if (pattern.length > MAX_PATTERN_LENGTH) {
      throw new LimitError(`a regular expression exceeds the limit of ${MAX_PATTERN_LENGTH} characters`);
    }
    budget.addCost(compilingCost(pattern));
    try {
      compiled.set(pattern, expression = RE2JS.compile(pattern));
    } catch {
      throw new TemplateError("not a valid RE2 regular expression");
    }
  }
  budget.addCost(10 + (text.length + 1) * expression.programSize() / 4);
  return expression.matcher(text).find();
}

function compilingCost(pattern: string): number {
  // Compiling copies what a count repeats, and RE2 lets nested counts multiply to 1,000.
  let repeats = 1;
  for (const [, count] of pattern.matchAll(/(\d+),?\}/g)) {
    repeats = Math.min(1000, repeats * (Number(count) || 1));
  }
  // Ignoring case visits each character of a range, and a Unicode class is a long table.
  const wideRanges = /\(\?[a-zA-Z-]*i/.test(pattern) ? pattern.match(/-(\\x\{|[^ -~])/g)?.length ?? 0 : 0;
  const classes = pattern.match(/\\p/gi)?.length ?? 0;
  return PATTERN_COST * (1 + classes * 4 + wideRanges * 50) + pattern.length * (100 + repeats * 2);
}

/** `bytes.json()`, with the same numbers and maps as a scope has. */
export function parseJson(bytes: Uint8Array, budget: Budget): unknown {
  budget.addCost(bytes.length * 2);
  const converted = fromJson(parseExactly(new TextDecoder().decode(bytes)));
  if (!(converted instanceof Map)) throw new TemplateError("json() needs a JSON object");
  return converted;
}
