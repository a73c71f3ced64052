import { Option } from "@commander-js/extra-typings";
import { type Cell, printTable } from "./table.ts";
import { note, print, printable } from "./terminal.ts";

export type OutputFormat = "json" | "yaml";

/** `-o json|yaml`; unset means the command's own form, such as a table. */
export function outputOption(): Option<
  "-o, --output <format>",
  undefined,
  undefined,
  undefined,
  false,
  OutputFormat
> {
  return new Option("-o, --output <format>", "print as data").choices(["json", "yaml"] as const);
}

/** Prints `data` as JSON or YAML or, with no format, calls `forPeople`. */
export async function printData(
  data: unknown,
  format: OutputFormat | undefined,
  forPeople?: () => void | Promise<void>,
): Promise<void> {
  if (format === "json") print(JSON.stringify(data, null, 2));
  else if (format === "yaml" || !forPeople) await printYaml([data]);
  else await forPeople();
}

/** Prints `{items}` as JSON or YAML or, with no format, a table. `none` is the note for an empty list. */
export function printList<T>(
  items: T[],
  format: OutputFormat | undefined,
  { header, row, none }: { header: string[]; row: (item: T) => Cell[]; none?: string },
): Promise<void> {
  return printData({ items }, format, () => {
    if (items.length > 0) printTable(header, items.map(row));
    else if (none) note(none);
  });
}

/** Prints a YAML stream that kubectl reads back unchanged. */
export async function printYaml(documents: unknown[]): Promise<void> {
  const { toYaml } = await import("../../manifest/write.ts");
  const texts = documents.map((document) => {
    const yaml = toYaml(document);
    // Escapes mean nothing in YAML's plain strings, but JSON, which is also YAML, reads them back.
    return printable(yaml) === yaml ? yaml : `${JSON.stringify(document, null, 2)}\n`;
  });
  if (texts.length > 0) print(texts.join("---\n").slice(0, -1));
}
