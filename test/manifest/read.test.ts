import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { brotliCompressSync, gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { clusterFanoutSpec } from "../../src/api/fanout.ts";
import { inflate } from "../../src/manifest/inflate.ts";
import { prepareObject } from "../../src/manifest/prepare.ts";
import { ManifestError, MAX_INPUT_BYTES, readDocuments, readObjects } from "../../src/manifest/read.ts";
import { validate } from "../../src/manifest/validate.ts";
import { toYamlStream } from "../support/yaml.ts";

const values = (input) => readDocuments(input, "f").map(({ value }) => value);
const objects = (input) => readObjects(input, "f").map(({ object }) => object);
const settings = { seed: 1, numRuns: 300 };

const configMap = (name) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { a: "é\n😀\n" },
});
const pair = [configMap("a"), configMap("b")];
const yaml = toYamlStream(pair);

Deno.test("a stream gives the same objects however it was saved", () => {
  const utf16 = Buffer.from(`\uFEFF${yaml}`, "utf16le");
  const untyped = pair.map(({ metadata, data }) => ({ metadata, data }));
  for (
    const [name, input] of Object.entries({
      crlf: yaml.replaceAll("\n", "\r\n"),
      mark: Buffer.from(`\uFEFF${yaml}`),
      joinedFilesWithMarks: Buffer.from(pair.map((one) => `\uFEFF---\n${toYamlStream([one])}`).join("")),
      utf16le: utf16,
      utf16be: Buffer.from(utf16).swap16(),
      helm: `---\n# Source: a.yaml\n---\n\n${
        yaml.replace("---", "--- # next\n---")
      }---\n# Source: empty.yaml\n`,
      markers: `%YAML 1.1\n---\n${yaml}...\n`,
      json: pair.map((one) => JSON.stringify(one, null, "\t")).join("\n"),
      jsonWithSeparators: pair.map((one) => JSON.stringify(one)).join("\n---\n"),
      list: toYamlStream([{ apiVersion: "v1", kind: "List", items: pair }, { kind: "List", items: null }]),
      typedList: JSON.stringify({ apiVersion: "v1", kind: "ConfigMapList", items: untyped }),
    })
  ) assert.deepEqual(objects(input), pair, name);
});

Deno.test("objects and their fields know their lines", () => {
  const list = { kind: "List", items: pair };
  for (const text of [yaml, toYamlStream([list]), JSON.stringify(list, null, 2), `# c\n\n---\n${yaml}`]) {
    const lines = text.split("\n");
    const [, second] = readObjects(text, "f");
    assert.equal(
      second.lineOf(["metadata", "name"]),
      lines.findIndex((line) => /name"?: "?b/.test(line)) + 1,
    );
    assert.equal(
      second.lineOf(["metadata", "absent"]),
      lines.findLastIndex((line) => /metadata/.test(line)) + 1,
    );
    const first = lines.findLastIndex((line) => /apiVersion/.test(line)) + 1;
    assert.equal(second.line, text.startsWith("{") ? first - 1 : first);
  }
});

