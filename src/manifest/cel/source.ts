/** The little that must be known of CEL's syntax before the library parses it. */

const QUOTED = String
  .raw`"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'`;
const RAW = String.raw`[bB]?[rR](?:"""[^]*?"""|'''[^]*?'''|"[^"\n]*"|'[^'\n]*')`;
const TOKEN = new RegExp(String.raw`//.*|${RAW}|${QUOTED}|\.\??\s*\w+|\w+|[{}"']`, "g");

export const MAX_EXPRESSION_LENGTH = 16384;

/** `namespace` is a reserved word of CEL. Its stand-in has the same length, so positions hold. */
export const NAMESPACE_STAND_IN = "namespac_";

export function replaceReservedNames(expression: string): string {
  return expression.replace(TOKEN, (token) => token === "namespace" ? NAMESPACE_STAND_IN : token);
}

/** Where the `}}` is that closes the expression which starts at `start`; -1 if there is none. */
export function findExpressionEnd(text: string, start: number): number {
  const rest = text.slice(start, start + MAX_EXPRESSION_LENGTH + 2);
  let depth = 0;
  for (const { 0: token, index } of rest.matchAll(TOKEN)) {
    if (token === '"' || token === "'") return -1;
    if (token === "{") depth++;
    else if (token === "}" && depth-- === 0) return rest[index + 1] === "}" ? start + index : -1;
  }
  return -1;
}
