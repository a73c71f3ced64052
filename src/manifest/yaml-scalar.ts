/** What kubectl makes of an unquoted YAML scalar: neither YAML 1.1's answer nor 1.2's. */

const WORDS = new Map<string, boolean | null | number>([
  ..."y Y yes Yes YES on On ON true True TRUE".split(" ").map((word) => [word, true] as const),
  ..."n N no No NO off Off OFF false False FALSE".split(" ").map((word) => [word, false] as const),
  ...["", "~", "null", "Null", "NULL"].map((word) => [word, null] as const),
]);

const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const INTEGER = /^([-+]?)(0x[0-9a-f]+|0o?[0-7]+|0b[01]+|0|[1-9][0-9]*)$/i;
const SIGNED_BINARY = /^0b(?<sign>[-+])(?<bits>[01]+)$/;
const FLOAT = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?$/i;
const FRACTION = /^\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?$/;
const LONGEST_NUMBER = 400;

/** A `bigint` is an integer that a number cannot hold. */
export function resolvePlainScalar(text: string): string | number | bigint | boolean | null {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (text.charCodeAt(0) > 0x39 || text.length > LONGEST_NUMBER || !/^[-+.0-9]/.test(text)) return text;
  if (NOT_FINITE.test(text)) return NaN;

  const digits = text.replaceAll("_", "");
  const integer = parseInteger(digits);
  if (integer !== undefined) return integer;
  const isFloat = text.startsWith(".") ? FRACTION.test(text) : FLOAT.test(digits);
  return isFloat && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

/** A 64-bit integer, with Go's prefixes. */
function parseInteger(text: string): number | bigint | undefined {
  const match = INTEGER.exec(text.replace(SIGNED_BINARY, "$<sign>0b$<bits>"));
  if (!match) return undefined;
  const magnitude = BigInt(match[2]!.replace(/^0(?=[0-7])/, "0o"));
  const value = match[1] === "-" ? -magnitude : magnitude;
  if (value < -(2n ** 63n) || value >= 2n ** (match[1] ? 63n : 64n)) return undefined;
  return String(Number(value)) === String(value) ? Number(value) : value;
}