Deno.test("bad input is refused with its line and cause, and without its values (case 21)", () => {
  const head = "apiVersion: v1\nkind: Secret\n";
  for (
    const [input, message] of [
      [`${head}---\n${head}a: s3cret: x`, /^f:6: not valid YAML or JSON: bad indentation/],
      [`${head}a: "s3cret\nb: 1`, /^f:4: not valid YAML or JSON: .*unclosed quote/],
      [`${head}a:\n\tb: s3cret`, /^f:4: .*tab characters/],
      [`${head}a: *s3cret`, /^f:3: a: an alias has no anchor/],
      [`${head}a: &x [*x]`, /^f:3: a\[0\]: an alias has no anchor/],
      [`${head}a: !s3cret!x y`, /^f:3: .*bad tag/],
      [`${head}a: !!int s3cret`, /^f:3: a: the value is not a !!int/],
      [`${head}a: {{ s3cret }}`, /^f:3: a: .*not rendered/],
      [`${head}a: .inf`, /^f:3: a: JSON has no infinity/],
      [`${head}a: 1234567890123456789`, /^f:3: a: an integer this large/],
      ['{"a":\n1234567890123456789}', /^f:2: a: an integer this large/],
      [`${head}kind: s3cret`, /^f:3: kind: given twice .* --- missing/],
      ['{"a": {"b": 1,\n"b": "s3cret"}}', /^f:2: a\.b: given twice/],
      ['{"kind": "A"}\n{"a": "s3cret" "b"}', /^f:2: not valid YAML or JSON/],
      ['{"a":\n["s3cret"', /^f:2: not valid YAML or JSON: unexpected end/],
      [`\`\`\`yaml\n${head}\`\`\``, /^f:1: .*remove the Markdown fence/],
      ['// s3cret\n{"a": 1}', /^f:2: .*JSON has no comments/],
      [`kind:\u00A0s3cret\n${head}`, /^f:2: .*no-break spaces/],
      [`${head}data:\n\u00A0\u00A0a: s3cret`, /^f:4: indented with no-break spaces/],
      ["s3cret", /^f:1: must be a Kubernetes object/],
      ["kind: List\nitems:\n- a: s3cret", /^f:3: kind: is required/],
      ["kind: Secret", /^f:1: apiVersion: is required/],
      [Buffer.from(`${head}a: s3cret\xe9`, "latin1"), /^f:3: not valid UTF-8/],
      [Buffer.from(head, "utf16le"), /^f:1: .*UTF-16 with a byte-order mark/],
    ]
  ) {
    assert.throws(() => objects(input), (error) => {
      assert.match(error.message, message);
      return error instanceof ManifestError && !/s3cret|1234567/.test(error.stack) && !error.cause;
    }, String(input));
  }
});

Deno.test("size, nesting and aliases have limits", () => {
  const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
  const laughs = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  const tower = Array.from({ length: 200 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`);
  for (
    const [input, message] of [
      [new Uint8Array(MAX_INPUT_BYTES + 1), /larger than the limit of 64 MiB/],
      [nested(129), /nested more than 128/],
      [nested(100_000), /nested more than 128/],
      [`[${"1,".repeat(10_000_000)}]`, /limit of 250000 entries/],
      [`items:\n${"- 1\n".repeat(5_000_000)}`, /limit of 250000 entries/],
      [`{"items":[${"{},".repeat(10_000_000)}{}]}`, /limit of 5000000 keys and values/],
      ["{}".repeat(10_000_000), /limit of 5000000 keys and values/],
      ["---\n".repeat(10_000_000), /limit of 5000000 keys and values/],
      ["- ".repeat(100_000), /nested more than 128/],
      [["a0: &a0 x", ...laughs].join("\n"), /aliases expand to more than 32 MiB/],
      [["a0: &a0 x", ...tower].join("\n"), /nested more than 128/],
    ]
  ) assert.throws(() => values(input), { name: "LimitError", message });
  assert.deepEqual(values(nested(128)), [JSON.parse(nested(128))]);
  assert.deepEqual(values(`# YAML\n${nested(128)}`), [JSON.parse(nested(128))]);
});

Deno.test("a List too large to parse at once is read item by item, with its lines", () => {
  const items = Array.from({ length: 300 }, (_, n) => ({ ...configMap(`c${n}`), list: Array(1000).fill(n) }));
  const list = { apiVersion: "v1", items, kind: "List" };
  const indented = toYamlStream([list]);
  const json = JSON.stringify(list, null, 1);
  const repeatsKey = json.replace('"name": "c7"', '"name": "c7", "name": "c7"');
  for (const text of [indented, indented.replace(/^ {2}/gm, ""), json, repeatsKey]) {
    const read = readObjects(text, "f");
    const line = text.split("\n").findIndex((line) => line.includes("c299")) + 1;
    assert.deepEqual(read.map(({ object }) => object), items);
    assert.equal(read[299].lineOf(["metadata", "name"]), line);
    assert.throws(() => objects(text.replace(/"?c299"?/, "*c299")), { line, message: /no anchor/ });
  }
});

Deno.test("an alias is a copy, and no key reaches a prototype", () => {
  const [value] = values("a: &x {__proto__: {polluted: 1}}\nb: *x\nc: {<<: *x}");
  assert.notEqual(value.a, value.b);
  for (const map of Object.values(value)) assert.equal(JSON.stringify(map), '{"__proto__":{"polluted":1}}');
});

const json = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }))
  .map((value) => JSON.parse(JSON.stringify(value)));

