/** CustomResourceDefinitions, derived from the schemas. */
import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { VERSION } from "../version.ts";
import { EDGE_KINDS, type EdgeKind, type PrinterColumn } from "./kinds.ts";
import { ANNOTATION, GROUP } from "./names.ts";
import type { KubeObject, ObjectRef } from "./object.ts";

export const CRD_TYPE = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" } as const;

const READY = '.status.conditions[?(@.type=="Ready")]';
const READY_COLUMNS: PrinterColumn[] = [
  { name: "Ready", type: "string", jsonPath: `${READY}.status` },
  { name: "Reason", type: "string", jsonPath: `${READY}.reason` },
];

export function crdRefOf({ plural }: EdgeKind): ObjectRef {
  return { ...CRD_TYPE, name: `${plural}.${GROUP}` };
}

export function crds(): KubeObject[] {
  return EDGE_KINDS.map(crdOf);
}

function crdOf(edgeKind: EdgeKind): KubeObject {
  const { apiVersion, kind, plural, shortName, namespaced, description, spec, status, columns } = edgeKind;
  const hasRequiredFields = !v.is(spec, {});
  return {
    ...CRD_TYPE,
    metadata: { name: crdRefOf(edgeKind).name, annotations: { [ANNOTATION.version]: VERSION } },
    spec: {
      group: GROUP,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: {
        kind,
        plural,
        singular: kind.toLowerCase(),
        shortNames: [shortName],
        categories: ["farspoke"],
      },
      versions: [{
        name: apiVersion.split("/")[1],
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          ...READY_COLUMNS,
          ...columns,
          { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
          { name: "Message", type: "string", jsonPath: `${READY}.message`, priority: 1 },
        ],
        schema: {
          openAPIV3Schema: {
            type: "object",
            description,
            ...(hasRequiredFields && { required: ["spec"] }),
            properties: {
              spec: { ...structuralSchema(spec), ...(!hasRequiredFields && { default: {} }) },
              // So that kstatus tools wait for the first pass.
              status: { ...structuralSchema(status), default: { observedGeneration: -1 } },
            },
          },
        },
      }],
    },
  };
}

/** OpenAPI as Kubernetes takes it, with each `rule` as a CEL validation. */
function structuralSchema(schema: v.GenericSchema): JsonSchema {
  return toJsonSchema(schema, {
    target: "openapi-3.0",
    overrideSchema({ valibotSchema: { type }, jsonSchema }): JsonSchema | undefined {
      if (type === "strict_object") delete jsonSchema.additionalProperties;
      if (type === "loose_object") {
        Object.assign(jsonSchema, { "x-kubernetes-preserve-unknown-fields": true });
      }
      // The server would drop a null value, and so widen a selector. Kept, it is refused by name.
      if (type === "record") Object.assign(jsonSchema.additionalProperties!, { nullable: true });
      if (jsonSchema.required?.length === 0) delete jsonSchema.required;
      return jsonSchema;
    },
    overrideAction({ valibotAction, jsonSchema }): JsonSchema | undefined {
      if (!("cel" in valibotAction && "message" in valibotAction)) return undefined;
      const { "x-kubernetes-validations": rules = [] } = jsonSchema as Record<string, unknown[]>;
      const added = { rule: valibotAction.cel, message: valibotAction.message };
      return Object.assign(jsonSchema, { "x-kubernetes-validations": [...rules, added] });
    },
  });
}
