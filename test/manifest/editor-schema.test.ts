import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Ajv } from "ajv";
import { editorSchema } from "../../src/api/editor-schema.ts";
import { readInputs } from "../../src/cli/frame/files.ts";
import { readDocuments } from "../../src/manifest/read.ts";
import { ROOT } from "../support/checkout.ts";

const published = JSON.parse(await readFile(join(ROOT, "docs/farspoke.schema.json"), "utf8"));
const ajv = new Ajv({ strictTypes: false });
const accepts = ajv.compile(published);

Deno.test("the published schema is current", () => {
  const advice = "run: deno run -A src/cli/main.ts schema > docs/farspoke.schema.json && deno fmt docs";
  assert.deepEqual(published, JSON.parse(JSON.stringify(editorSchema())), advice);
});

Deno.test("the schema accepts every example", async () => {
  const inputs = await readInputs([join(ROOT, "examples")]);
  for (const { value, source, line } of inputs.flatMap(({ bytes, source }) => readDocuments(bytes, source))) {
    assert.ok(accepts(value), `${source}:${line}: ${ajv.errorsText(accepts.errors)}`);
  }
});

Deno.test("the schema finds mistakes", () => {
  const document = (kind, spec) => ({
    apiVersion: "farspoke.io/v1alpha1",
    kind,
    metadata: { name: "a" },
    spec,
  });
  assert.ok(accepts(document("Placement", { allClusters: true, resources: [{ file: "*.yaml" }] })));
  for (
    const wrong of [
      document("Fanot", {}),
      document("Bundle", { prune: "yes" }),
      document("ClusterFanout", { resources: [], namespaceSelectors: [{ matchLables: {} }] }),
      document("CAInjection", { targetSelector: { matchLabels: { a: "b" } } }),
      document("Cluster", { offlineAfter: "soon" }),
    ]
  ) assert.equal(accepts(wrong), false, wrong.kind);
});
