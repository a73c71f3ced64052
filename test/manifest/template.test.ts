import assert from "node:assert/strict";
import * as fc from "fast-check";
import { compileExpression } from "../../src/manifest/cel.ts";
import { ManifestError } from "../../src/manifest/errors.ts";
import { readDocuments } from "../../src/manifest/read.ts";
import { Budget, compileItem } from "../../src/manifest/template.ts";

const CANARY = "s3cret-canary";
const scope = {
  cluster: { name: "shop", labels: { region: "eu" }, values: { tills: 4, ratio: 0.5, hosts: ["a", "b"] } },
  namespace: { name: "app", labels: { constructor: "x", namespace: "inner" } },
  secrets: { key: CANARY, pin: 987654321 },
};

const wrap = (value) => ({ apiVersion: "v1", kind: "X", metadata: { name: "a" }, value });
const expand = (value, within = scope) =>
  compileItem({ template: wrap(value) }).expand(within, new Budget())[0].value;
const settings = { seed: 1, numRuns: 300 };

Deno.test("a string that is one expression takes its type; any other stays a string", () => {
  for (
    const [template, expected] of [
      ["${{ namespace.name }}@${{ cluster.name }}", "app@shop"],
      ["${{ cluster.values.tills + 1 }}", 5],
      ["${{ cluster.values.tills / 3 }}", 1],
      ["${{ cluster.values.tills * 1.5 }}", 6],
      ["${{ cluster.values.ratio * 3 }}", 1.5],
      ["${{ string(cluster.values.tills) }}", "4"],
      [" ${{ cluster.values.tills }}", " 4"],
      ["${{ cluster.values.tills > 3 }}", true],
      ["${{ cluster.values }}", scope.cluster.values],
      ["${{ null }}", null],
      ["${{ {'a': {'b': 1}} }}", { a: { b: 1 } }],
      ["${{{'constructor': 1, 2: 'x'}}}", { constructor: 1, 2: "x" }],
      ["${{ {} }}", {}],
      ["${{ '}}' + \"${{\" }}", "}}${{"],
      ["${{ 'namespace' + namespace.labels.namespace + namespace.labels.constructor }}", "namespaceinnerx"],
      [
        "$${{ cluster.name }} ${{ cluster.name }} ${HOME} {{ go }}",
        "${{ cluster.name }} shop ${HOME} {{ go }}",
      ],
      ["${{ cluster.values.?missing.orValue(7) }}", 7],
      ["${{ has(cluster.values.missing) }}", false],
      ["${{ 'region' in cluster.labels && 4 in [cluster.values.tills] }}", true],
      ["${{ cluster.labels == {'region': 'eu'} }}", true],
      ["${{ cluster.values.hosts.map(h, h + '.x').join(',') }}", "a.x,b.x"],
      ["${{ toJson(cluster.values) }}", '{"hosts":["a","b"],"ratio":0.5,"tills":4}'],
      ["${{ toYaml({'on': 'no', 'k': [1]}) }}", '"on": "no"\nk:\n  - 1\n'],
      ["${{ base64('é') + base64Decode('w6k=') }}", "w6k=é"],
      [`\${{ bytes('{"a":1}').json().a + 1 }}`, 2],
      ["${{ 'ABC'.matches('(?i)^abc$') }}", true],
      ["${{ timestamp('2030-01-01T00:00:00Z') + duration('1h') }}", "2030-01-01T01:00:00Z"],
    ]
  ) assert.deepEqual(expand(template), expected, template);
});

Deno.test("a large whole number is an exact int, and a map's order is not its file's", () => {
  const within = { cluster: { values: { zeta: 1e18, alpha: 2 } } };
  assert.equal(expand("${{ string(cluster.values.zeta - 1) }}", within), "999999999999999999");
  assert.equal(expand("${{ toJson(cluster.values) }}", within), '{"alpha":2,"zeta":1000000000000000000}');
});

Deno.test("forEach repeats the template with item", () => {
  const item = compileItem({
    forEach: "cluster.values.hosts",
    template: wrap(["${{ item }}", "${{ namespace.name }}"]),
  });
  assert.deepEqual(item.expand(scope, new Budget()).map(({ value }) => value), [["a", "app"], ["b", "app"]]);
  assert.throws(
    () => compileItem({ forEach: "cluster.name", template: wrap(1) }).expand(scope, new Budget()),
    { message: "forEach: must give a list" },
  );
});

Deno.test("a manifest is never expanded", () => {
  const manifest = wrap("${{ nothing }}");
  assert.deepEqual(compileItem({ manifest }).expand({}, new Budget()), [manifest]);
});

