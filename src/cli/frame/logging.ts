import { Option } from "@commander-js/extra-typings";
import type { LogRecord } from "@logtape/logtape";
import { type LogFields, type Logger, messageOf } from "../../api/logger.ts";
import { oneLine, printable, stderr, type Style } from "./terminal.ts";

type LogLevel = keyof Logger;
type LogFormat = "text" | "json";

export interface LogOptions {
  logLevel?: LogLevel;
  logFormat?: LogFormat;
}

export function logLevelOption(): Option<
  "--log-level <level>",
  undefined,
  undefined,
  undefined,
  false,
  LogLevel
> {
  return new Option("--log-level <level>", "the least that is logged; info unless set")
    .choices(["debug", "info", "warn", "error"] as const);
}

export function logFormatOption(): Option<
  "--log-format <format>",
  undefined,
  undefined,
  undefined,
  false,
  LogFormat
> {
  return new Option("--log-format <format>", "text on a terminal and json elsewhere, unless set")
    .choices(["text", "json"] as const);
}

/** A Logger that writes to stderr, one line a record. */
export async function createLogger({ logLevel = "info", logFormat }: LogOptions = {}): Promise<Logger> {
  const { configureSync, getLogger } = await import("@logtape/logtape");
  const format = (logFormat ?? (stderr.interactive ? "text" : "json")) === "text" ? textLine : jsonLine;
  configureSync({
    reset: true,
    sinks: { stderr: (record: LogRecord): void => stderr.write(`${format(record)}\n`) },
    loggers: [
      { category: "farspoke", lowestLevel: logLevel === "warn" ? "warning" : logLevel, sinks: ["stderr"] },
      { category: ["logtape", "meta"], lowestLevel: "warning", sinks: ["stderr"] },
    ],
  });
  const logger = getLogger("farspoke");
  // LogTape reads braces in a message as placeholders.
  const at = (level: LogLevel) => (message: string, fields: LogFields = {}): void =>
    logger[level](message.replace(/[{}]/g, "$&$&"), fields);
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

function toJson(value: unknown): string {
  return JSON.stringify(
    value,
    (_key, inner) => inner instanceof Error || typeof inner === "bigint" ? messageOf(inner) : inner,
  );
}

function levelOf({ level }: LogRecord): string {
  return level === "warning" ? "warn" : level;
}

function jsonLine(record: LogRecord): string {
  const head = { time: new Date(record.timestamp), level: levelOf(record), msg: record.message.join("") };
  return printable(toJson({ ...head, ...record.properties, ...head }));
}

const LEVEL_STYLES: Record<string, Style> = { debug: "dim", info: "cyan", warn: "yellow", error: "red" };

function textLine(record: LogRecord): string {
  const level = levelOf(record);
  const fields = Object.entries(record.properties).filter(([, value]) => value !== undefined).map((
    [key, value],
  ) => `${stderr.paint(`${key}=`, "dim")}${oneLine(toJson(value).replace(/^"([^\s"\\]+)"$/, "$1"))}`);
  return [
    stderr.paint(new Date(record.timestamp).toTimeString().slice(0, 8), "dim"),
    stderr.paint(level.toUpperCase().padEnd(5), LEVEL_STYLES[level]),
    oneLine(record.message.join("")),
    ...fields,
  ].join(" ");
}
