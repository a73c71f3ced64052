/** The two output streams. Text from elsewhere goes through `printable` on its way to them. */
import process from "node:process";
import { unicodeEscape } from "../../api/wording.ts";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

export type Style = keyof typeof STYLES;

export interface Stream {
  /** Whether it is a terminal that can redraw lines. */
  readonly interactive: boolean;
  /** Writes `text` as it is. */
  write(text: string): void;
  /** Colours `text`, unless this is no terminal or NO_COLOR is set. */
  paint(text: string, style: Style | undefined): string;
  flush(): Promise<void>;
}

function streamOf(name: "stdout" | "stderr"): Stream {
  let written: Promise<void> | undefined;
  let closed = false;
  const fail = (error: NodeJS.ErrnoException): void => {
    if (closed) return;
    closed = true;
    if (error.code === "EPIPE" || name === "stderr") return;
    note(`error: cannot write the output: ${error.message}\nCheck where it is redirected to.`);
    process.exitCode = 2;
  };
  return {
    get interactive(): boolean {
      return process[name].isTTY === true && process.env.TERM !== "dumb";
    },
    write(text: string): void {
      if (closed) return;
      if (!written) process[name].on("error", fail);
      written = new Promise<void>((resolve) =>
        process[name].write(text, (error) => resolve(error ? fail(error) : undefined))
      ).catch(fail);
    },
    paint(text: string, style: Style | undefined): string {
      return style && this.interactive && !process.env.NO_COLOR
        ? `\x1b[${STYLES[style]}m${text}\x1b[0m`
        : text;
    },
    flush: (): Promise<void> => written ?? Promise.resolve(),
  };
}

export const stdout = streamOf("stdout");
export const stderr = streamOf("stderr");

export async function flush(): Promise<void> {
  await stdout.flush();
  await stderr.flush();
}

const CONTROLS = /(?![\n\t])[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out control and direction-changing characters as `\uXXXX`, which JSON reads back. Keeps \n and \t. */
export function printable(text: string): string {
  return text.replace(CONTROLS, unicodeEscape);
}

/** Like `printable`, on one line, so that the text cannot pass for another row. */
export function oneLine(text: string): string {
  return printable(text.replace(/\r?\n|\t/g, " "));
}

/** Prints data, and a line end, to stdout. */
export function print(text: string, style?: Style): void {
  stdout.write(`${stdout.paint(printable(text), style)}\n`);
}

/** Prints progress or advice, and a line end, to stderr. */
export function note(text: string, style?: Style): void {
  stderr.write(`${stderr.paint(printable(text), style)}\n`);
}
