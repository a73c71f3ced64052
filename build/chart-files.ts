import { readFile } from "node:fs/promises";
import { isRecord } from "../src/api/object.ts";
import { ROLES } from "../src/install/roles.ts";
import { readDocuments } from "../src/manifest/read.ts";

const inChart = (path: string): URL => new URL(`chart/${path}`, import.meta.url);

/** The content of each generated JSON file. */
export async function generatedChartFiles(): Promise<Map<URL, unknown>> {
  const [defaults] = readDocuments(await readFile(inChart("values.yaml")), "values.yaml");
  // Helm passes `global` to a chart that is another's dependency.
  const values = isRecord(defaults?.value) && { ...defaults.value, global: {} };
  return new Map<URL, unknown>([
    [inChart("files/roles.json"), ROLES],
    [inChart("values.schema.json"), schemaOf(values)],
  ]);
}

/** Takes the keys and types of the defaults, so that Helm refuses a mistyped value. */
function schemaOf(value: unknown, key?: string): unknown {
  if (Array.isArray(value)) return { type: "array" };
  if (!isRecord(value)) return { type: typeof value === "number" ? "integer" : typeof value };
  const fields = Object.entries(value);
  if (fields.length === 0 || key === "resources") return { type: "object" };
  const properties = Object.fromEntries(fields.map(([name, field]) => [name, schemaOf(field, name)]));
  return { type: "object", additionalProperties: false, properties };
}
