/** The null and empty values that Helm templates emit. */
import assert from "node:assert/strict";
import { object, secret } from "../support/objects.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import { toYamlStream } from "../support/yaml.ts";
import { assertIdempotent, createWorkload, deployBundle, type Fields, getContainer } from "./fixtures.ts";
import { installWidgetCrd, WIDGET_API_VERSION } from "./widget-crd.ts";

const testCluster = await startSite({ audit: false });
Deno.test.afterAll(() => testCluster.stop());
await installWidgetCrd(testCluster);

const DEFAULT_SPEC = { mode: "auto", retry: { limit: 3 } };

const createWidget = (name: string, spec: Fields): LiveObject =>
  object(WIDGET_API_VERSION, "Widget", `default/${name}`, { spec });

/** Applies each of `specs` in turn to the Widget `name`, and returns its final live spec. */
async function applyWidgetSpecs(name: string, ...specs: Fields[]): Promise<Fields> {
  const widgets = specs.map((spec) => createWidget(name, spec));
  for (const widget of widgets) {
    await assertIdempotent(testCluster, await deployBundle(testCluster, name, [widget]), widget);
  }
  return (await testCluster.get(widgets[0]!)).spec;
}

Deno.test("a custom resource is created without its null fields", async () => {
  const spec = await applyWidgetSpecs("created", { size: 1, extraEnv: null, settings: null });
  assert.deepEqual(spec, { ...DEFAULT_SPEC, size: 1 });
});

Deno.test("a custom resource from secretRefs is created without its null fields", async () => {
  const widget = createWidget("referenced", { extraEnv: null });
  await testCluster.apply(secret("farspoke-system/referenced", { "widget.yaml": toYamlStream([widget]) }));
  await deployBundle(testCluster, "referenced", [], { secretRefs: [{ name: "referenced" }] });
  assert.deepEqual((await testCluster.get(widget)).spec, DEFAULT_SPEC);
});

Deno.test("a custom resource's field is removed when it becomes null", async () => {
  const spec = await applyWidgetSpecs("removed", { extraEnv: [{ name: "A", value: "1" }] }, {
    extraEnv: null,
  });
  assert.deepEqual(spec, DEFAULT_SPEC);
});

Deno.test("a custom resource's field gets its default when it becomes null", async () => {
  assert.deepEqual(await applyWidgetSpecs("defaulted", { mode: "manual" }, { mode: null }), DEFAULT_SPEC);
});

Deno.test("null fields in the items of atomic lists and map lists are dropped", async () => {
  const spec = await applyWidgetSpecs("items", {
    extraEnv: [{ name: "A", value: null }],
    endpoints: [{ port: 80, protocol: null, path: null }],
  });
  assert.deepEqual([spec.extraEnv, spec.endpoints], [[{ name: "A" }], [{ port: 80, protocol: "TCP" }]]);
});

Deno.test("a custom resource keeps the nulls that its schema allows, as with kubectl create", async () => {
  const spec = { note: null, values: { resources: null } };
  const reference = createWidget("by-kubectl", spec);
  await testCluster.plane.kubectl(["create", "--filename=-"], toYamlStream([reference]));
  assert.deepEqual((await testCluster.get(reference)).spec, { ...DEFAULT_SPEC, ...spec });
  assert.deepEqual(await applyWidgetSpecs("nullable", spec), { ...DEFAULT_SPEC, ...spec });
});

Deno.test("a custom resource's map becomes empty", async () => {
  const spec = await applyWidgetSpecs("emptied", { values: { a: 1 }, settings: { a: "1" } }, {
    values: {},
    settings: {},
  });
  assert.deepEqual(spec, { ...DEFAULT_SPEC, values: {}, settings: {} });
});

Deno.test("a Deployment's fields are removed when they become null", async () => {
  const container = { env: [{ name: "A", value: "1" }], resources: { limits: { cpu: "1" } } };
  await deployBundle(testCluster, "built-in", [createWorkload("built-in", { container })]);
  const deployment = createWorkload("built-in", { container: { env: null, resources: null } });
  await assertIdempotent(testCluster, await deployBundle(testCluster, "built-in", [deployment]), deployment);
  const { env, resources } = getContainer(await testCluster.get(deployment));
  assert.deepEqual([env, resources], [undefined, {}]);
});

Deno.test("a Deployment with a null port protocol can be updated", async () => {
  const ports = [{ name: "http", containerPort: 8080, protocol: null }];
  await deployBundle(testCluster, "protocol", [createWorkload("protocol", { container: { ports } })]);
  const updated = createWorkload("protocol", { container: { ports, image: "example.com/app:2" } });
  await deployBundle(testCluster, "protocol", [updated]);
  const container = getContainer(await testCluster.get(updated));
  assert.deepEqual([container.image, container.ports], ["example.com/app:2", [{
    ...ports[0],
    protocol: "TCP",
  }]]);
});

Deno.test("a custom resource with a null port protocol can be updated", async () => {
  const spec = await applyWidgetSpecs(
    "protocol",
    { endpoints: [{ port: 80, protocol: null, path: "/a" }] },
    { endpoints: [{ port: 80, protocol: null, path: "/b" }] },
  );
  assert.deepEqual(spec.endpoints, [{ port: 80, protocol: "TCP", path: "/b" }]);
});
