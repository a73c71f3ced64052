/** A CRD with a structural schema. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { object } from "../support/objects.ts";
import type { Site } from "../support/site.ts";

export const WIDGET_API_VERSION = "test.example.com/v1";

const STRING = { type: "string" };
const INTEGER = { type: "integer" };

const SPEC_PROPERTIES = {
  size: INTEGER,
  mode: { ...STRING, default: "auto" },
  note: { ...STRING, nullable: true },
  settings: { type: "object", additionalProperties: STRING },
  selector: { type: "object", additionalProperties: STRING, "x-kubernetes-map-type": "atomic" },
  retry: { type: "object", default: {}, properties: { limit: { ...INTEGER, default: 3 }, delay: STRING } },
  values: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  tags: { type: "array", items: STRING, "x-kubernetes-list-type": "set" },
  extraEnv: { type: "array", items: { type: "object", properties: { name: STRING, value: STRING } } },
  endpoints: {
    type: "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["port", "protocol"],
    items: {
      type: "object",
      required: ["port"],
      properties: { name: STRING, port: INTEGER, protocol: { ...STRING, default: "TCP" }, path: STRING },
    },
  },
  source: {
    type: "object",
    properties: {
      git: { type: "object", properties: { url: STRING, branch: { ...STRING, default: "main" } } },
      image: { type: "object", properties: { reference: STRING } },
    },
    "x-kubernetes-validations": [{ rule: "has(self.git) != has(self.image)", message: "set git or image" }],
  },
  region: {
    ...STRING,
    "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "a Widget stays in its first region" }],
  },
};

const WIDGET_CRD = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.test.example.com", {
  spec: {
    group: "test.example.com",
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: [{
      name: "v1",
      served: true,
      storage: true,
      schema: {
        openAPIV3Schema: {
          type: "object",
          properties: { spec: { type: "object", properties: SPEC_PROPERTIES } },
        },
      },
    }],
  },
});

/** Installs the CRD, and waits until it is served and in the OpenAPI document that kubectl reads. */
export async function installWidgetCrd(site: Site): Promise<void> {
  await site.apply(WIDGET_CRD);
  await waitUntil(async () => {
    await site.client.list({ apiVersion: WIDGET_API_VERSION, kind: "Widget" });
    const { paths } = await site.client.request<{ paths: Record<string, unknown> }>("GET", "/openapi/v3");
    assert.ok(paths[`apis/${WIDGET_API_VERSION}`], `/openapi/v3 does not list ${WIDGET_API_VERSION}`);
  });
}
