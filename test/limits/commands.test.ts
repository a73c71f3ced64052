import assert from "node:assert/strict";
import { runFarspoke } from "../support/farspoke.ts";
import { clusterOf, placementOf } from "../support/hub.ts";
import { configMap } from "../support/objects.ts";
import { capped, MIB } from "./capped.ts";
import { ALIASES, ENDLESS_LOOP, nested, TOO_MANY_OBJECTS } from "./runaways.ts";

const from = await capped();
const placed = (resources) =>
  JSON.stringify(placementOf("p", { resources })) + JSON.stringify(clusterOf("c"));
const render = (stdin, options = { from }) =>
  runFarspoke(["render", "-f", "-", "--cluster", "c", "-o", "json"], { ...options, stdin });

Deno.test("the caps let ordinary input through, and end a process that passes them", async () => {
  const input = placed([{ template: configMap("default/fine") }]);
  assert.match((await render(input)).stdout, /"fine"/);
  assert.equal((await render(input, { from: await capped({ mebibytes: 32 }) })).code, -1);
});

for (
  const [name, input, message] of [
    ["size", () => "#".repeat(64 * MIB + 1), /larger than the limit of 64 MiB/],
    ["nesting in JSON", () => nested(100_000), /nested more than 128/],
    ["nesting in YAML", () => "- ".repeat(100_000), /nested more than 128/],
    ["YAML aliases", () => ALIASES, /aliases expand to more than 32 MiB/],
    ["YAML entries", () => `[${"a,".repeat(20_000_000)}]`, /limit of 250000 entries/],
    ["values", () => `{"items":[${"{},".repeat(20_000_000)}{}]}`, /limit of 5000000 keys and values/],
    ["CEL cost", () => placed(ENDLESS_LOOP), /CEL cost exceeds the limit of 1000000/],
    ["objects", () => placed(TOO_MANY_OBJECTS), /objects of one resource exceed the limit of 200000/],
  ]
) {
  Deno.test(`input past the limit on ${name} is refused under a cap on memory and time`, async () => {
    const { code, stdout, stderr } = await render(input());
    assert.match(stderr, message);
    assert.deepEqual([code > 0, stdout], [true, ""]);
  });
}

Deno.test("a kubeconfig past a limit is rejected under a cap on memory and time", async () => {
  for (
    const [file, stdin, message] of [
      ["/dev/zero", "", /larger than the limit/],
      ["-", "#".repeat(4 * MIB + 1), /larger than the limit/],
      ["-", nested(100_000), /nested more than 128/],
      ["-", ALIASES, /aliases expand/],
    ]
  ) {
    const { code, stdout, stderr } = await runFarspoke(["check-kubeconfig", file], { from, stdin });
    assert.match(stdout + stderr, message);
    assert.ok(code > 0);
  }
});
