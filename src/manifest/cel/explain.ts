/** The library's errors quote operands, which may be a Secret's values. These words stand in for them. */
import { type ASTNode, EvaluationError, ParseError, TypeError as CelTypeError } from "@marcbachmann/cel-js";
import { LimitError, ManifestError, TemplateError } from "../errors.ts";
import { NAMESPACE_STAND_IN } from "./source.ts";

/** Codes whose summaries hold only names of types and functions. */
const SAFE_SUMMARIES = new Set([
  "no_such_overload",
  "no_matching_overload",
  "invalid_condition_type",
  "invalid_logical_operand",
  "invalid_comprehension_range",
  "invalid_macro_argument",
  "incompatible_ternary_branches",
  "incompatible_argument_type",
  "limit_exceeded",
]);

type CelError = EvaluationError | ParseError | CelTypeError;

/** `offset` is how many characters come before the expression in the string that holds it. */
export function explain(error: unknown, offset: number): ManifestError {
  const isCel = error instanceof EvaluationError || error instanceof ParseError ||
    error instanceof CelTypeError;
  const position = ` at character ${offset + (isCel ? error.range?.start ?? 0 : 0) + 1}`;
  if (error instanceof LimitError) return new LimitError(error.problem + position);
  if (error instanceof ManifestError) return new TemplateError(error.problem + position);
  if (!isCel) return new TemplateError(`a function was given a value that it cannot take${position}`);
  return new (error.code === "limit_exceeded" ? LimitError : TemplateError)(problemOf(error) + position);
}

function problemOf(error: CelError): string {
  const { code, summary } = error;
  const node = error.node as ASTNode | undefined;
  if (SAFE_SUMMARIES.has(code)) return summary.replace(/dyn<(\w+)>/g, "$1");
  if (error instanceof ParseError) return `not valid CEL (${code.replaceAll("_", " ")})`;
  if (code === "unknown_variable" && node?.op === "id") return unknownName(node.args);
  // A key is named only when the expression itself spells it.
  if (code === "no_such_key" && node?.op === ".") return `no such key "${node.args[1]}"`;
  if (code === "no_such_key" && node?.op === "[]" && node.args[1].op === "value") {
    return `no such key ${JSON.stringify(String(node.args[1].args))}`;
  }
  return code.replaceAll("_", " ");
}

function unknownName(name: string): string {
  return `unknown name "${name === NAMESPACE_STAND_IN ? "namespace" : name}"`;
}
