import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseExactly } from "../../src/manifest/exact-json.ts";
import { readDocuments } from "../../src/manifest/read.ts";

Deno.test("JSON reads and writes back to the digit, whatever its strings and keys hold", () => {
  const integer = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((value) => JSON.rawJSON(String(value)));
  const text = fc.array(fc.constantFrom('"', "\\", ":", ",", "9007199254740993", "__proto__")).map((parts) =>
    parts.join("")
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(integer, text, fc.double({ noNaN: true, noDefaultInfinity: true })),
      fc.array(tie("value"), { maxLength: 4 }),
      fc.dictionary(text, tie("value"), { maxKeys: 4 }),
    ),
  }));
  fc.assert(
    fc.property(value, (given) => {
      const json = JSON.stringify({ given });
      assert.equal(JSON.stringify(parseExactly(json)), json);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("a file's long integer is rounded only as the bound of a CRD's schema", () => {
  const read = (parent: string) =>
    readDocuments(`${parent}: {maximum: 9223372036854775807}`, "a.yaml")[0].value;
  assert.deepEqual(read("openAPIV3Schema"), { openAPIV3Schema: { maximum: 2 ** 63 } });
  assert.throws(() => read("offsets"), /lose digits/);
});
