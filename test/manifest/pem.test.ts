import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import * as fc from "fast-check";
import { compileExpression } from "../../src/manifest/cel.ts";
import { Budget } from "../../src/manifest/budget.ts";
import { createAuthority, issueCertificate } from "../../src/manifest/certificates.ts";
import { ManifestError } from "../../src/manifest/errors.ts";
import { pemBundle, readCertificates } from "../../src/manifest/pem.ts";

const notAfter = new Date("2040-01-02T03:04:05Z");
const authorities = await Promise.all(
  [..."abcd"].map((commonName) => createAuthority({ commonName, notAfter })),
);
const [{ cert, key }] = authorities;
const settings = { seed: 1, numRuns: 300 };

const savings = [
  (pem) => pem,
  (pem) => pem.trimEnd(),
  (pem) => pem.replaceAll("\n", "\r\n"),
  (pem) => pem.replaceAll("\n", " "),
  (pem) => pem.replace(/^/gm, "    "),
  (pem) => `\uFEFFsubject=CN = a\n# a comment\n${pem}\n\n`,
  (pem) => key + pem,
  (pem) => pem + key,
];

Deno.test("a bundle depends only on which certificates went in, and never holds a key", async () => {
  const saved = fc.tuple(fc.constantFrom(...authorities), fc.constantFrom(...savings));
  await fc.assert(
    fc.property(fc.array(saved, { minLength: 1 }), (parts) => {
      const texts = parts.map(([authority, save]) => save(authority.cert));
      const expected = [...new Set(parts.map(([authority]) => authority.cert))].sort().join("");
      assert.equal(pemBundle(texts), expected);
      assert.equal(pemBundle(texts.join("")), expected);
      assert.equal(pemBundle(expected), expected);
    }),
    settings,
  );
});

Deno.test("text without a whole certificate is refused", () => {
  for (
    const [text, message] of [
      ["", /no PEM certificate/],
      [key, /no PEM certificate/],
      [cert + cert.slice(0, 200), /certificate 2 is cut short/],
      [key.replaceAll("PRIVATE KEY", "CERTIFICATE"), /certificate 1 is not a valid/],
      [cert.replace("-----END", `${key}-----END`), /certificate 1 is not a valid/],
    ]
  ) assert.throws(() => pemBundle(text), message);
});

Deno.test("bytes hidden after a certificate, inside its block, are not passed on", () => {
  const padded = new Uint8Array([...new X509Certificate(cert).raw, ...new TextEncoder().encode(key)]);
  const text = `-----BEGIN CERTIFICATE-----\n${padded.toBase64()}\n-----END CERTIFICATE-----`;
  assert.throws(() => pemBundle(text), /not a valid/);
});

Deno.test("damaged text gives certificates or an error, and never any of the key", async () => {
  const text = cert + key + authorities[1].cert;
  const keyLine = key.split("\n")[2];
  await fc.assert(
    fc.property(fc.nat(text.length), fc.nat(400), fc.string({ maxLength: 3 }), (at, removed, inserted) => {
      try {
        const bundle = pemBundle(text.slice(0, at) + inserted + text.slice(at + removed));
        assert.equal(pemBundle(bundle), bundle);
        assert.ok(!bundle.replaceAll("\n", "").includes(keyLine));
      } catch (error) {
        assert.ok(error instanceof ManifestError, error);
      }
    }),
    { ...settings, numRuns: 2000 },
  );
});

Deno.test("templates can bundle certificates", () => {
  const texts = [authorities[1].cert, key + cert];
  assert.equal(compileExpression("pemBundle(texts)")({ texts }, new Budget()), pemBundle(texts));
});

Deno.test("an issued certificate is signed by its authority and names its hosts", async () => {
  const issued = await issueCertificate(authorities[0], {
    commonName: "x",
    hosts: ["a.b.svc", "::1"],
    notAfter,
  });
  const leaf = new X509Certificate(issued.cert);
  assert.ok(leaf.verify(new X509Certificate(cert).publicKey));
  assert.match(leaf.subjectAltName, /DNS:a\.b\.svc, IP Address:/);
  assert.deepEqual(readCertificates(issued.cert)[0].notAfter, notAfter);
});
