/** Results as data, and as Markdown. */
import { median, percentile } from "./statistics.ts";

export interface Table {
  header: string[];
  rows: string[][];
}

export interface Verdict {
  what: string;
  measured: string;
  target: string;
  met: boolean;
}

export interface Result {
  tables: Table[];
  verdicts: Verdict[];
}

export type Format = (value: number) => string;

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count: Format = (value) => Math.round(value).toLocaleString("en");
export const time: Format = (ms) => ms < 1000 ? `${digits.format(ms)} ms` : `${digits.format(ms / 1000)} s`;
export const megabytes: Format = (bytes) => `${digits.format(bytes / 1e6)} MB`;
export const times: Format = (ratio) => `${ratio.toFixed(2)}×`;
export const percent: Format = (fraction) => `${digits.format(fraction * 100)}%`;

export function atMost(what: string, value: number, limit: number, format: Format): Verdict {
  return { what, measured: format(value), target: `at most ${format(limit)}`, met: value <= limit };
}

export function atLeast(what: string, value: number, limit: number, format: Format): Verdict {
  return { what, measured: format(value), target: `at least ${format(limit)}`, met: value >= limit };
}

export function spread(samples: number[], format: Format = time): string {
  if (samples.length === 1) return "one run";
  return `${format(percentile(samples, 0))} to ${format(percentile(samples, 1))}`;
}

export function latencyTable(subject: string, series: Record<string, number[]>): Table {
  return {
    header: [subject, "Samples", "Median", "p95", "p99", "Spread"],
    rows: Object.entries(series).map(([name, samples]) => [
      name,
      count(samples.length),
      time(median(samples)),
      time(percentile(samples, 0.95)),
      time(percentile(samples, 0.99)),
      spread(samples),
    ]),
  };
}

export function verdictTable(verdicts: Verdict[]): Table {
  return {
    header: ["Measure", "Figure", "Target", "Verdict"],
    rows: verdicts.map(({ what, measured, target, met }) => [what, measured, target, met ? "met" : "MISSED"]),
  };
}

export function markdown({ header, rows }: Table): string {
  const widths = header.map((title, column) =>
    Math.max(3, title.length, ...rows.map((row) => row[column]?.length ?? 0))
  );
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${widths.map((width, column) => (row[column] ?? "").padEnd(width)).join(" | ")} |`)
    .join("\n");
}

/** Progress goes to stderr, so that stdout is only the report. */
export function progress(text: string): void {
  console.error(`  ${text}`);
}
