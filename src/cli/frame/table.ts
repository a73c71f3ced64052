import { oneLine, stdout, type Stream, type Style } from "./terminal.ts";

export type Cell = string | number | undefined | { text: string; style?: Style };

/** Aligned columns, one string a row. Empty cells show as `-`; the last column is not padded. */
export function tableLines(header: string[] | undefined, rows: Cell[][], stream: Stream = stdout): string[] {
  const heading = header ? [header.map((text): Cell => ({ text, style: "bold" }))] : [];
  const cells = [...heading, ...rows].map((row) =>
    row.map((cell) => {
      const { text, style } = typeof cell === "object"
        ? cell
        : { text: String(cell ?? ""), style: undefined };
      return { text: oneLine(text) || "-", style };
    })
  );
  const widths: number[] = [];
  for (const row of cells) row.forEach(({ text }, at) => widths[at] = Math.max(widths[at] ?? 0, text.length));
  return cells.map((row) =>
    row.map(({ text, style }, at) =>
      stream.paint(text, style) + (at < row.length - 1 ? " ".repeat(widths[at]! - text.length + 3) : "")
    ).join("")
  );
}

export function printTable(header: string[] | undefined, rows: Cell[][], indent: string = ""): void {
  stdout.write(tableLines(header, rows).map((line) => `${indent}${line}\n`).join(""));
}
