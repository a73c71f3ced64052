/** Parsers for flag values. Pass one as the third argument of `.option()`. */
import { InvalidArgumentError } from "@commander-js/extra-typings";
import type { Address } from "../../api/address.ts";
import { parseDuration } from "../../api/duration.ts";
import { messageOf } from "../../api/logger.ts";

/** Makes a flag parser of a function that throws on bad text. */
function parsedBy<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(`${messageOf(error)}.`);
    }
  };
}

/** `1h30m` in milliseconds. Give a default as `new Option(...).argParser(durationMs).default(600_000, "10m")`. */
export const durationMs: (text: string) => number = parsedBy(parseDuration);

/** A duration, checked and kept as written. */
export function durationText(text: string): string {
  durationMs(text);
  return text;
}

export function integerFrom(minimum: number): (text: string) => number {
  return (text) => {
    if (/^[0-9]{1,15}$/.test(text) && Number(text) >= minimum) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${minimum} or more.`);
  };
}

/** A flag that may be given many times. */
export function repeated(text: string, earlier: string[] | undefined): string[] {
  return [...earlier ?? [], text];
}

/** A flag that it would be dangerous to guess the meaning of twice. */
export function once(text: string, earlier: string | undefined): string {
  if (earlier === undefined) return text;
  throw new InvalidArgumentError("Give it only once, with commas between its terms.");
}

/** `k=v` or `k=v,k2=v2`; may be given many times. */
export function keyValues(text: string, earlier: Record<string, string> | undefined): Record<string, string> {
  const pairs = text.split(",").map((pair) => {
    const [, key, value] = /^([^=]+)=(.*)$/.exec(pair.trim()) ?? [];
    if (key === undefined) throw new InvalidArgumentError("It must be key=value, such as region=eu.");
    return [key, value!];
  });
  return { ...earlier, ...Object.fromEntries(pairs) };
}

/** `HOST:PORT`, `[IPV6]:PORT`, `:PORT` or `PORT`. */
export function address(text: string): Address {
  const [, ipv6, name, port] = /^(?:(?:\[([^\]]+)\]|([^:]*)):)?([0-9]{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new InvalidArgumentError("It must be HOST:PORT, such as 127.0.0.1:8080 or :8080.");
  }
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}