Deno.test("any JSON is read back unchanged, as JSON and as YAML", async () => {
  await fc.assert(
    fc.property(fc.array(json, { maxLength: 3 }), fc.constantFrom(0, 2), (documents, indent) => {
      assert.deepEqual(values(documents.map((one) => JSON.stringify(one, null, indent)).join("")), documents);
      assert.deepEqual(values(toYamlStream(documents)), documents);
    }),
    settings,
  );
});

Deno.test("any text gives documents or a ManifestError with a line inside it", async () => {
  const unit = fc.constantFrom(
    ...["\n", "\n", " ", "  ", ": ", "- ", "\t", "\r", "\uFEFF", "\0"],
    ...String.raw`{ } [ ] , " ' \ # &a *a << ? | > ! !!int --- ... % a kind List items "items" 1 0x ~ :`
      .split(" "),
  );
  await fc.assert(
    fc.property(fc.string({ unit, maxLength: 24, size: "max" }), (text) => {
      const lineCount = text.split(/\r\n?|\n/).length;
      try {
        for (const { lineOf } of readDocuments(text, "f")) assert.ok(lineOf(["a", 0]) <= lineCount);
        readObjects(text, "f");
      } catch (error) {
        assert.ok(error instanceof ManifestError, error);
        assert.ok(error.line >= 1 && error.line <= lineCount, error);
      }
    }),
    { ...settings, numRuns: 10_000 },
  );
});

Deno.test("validation lists every problem by line and field, without values", () => {
  const [document] = readDocuments(
    "allNamespaces: s3cret\nresources:\n  - copy: {kind: 123456, apiVersion: v1}\n    bogus: s3cret\nadopt: s3cret\n",
    "f",
  );
  assert.throws(() => validate(clusterFanoutSpec, document.value, document), {
    line: 1,
    message: [
      "f:1: allNamespaces: must be true or false",
      "f:3: resources[0].copy.kind: must be a string: quote it",
      "f:4: resources[0].bogus: unknown field",
      'f:5: adopt: must be "Never" or "Share" or "Own"',
    ].join("\n"),
  });
});

Deno.test("inflating refuses a stream that is cut short, and stops at the limit (case 40)", () => {
  const bytes = Buffer.alloc(2 ** 20, "a");
  for (
    const [key, packed] of [["a.gz", gzipSync(bytes)], ["a.br", brotliCompressSync(bytes)], ["a", bytes]]
  ) {
    assert.ok(bytes.equals(inflate(key, packed, bytes.length)));
    assert.throws(() => inflate(key, packed, bytes.length - 1), { name: "LimitError" }, key);
    if (key === "a") continue;
    for (let length = 0; length < packed.length; length++) {
      assert.throws(() => inflate(key, packed.subarray(0, length)), /not valid/, `${key} cut at ${length}`);
    }
    assert.throws(() => inflate(key, Buffer.from("a: b, not compressed")), /not valid/, key);
  }
});

Deno.test("what `kubectl get` printed is prepared for applying", () => {
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: {
      name: "a",
      uid: "1",
      resourceVersion: "2",
      creationTimestamp: null,
      ownerReferences: [{ uid: "3" }],
      labels: { a: "own", b: "own" },
      annotations: { "kubectl.kubernetes.io/last-applied-configuration": "s3cret" },
    },
    data: { a: "YQ==", b: "YQ==" },
    stringData: { b: "é" },
    status: {},
  };
  const before = structuredClone(secret);
  assert.deepEqual(prepareObject(secret, { commonMetadata: { labels: { b: "common" } } }), {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "a", labels: { a: "own", b: "common" } },
    data: { a: "YQ==", b: "w6k=" },
  });
  assert.deepEqual(secret, before);
  assert.throws(() => prepareObject({ ...secret, stringData: { pin: 123456 } }), {
    message: "Secret/a: stringData.pin: must be a string: quote it",
  });
  assert.throws(() => prepareObject({ ...secret, metadata: {} }), /metadata\.name: is required/);
  assert.throws(() => prepareObject({ ...secret, metadata: { name: "../a" } }), /metadata\.name: must not/);
});
