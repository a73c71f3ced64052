/** Decodes the escapes and base64 in a text, keeping the source range of each decoded character. */

/** One decoding of a source text, or of a part of it. */
export interface DecodedText {
  text: string;
  /** For each index of `text`, the index in the source at which its encoding starts. */
  sourceStarts: number[];
  /** For each index of `text`, the exclusive index in the source at which its encoding ends. */
  sourceEnds: number[];
}

const BACKSLASH_ESCAPE = /\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|[^ux])/g;
const CONTROL_CHARACTERS: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const PERCENT_ESCAPE = /%[\da-fA-F]{2}/g;
const UTF8_SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}/g;
const BASE64_RUN = /([\w+/-]{6,})={0,2}/g;
const BASE64_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const UTF8_DECODER = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * Lists `source` itself, its JSON and URL decodings, and the decodings of each base64 run in those. Their total
 * length is at most a constant multiple of `source.length`.
 */
export function listDecodings(source: string): DecodedText[] {
  const sourceStarts = Array.from({ length: source.length }, (_, index) => index);
  const raw = { text: source, sourceStarts, sourceEnds: sourceStarts.map((index) => index + 1) };
  const unescaped = decodeBackslashes(raw);
  const candidates = [
    raw,
    unescaped,
    // An error message that is quoted in a JSON log line is escaped twice.
    decodeBackslashes(unescaped),
    decodePercentEscapes(raw),
    decodePercentEscapes(replaceMatches(raw, /\+/g, () => " ")),
  ];
  const distinct = candidates.filter(({ text }, index) =>
    candidates.findIndex((other) => other.text === text) === index
  );
  return [...distinct, ...distinct.flatMap(decodeBase64Runs)];
}

function decodeBackslashes(input: DecodedText): DecodedText {
  return replaceMatches(input, BACKSLASH_ESCAPE, (escape) => {
    if (escape.length > 2) return String.fromCharCode(parseInt(escape.slice(2), 16));
    return CONTROL_CHARACTERS[escape.charAt(1)] ?? escape.charAt(1);
  });
}

function decodePercentEscapes(input: DecodedText): DecodedText {
  return decodeUtf8(
    replaceMatches(input, PERCENT_ESCAPE, (escape) => String.fromCharCode(parseInt(escape.slice(1), 16))),
  );
}

/** Decodes the UTF-8 sequences in `input`, which holds one byte in each character. */
function decodeUtf8(input: DecodedText): DecodedText {
  return replaceMatches(
    input,
    UTF8_SEQUENCE,
    (bytes) => UTF8_DECODER.decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))),
  );
}

/** Decodes each run at all four offsets, because the encoded data may start anywhere in it. */
function decodeBase64Runs(input: DecodedText): DecodedText[] {
  return [...input.text.matchAll(BASE64_RUN)].flatMap(({ 0: padded, 1: run = "", index: runStart }) => {
    const digits = Array.from(
      run.replaceAll("-", "+").replaceAll("_", "/"),
      (digit) => BASE64_ALPHABET.indexOf(digit),
    );
    return [0, 1, 2, 3].map((offset) => {
      const output: DecodedText = { text: "", sourceStarts: [], sourceEnds: [] };
      for (let index = offset; index + 1 < digits.length; index++) {
        // A byte spans two digits. The fourth digit of a group starts none.
        const groupIndex = (index - offset) % 4;
        if (groupIndex === 3) continue;
        const bits = (digits[index]! << 6) | digits[index + 1]!;
        const lastIndex = index + 2 === digits.length ? padded.length - 1 : index + 1;
        output.text += String.fromCharCode((bits >> (4 - 2 * groupIndex)) & 0xff);
        output.sourceStarts.push(input.sourceStarts[runStart + index]!);
        output.sourceEnds.push(input.sourceEnds[runStart + lastIndex]!);
      }
      return decodeUtf8(output);
    });
  });
}

function replaceMatches(input: DecodedText, pattern: RegExp, decode: (match: string) => string): DecodedText {
  const sourceStarts: number[] = [];
  const sourceEnds: number[] = [];
  let inputIndex = 0;
  const copyRangesUntil = (endIndex: number): void => {
    for (; inputIndex < endIndex; inputIndex++) {
      sourceStarts.push(input.sourceStarts[inputIndex]!);
      sourceEnds.push(input.sourceEnds[inputIndex]!);
    }
  };
  const text = input.text.replace(pattern, (match: string, matchIndex: number) => {
    copyRangesUntil(matchIndex);
    inputIndex += match.length;
    const decoded = decode(match);
    for (let count = 0; count < decoded.length; count++) {
      sourceStarts.push(input.sourceStarts[matchIndex]!);
      sourceEnds.push(input.sourceEnds[inputIndex - 1]!);
    }
    return decoded;
  });
  copyRangesUntil(input.text.length);
  return { text, sourceStarts, sourceEnds };
}
