import assert from "node:assert/strict";
import { compileExpression } from "../../src/manifest/cel.ts";
import { Budget, compileItem, LimitError } from "../../src/manifest/template.ts";

const scope = {
  n: Array.from({ length: 1000 }, (_, index) => index),
  text: "a".repeat(500_000),
  wide: Object.fromEntries(Array.from({ length: 50_000 }, (_, index) => [`k${index}`, index])),
};

/** Binds x0 to `start`, and each further name to `step` of the one before; `end` sees the last as X. */
function repeated(start, step, times, end) {
  let expression = end.replaceAll("X", `x${times}`);
  for (let index = times; index > 0; index--) {
    expression = `cel.bind(x${index}, ${step.replaceAll("X", `x${index - 1}`)}, ${expression})`;
  }
  return `cel.bind(x0, ${start}, ${expression})`;
}

const loop = (body) => `n.all(a, n.all(b, n.all(c, ${body})))`;

// Without the budget, each of these runs for minutes or builds gigabytes.
const runaways = {
  "nested macros": loop("true"),
  "nested macros whose errors are absorbed": `n.exists(a, n.exists(b, n.exists(c, 1 / 0 == 1))) || true`,
  "nested maps": "n.map(a, n.map(b, n.map(c, c)))",
  "string doubling": repeated("'aaaaaaaa'", "X + X + X + X", 18, "X"),
  "list doubling": repeated("[1]", "X + X + X + X", 18, "size(X)"),
  "bytes doubling": repeated("b'aaaa'", "X + X + X + X", 18, "size(X)"),
  "base64 growth": repeated("text", "base64(base64(base64(X)))", 18, "size(X)"),
  "escape growth": repeated(`'"'`, "toJson(toJson(toJson(X)))", 18, "size(X)"),
  "a shared list as the result": repeated("[1]", "[X, X, X, X]", 18, "X"),
  "a shared list as JSON": repeated("[1]", "[X, X, X, X]", 18, "size(toJson(X))"),
  "a shared list as YAML": repeated("[1]", "[X, X, X, X]", 18, "size(toYaml(X))"),
  "a comparison of shared lists": `${repeated("[1]", "[X, X, X, X]", 18, "X")} == ${
    repeated("[1]", "[X, X, X, X]", 18, "X")
  }`,
  "a join with a long separator": "text.split('').join(text)",
  "a join of one string many times": "size(n.map(a, text).join())",
  "a long string many times": "n.map(a, n.map(b, text))",
  "a search that nearly matches": loop("text.lastIndexOf(text.substring(250000) + 'b') < 0"),
  "counting characters": loop("size(text) > 0"),
  "listing keys": loop("wide.exists(k, true)"),
  "membership": loop("!(-1 in n)"),
  "optional indexes": loop("!n[?5000].hasValue()"),
  "a wide regular expression": "text.matches('(a?){1000}b')",
  "many regular expressions": loop("!'x'.matches('(abcdefghij){1000}' + string(c) + string(b))"),
  "ignoring case over wide ranges": loop(`!'x'.matches('(?i)${"[B-𞤊]".repeat(100)}' + string(c))`),
  "regular expressions in a loop": loop("!text.matches('(a|aa)+[^a]')"),
  "the pattern inside duration()": "duration(n.map(a, '11111111111111111111').join())",
  "time zones": loop("timestamp(c).getHours('Europe/Berlin') >= 0"),
  "parsing JSON": loop(`size(bytes('{"a":[' + n.map(i, '{}').join(',') + ']}').json()) > 0`),
  "writing YAML": loop("size(toYaml(n)) > 0"),
};

for (const [name, text] of Object.entries(runaways)) {
  Deno.test(`the budget stops ${name} (case 40)`, () => {
    const expression = compileExpression(text);
    assert.throws(() => expression(scope, new Budget()), { name: "LimitError", message: /CEL cost/ });
  });
}

