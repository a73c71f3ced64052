import { toJsonSchema } from "@valibot/to-json-schema";
import type * as v from "valibot";
import { apiError } from "../../api/hub-api-views.ts";
import { type Route, routes } from "../../api/hub-api.ts";
import { VERSION } from "../../version.ts";

type JsonSchema = ReturnType<typeof toJsonSchema>;

/** Rules that JSON Schema cannot say are left out; the hub still checks them. */
function schemaOf(schema: v.GenericSchema): JsonSchema {
  const { $schema: _, ...rest } = toJsonSchema(schema, { errorMode: "ignore", target: "draft-2020-12" });
  return rest;
}

function json(schema: object): object {
  return { "application/json": { schema } };
}

function operationOf(name: string, { method, path, role, summary, input, output }: Route): object {
  const { properties = {}, required = [], ...rest } = schemaOf(input);
  const inPath = (field: string): boolean => path.split("/").includes(`:${field}`);
  const inBody = (field: string): boolean => method !== "GET" && !inPath(field);
  const fields = Object.entries(properties);
  const body = {
    ...rest,
    properties: Object.fromEntries(fields.filter(([field]) => inBody(field))),
    required: required.filter(inBody),
  };
  return {
    operationId: name,
    summary,
    description: `Needs the role ${role} or above.`,
    parameters: fields.filter(([field]) => !inBody(field)).map(([field, schema]) => (
      { name: field, in: inPath(field) ? "path" : "query", required: required.includes(field), schema }
    )),
    ...fields.some(([field]) => inBody(field)) &&
      { requestBody: { required: body.required.length > 0, content: json(body) } },
    responses: {
      200: { description: "Done", content: json(schemaOf(output)) },
      default: { description: "Refused", content: json({ $ref: "#/components/schemas/Error" }) },
    },
  };
}

let document: object | undefined;

export function openApiDocument(): object {
  if (document) return document;
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, route] of Object.entries<Route>(routes)) {
    (paths[route.path.replace(/:(\w+)/g, "{$1}")] ??= {})[route.method.toLowerCase()] = operationOf(
      name,
      route,
    );
  }
  return document = {
    openapi: "3.1.0",
    info: { title: "Farspoke hub", version: VERSION },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: { Error: schemaOf(apiError) },
    },
  };
}
