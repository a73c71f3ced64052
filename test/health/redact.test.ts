import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { redactSecrets } from "../../src/health/mod.ts";
import { PROPERTY_SETTINGS } from "./fixtures.ts";

const PASSWORD = 'k7/Qz "é<&>+x9';
const TOKEN = "Zx81qLmW04vBn7Rt5yUe2KpA";

const encodeBase64 = (text: string) => Buffer.from(text).toString("base64");
const escapeJson = (text: string) => JSON.stringify(text).slice(1, -1);
const escapeUnit = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

const ENCODERS: Record<string, (value: string) => string> = {
  "raw": (value) => value,
  "base64": encodeBase64,
  "base64url": (value) => Buffer.from(value).toString("base64url"),
  "URL-escaped": encodeURIComponent,
  "lower-case URL-escaped": (value) =>
    encodeURIComponent(value).replace(/%../g, (escape) => escape.toLowerCase()),
  "form-encoded": (value) => new URLSearchParams({ value }).toString().slice("value=".length),
  "URL-escaped base64": (value) => encodeURIComponent(encodeBase64(value)),
  "JSON-escaped": escapeJson,
  "twice JSON-escaped": (value) => escapeJson(escapeJson(value)),
  "ASCII-only JSON-escaped": (value) => escapeJson(value).replace(/[<>&\x80-\uffff]/g, escapeUnit),
};

for (const [name, encode] of Object.entries(ENCODERS)) {
  Deno.test(`removes a ${name} value and nothing else`, () => {
    assert.equal(
      redactSecrets(`login (${encode(PASSWORD)}) failed`, [PASSWORD]),
      "login ([redacted]) failed",
    );
  });
}

Deno.test("removes any value in any encoding", () => {
  const anyValue = fc.oneof(
    fc.string({ minLength: 4, maxLength: 60, size: "max" }),
    fc.string({ unit: "binary", minLength: 4, maxLength: 30, size: "max" }),
  );
  const property = fc.property(anyValue, fc.constantFrom(...Object.values(ENCODERS)), (value, encode) => {
    assert.equal(redactSecrets(`« ${encode(value)} »`, [value]).replace(/[«» ]/g, ""), "[redacted]");
  });
  fc.assert(property, { ...PROPERTY_SETTINGS, numRuns: 1000 });
});

Deno.test("leaves none of several adjacent or overlapping values", () => {
  const anyValue = fc.string({ unit: fc.constantFrom(..."xy01"), minLength: 4, maxLength: 24, size: "max" });
  const property = fc.property(fc.array(anyValue, { minLength: 1 }), fc.string(), (values, separator) => {
    const result = redactSecrets(values.join(separator), values);
    assert.deepEqual(values.filter((value) => result.includes(value)), []);
  });
  fc.assert(property, PROPERTY_SETTINGS);
});

Deno.test("removes a value at any offset in a longer base64 string", () => {
  for (const user of ["u", "us", "use"]) {
    const result = redactSecrets(`Basic ${encodeBase64(`${user}:${TOKEN}`)}`, [TOKEN]);
    assert.match(result, /^Basic \w{2,5}\[redacted\]$/);
  }
});

Deno.test("removes a value that is truncated at either end", () => {
  for (let length = 4; length < TOKEN.length; length++) {
    assert.equal(redactSecrets(`token ${TOKEN.slice(0, length)}`, [TOKEN]), "token [redacted]");
    assert.equal(
      redactSecrets(`token ${TOKEN.slice(0, length)}…; retry`, [TOKEN]),
      "token [redacted]…; retry",
    );
    assert.equal(redactSecrets(`exit: ${TOKEN.slice(-length)} denied`, [TOKEN]), "exit: [redacted] denied");
  }
  assert.equal(redactSecrets(`token ${TOKEN.slice(0, 8)}; retry`, [TOKEN]), "token [redacted]; retry");
  assert.equal(redactSecrets(`token ${encodeBase64(TOKEN).slice(0, 11)}`, [TOKEN]), "token [redacted]");
});

const structuredValues = {
  "a line": "first line\r\ns3cr3t\r\n",
  "an environment file": "PORT=80\nexport PASSWORD='s3cr3t'\n",
  "a YAML document": 'database:\n  password: "s3cr3t"\n',
  "a YAML list": "keys:\n  - s3cr3t\n",
  "a JSON document": JSON.stringify({ users: [{ password: "s3cr3t" }] }),
  "JSON in a JSON string": JSON.stringify({ config: JSON.stringify({ password: "s3cr3t" }) }),
  "a URL": "postgres://app:s3cr3t@db.example.com/orders",
  "a connection string": "Server=db;Password=s3cr3t;Pooling=true",
};

for (const [name, value] of Object.entries(structuredValues)) {
  Deno.test(`removes one field of ${name}`, () => {
    assert.equal(redactSecrets("login with s3cr3t was denied", [value]), "login with [redacted] was denied");
  });
}

Deno.test("keeps short values and common literals, but removes a four-digit PIN", () => {
  const text = "exited with code 1: tls=true, retry=yes, pin=4821";
  assert.equal(redactSecrets(text, ["", "1", "yes", "true", "true\n"]), text);
  assert.equal(redactSecrets(text, ["1", "4821\n"]), text.replace("4821", "[redacted]"));
  assert.equal(redactSecrets(text, ['{"pin":4821}']), text.replace("4821", "[redacted]"));
});

Deno.test("keeps a word that only contains a short field or a short prefix", () => {
  const text = "the latest connection was refused";
  assert.equal(redactSecrets(text, ["MODE=test\n", "used-9f3k2m"]), text);
});

Deno.test("keeps a word that is a key in a value", () => {
  const text = "the database rejected the password for this user";
  assert.equal(redactSecrets(text, ["database:\n  password: s3cr3t\n"]), text);
});

Deno.test("removes a truncated value of lower-case letters before a separator", () => {
  assert.equal(redactSecrets("key purplemonk; retry", ["purplemonkeydishwasher"]), "key [redacted]; retry");
});

Deno.test("handles megabytes of repetitive values in seconds", () => {
  const size = 2 ** 20;
  const values = [
    "a".repeat(size),
    "aaaa\n".repeat(size / 4),
    "= ".repeat(size / 2),
    "[".repeat(size) + "]".repeat(size),
  ];
  const startTime = performance.now();
  assert.equal(redactSecrets("a".repeat(8192), values), "[redacted]");
  // Time proportional to the product of the two sizes would be several minutes.
  assert.ok(performance.now() - startTime < 20_000);
});