Deno.test("types that double at each step are refused before they are spelled out (case 40)", () => {
  assert.throws(() => compileExpression(`[1]${".map(x, {x: x})".repeat(30)}`), LimitError);
  assert.throws(() => compileExpression(repeated("1", "{X: X}", 30, "X")), LimitError);
});

Deno.test("a pattern that backtracks for ever in JavaScript just gives its answer (case 40)", () => {
  const expression = compileExpression(`'${"a".repeat(200)}!'.matches('^(a+)+$')`);
  assert.equal(expression({}, new Budget()), false);
});

const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data });

Deno.test("cheap expressions add up over a pass", () => {
  const item = compileItem({ template: configMap({ a: "${{ n.all(a, a != namespace.index - 20000) }}" }) });
  const budget = new Budget();
  assert.throws(() => {
    for (let index = 0; index < 10_000; index++) item.expand({ ...scope, namespace: { index } }, budget);
  }, /CEL cost of one pass/);
});

Deno.test("compiling is paid for too, once for each text (case 40)", () => {
  const compileMany = (textOf) => {
    const budget = new Budget();
    for (let index = 0; index < 5000; index++) {
      compileItem({ template: configMap({ a: textOf(index) }) }, budget);
    }
  };
  const long = (index) => `\${{ [${"1,".repeat(500)}${index}] }}`;
  compileMany(() => long(0));
  compileMany((index) => `\${{ cluster.values.k${index} }}-\${{ cluster.name }}`);
  assert.throws(() => compileMany(long), /CEL cost of one pass/);
  for (const text of ["${{1}}", "$${{"]) {
    assert.throws(() => compileItem({ template: configMap({ a: text.repeat(2_000_000) }) }), LimitError);
  }
});

Deno.test("objects and output are counted over a pass", () => {
  const item = compileItem({ forEach: "n", template: configMap({ a: "${{ text }}" }) });
  assert.throws(() => item.expand(scope, new Budget({ objects: 999 })), /objects .* 999/);
  assert.throws(() => item.expand(scope, new Budget({ outputBytes: 2 ** 20 })), /more than .* 1 MiB/);
});

Deno.test("a 220 KB trust bundle fits 1,000 times, and output that would fill the pod does not (case 40)", () => {
  const expand = (a, text) =>
    compileItem({ forEach: "n", template: configMap({ a }) }).expand({ ...scope, text }, new Budget());
  assert.equal(expand("${{ text }}", "a".repeat(220_000)).length, 1000);
  for (const text of ["a".repeat(300_000), "€".repeat(100_000), "\u0001".repeat(50_000)]) {
    assert.throws(() => expand("${{ text }}", text), /more than .* 256 MiB/);
    assert.throws(() => expand(text, ""), /more than .* 256 MiB/);
  }
  const template = { ...configMap(undefined), kind: "Secret", stringData: { a: "a".repeat(100_000) } };
  assert.throws(() => compileItem({ forEach: "n", template }).expand(scope, new Budget()), LimitError);
});

Deno.test("one object cannot grow by repeating a large value", () => {
  const item = compileItem({ template: configMap({ a: "${{ text }}".repeat(1000) }) });
  assert.throws(() => item.expand(scope, new Budget()), LimitError);
});

Deno.test("an ordinary template fits the budget for 10,000 namespaces", () => {
  const item = compileItem({
    template: configMap({
      ...Object.fromEntries(
        scope.n.slice(0, 10).map((n) => [`k${n}`, "${{ namespace.name }}.${{ cluster.name }}"]),
      ),
      tier: "${{ namespace.labels.?tier.orValue('none').upperAscii() }}",
      prod: "${{ string(namespace.name.matches('^prod-[a-z]+$')) }}",
      shared: "${{ toYaml(cluster.values) }}",
    }),
  });
  const cluster = { name: "shop", values: { list: scope.n } };
  const budget = new Budget();
  for (let index = 0; index < 10_000; index++) {
    const [object] = item.expand({ cluster, namespace: { name: `n${index}`, labels: {} } }, budget);
    assert.equal(object.data.k9, `n${index}.shop`);
  }
});