Deno.test("a mistake is an error that gives the field and the position", () => {
  for (
    const [template, message] of [
      ["${{ clustr.name }}", 'unknown name "clustr" at character 5'],
      ["${{ toString }}", 'unknown name "toString" at character 5'],
      ["x ${{ cluster.values.til }}", 'no such key "til" at character 22'],
      ["${{ secrets['other'] }}", /no such key "other"/],
      ["${{ cluster.name + 1 }}", /no such overload: string \+ int/],
      ["${{ nope(1) }}", /no matching overload for 'nope\(int\)'/],
      ["${{ 1 + }}", /not valid CEL/],
      ["${{ }}", /not valid CEL/],
      ["${{ cluster.name }", /no }} closes/],
      ["a${{ cluster.values }}", /a list or a map cannot be part of a string/],
      ["a${{ null }}", /null cannot be part of a string/],
      ["${{ 1.0 / 0.0 }}", /infinite/],
      ["${{ 9007199254740993 }}", /lose digits/],
      ["${{ cluster.?x }}", /orValue/],
    ]
  ) {
    assert.throws(() => expand({ list: [template] }), {
      name: "TemplateError",
      path: ["template", "value", "list", 0],
      problem: message,
    }, template);
  }
  assert.throws(() => expand({ "${{ cluster.name }}": 1 }), /a key cannot hold an expression/);
  assert.throws(() => expand("${{ namespace.name }}", {}), /unknown name "namespace"/);
});

Deno.test("no error holds an operand (case 21)", async () => {
  const operand = fc.constantFrom(
    "secrets.key",
    "secrets.pin",
    "secrets",
    "[secrets.key]",
    "bytes(secrets.key)",
  );
  const unary = fc.constantFrom(
    ..."int uint bool double duration timestamp base64Decode pemBundle size string".split(" ").map((f) =>
      `${f}(A)`
    ),
    ...[
      "A.json()",
      "cluster[A]",
      "cluster.values.hosts[A]",
      "'a'.matches(A + '(')",
      "A * 9223372036854775807",
    ],
    ...[
      "timestamp(0).getHours(A)",
      "'a'.substring(A)",
      "A ? 1 : 2",
      "A.x",
      "{A: 1, A: 2}",
      "-A",
      "A && true",
      "A",
    ],
  );
  await fc.assert(
    fc.property(operand, unary, unary, (a, inner, outer) => {
      try {
        compileExpression(outer.replaceAll("A", `(${inner.replaceAll("A", a)})`))(scope, new Budget());
      } catch (error) {
        assert.ok(error instanceof ManifestError);
        assert.doesNotMatch(`${error.stack} ${error.cause}`, /s3cret|987654321/);
      }
    }),
    { ...settings, numRuns: 2000 },
  );
});

const json = fc.jsonValue({ maxDepth: 3, stringUnit: "grapheme" }).map((value) =>
  JSON.parse(JSON.stringify(value))
);

Deno.test("any JSON value passes through an expression, toJson and toYaml unchanged", async () => {
  await fc.assert(
    fc.property(json, (value) => {
      const [same, asJson, asYaml] = expand(["${{ v }}", "${{ toJson(v) }}", "${{ toYaml({'v': v}) }}"], {
        v: value,
      });
      assert.deepEqual(same, value);
      assert.deepEqual(JSON.parse(asJson), value);
      assert.deepEqual(readDocuments(asYaml, "yaml")[0].value, { v: value });
    }),
    settings,
  );
});

const awkward = fc.string({
  unit: fc.constantFrom("${{", "}}", "$", "{", "}", "'", '"', "\\", "\n", " ", "v", ": "),
});

Deno.test("escaped text comes out as it went in, and a value is never expanded again", async () => {
  await fc.assert(
    fc.property(awkward, awkward, (text, value) => {
      const escaped = text.replaceAll("${{", () => "$${{");
      assert.equal(expand(`${escaped} \${{ v }}`, { v: value }), `${text} ${value}`);
    }),
    settings,
  );
});

Deno.test("any string expands or gives a template error", async () => {
  const unit = fc.constantFrom(
    ..."${{ }} { } [ ] ( ) ' \" ''' r b \\ . ? : , 1 v namespace // \n + has map".split(" "),
  );
  await fc.assert(
    fc.property(fc.string({ unit, maxLength: 14 }), (text) => {
      try {
        expand(`\${{${text}}}`, { v: [1], namespace: {} });
      } catch (error) {
        assert.ok(error instanceof ManifestError, error);
      }
    }),
    { ...settings, numRuns: 3000 },
  );
});
