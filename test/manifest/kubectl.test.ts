/** Reading and selecting, against the answers of kubectl and the API server. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ManifestError, readObjects } from "../../src/manifest/read.ts";
import { matchesSelector, parseSelector, selectorToString } from "../../src/manifest/selector.ts";
import { toYaml } from "../../src/manifest/write.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { silentLogger } from "../../src/api/logger.ts";
import { startControlPlane } from "../support/control-plane.ts";

const plane = await startControlPlane({ audit: false });
const client = new KubeClient(plane.endpoint, { log: silentLogger });
Deno.test.afterAll(async () => {
  client.close();
  await plane.stop();
});

const wrap = (body) => `apiVersion: example.com/v1\nkind: X\nmetadata: {name: a}\nspec:\n${body}`;
const ours = (text) => JSON.parse(JSON.stringify(readObjects(text, "f")[0].object.spec));
const kubectls = async (text) =>
  JSON.parse(await plane.kubectl(["label", "--local", "-f", "-", "x=y", "-o", "json"], text)).spec;

const scalars = [
  ..."0644 0o644 0O17 089 0x1F 0b11 0b-1 1_000 1e3 1e999 .5 ._5 5. 2024-01-02 12:30 1.10 ~ = <<".split(" "),
  ..."y Y n N yes Yes YES yEs no NO on On off OFF true True tRue null Null NULL".split(" "),
  ...(await fc.sample(
    fc.string({ unit: fc.constantFrom(..."00011789+-._exXobEa:"), minLength: 1, maxLength: 6 }),
    {
      seed: 1,
      numRuns: 5000,
    },
  )).filter((text) => text !== "-" && !text.endsWith(":")),
];

Deno.test("unquoted scalars mean what they mean to kubectl", async () => {
  const text = wrap(scalars.map((scalar) => `- ${scalar}\n`).join(""));
  const [actual, expected] = [ours(text), await kubectls(text)];
  scalars.forEach((scalar, index) => assert.ok(actual[index] === expected[index], scalar));
});

Deno.test("kubectl reads the strings that we write as strings", async () => {
  const spec = { values: scalars, keys: Object.fromEntries(scalars.map((scalar) => [scalar, 1e21])) };
  assert.deepEqual(
    await kubectls(toYaml({ apiVersion: "a/v1", kind: "X", metadata: { name: "a" }, spec })),
    spec,
  );
});

Deno.test("keys, merges, tags and loose indentation mean what they mean to kubectl", async () => {
  const text = wrap(`
  keys: {1: a, 1.50: b, yes: c, 0x10: d, "no": e}
  base: &base {a: 1, b: 1}
  merged:
    a: 2
    <<: *base
    b: 2
  several: {<<: [{a: 3}, *base], "<<": quoted}
  repeated: {a: 1, a: 1}
  tags: [!!str 1, !!int "1", !!float 1, !!binary aGk=, !custom 1, ! 1, !!timestamp 2024-01-02]
  flow: [
    a,
b
  ]
  quoted: "a
b"
  blocks:
  - |+
    kept

  - >-
    folded
    ---
    text
`).replaceAll("\n", "\r\n");
  assert.deepEqual(ours(text), await kubectls(text));
});

const key = fc.constantFrom("a", "b", "example.com/c", "constructor", "in");
const value = fc.constantFrom("", "1", "x", "in");
const labelSets = await fc.sample(fc.dictionary(key, value, { noNullPrototype: true }), {
  seed: 1,
  numRuns: 40,
});
const configMaps = { apiVersion: "v1", kind: "ConfigMap" };
for (const [index, labels] of labelSets.entries()) {
  await client.create({ ...configMaps, metadata: { name: `c${index}`, namespace: "default", labels } });
}

async function selectedByServer(labelSelector) {
  const path = `/api/v1/namespaces/default/configmaps?${new URLSearchParams({ labelSelector })}`;
  const { items } = await client.request("GET", path);
  return items.map(({ metadata }) => metadata.name).sort();
}

const selectedByUs = (selector) =>
  labelSets.flatMap((labels, index) => matchesSelector(selector, labels) ? [`c${index}`] : []).sort();

Deno.test("a selector picks what the API server picks, and survives its text form", async () => {
  const requirement = fc.oneof(
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
    fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.array(value, { minLength: 1 }) }),
  );
  const selector = fc.record({
    matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
    matchExpressions: fc.array(requirement, { minLength: 1, maxLength: 2 }),
  });
  await fc.assert(
    fc.asyncProperty(selector, async (selector) => {
      const text = selectorToString(selector);
      const expected = await selectedByServer(text);
      assert.deepEqual(selectedByUs(selector), expected, text);
      assert.deepEqual(selectedByUs(parseSelector(text)), expected, text);
    }),
    { seed: 1, numRuns: 300 },
  );
});

Deno.test("selector text is accepted, refused and understood as the API server does", async () => {
  const unit = fc.constantFrom(
    "a",
    "b",
    "x",
    "1",
    " ",
    " ",
    ",",
    "=",
    "==",
    "!=",
    "!",
    " in ",
    " notin ",
    "(",
    ")",
  );
  await fc.assert(
    fc.asyncProperty(fc.string({ unit, minLength: 1, maxLength: 7 }), async (text) => {
      fc.pre(text.trim() !== "");
      const expected = await selectedByServer(text).catch((error) => assert.equal(error.code, 400));
      if (expected) assert.deepEqual(selectedByUs(parseSelector(text)), expected);
      else assert.throws(() => parseSelector(text), ManifestError);
    }),
    {
      seed: 1,
      numRuns: 2000,
      examples: [["a in ()"], ["a in (x,,1), b"], ["a = x , !b"], ["a in(x)"], ["a,"]],
    },
  );
});

Deno.test("an empty selector selects nothing and has no text (case 36)", () => {
  assert.equal(matchesSelector({ matchLabels: {} }, { a: "b" }), false);
  assert.throws(() => selectorToString({}), /must not be empty/);
  assert.throws(() => parseSelector(" "), /must not be empty/);
});
