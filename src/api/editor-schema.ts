/** One JSON Schema for the files that users write. Rules across fields are left to the CLI and the API server. */
import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { cluster } from "./cluster.ts";
import { objectMeta } from "./fields.ts";
import { EDGE_KINDS } from "./kinds.ts";
import { API_VERSION } from "./names.ts";
import { authoredPlacement } from "./placement.ts";

export function editorSchema(): JsonSchema {
  const documents: Record<string, v.GenericSchema> = { Cluster: cluster, Placement: authoredPlacement };
  for (const { apiVersion, kind, description, spec } of EDGE_KINDS) {
    const document = v.strictObject({
      apiVersion: v.literal(apiVersion),
      kind: v.literal(kind),
      metadata: objectMeta,
      spec: v.is(spec, {}) ? v.optional(spec) : spec,
      status: v.optional(v.unknown()),
    });
    documents[kind] = v.pipe(document, v.description(description));
  }
  const kinds = Object.keys(documents).sort();
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Farspoke",
    // Documents of other groups pass, since they share files with these.
    if: { required: ["apiVersion"], properties: { apiVersion: { const: API_VERSION } } },
    then: {
      required: ["kind"],
      properties: { kind: { enum: kinds } },
      allOf: kinds.map((kind) => ({
        if: { required: ["kind"], properties: { kind: { const: kind } } },
        then: { $ref: `#/definitions/${kind}` },
      })),
    },
    definitions: Object.fromEntries(kinds.map((kind) => [kind, definitionOf(documents[kind]!)])),
  };
}

function definitionOf(document: v.GenericSchema): JsonSchema {
  const { $schema: _, ...definition } = toJsonSchema(document, { errorMode: "ignore", typeMode: "input" });
  return definition;
}
