import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { MAX_KUBECONFIG_BYTES, parseKubeconfig } from "../../src/kube/kubeconfig/document.ts";
import { toYaml } from "../../src/manifest/write.ts";
import { admit, checkKubeconfig, type CheckOptions } from "../../src/kube/kubeconfig/policy.ts";
import { base64 } from "../support/objects.ts";
import { authority, type Entry, exec, expired, inline, kubeconfig, valid } from "./samples.ts";

const SEED = { seed: 20270102, numRuns: 300 };
const CANARY = "canary-7f3a9c";
const reasonOf = (config: unknown, options?: CheckOptions) =>
  checkKubeconfig(typeof config === "string" ? config : toYaml(config), options).reason.replace(
    "KubeConfig",
    "",
  );

Deno.test("each row of the policy gives its reason, and only its own opt-in lifts it", () => {
  const all = { allowExec: "all", allowInsecureTls: "all" } as const;
  const rows: [Entry, string, ("allowExec" | "allowInsecureTls")?][] = [
    [{ user: exec("true") }, "ExecNotAllowed", "allowExec"],
    [{ user: { "auth-provider": { name: "oidc" } } }, "AuthProviderNotAllowed"],
    [{ user: { "auth-provider": {} } }, "AuthProviderNotAllowed"],
    [{ cluster: { "insecure-skip-tls-verify": true } }, "InsecureTLSNotAllowed", "allowInsecureTls"],
    [{ cluster: { server: "http://127.0.0.1:1" } }, "InsecureTLSNotAllowed", "allowInsecureTls"],
    [{ cluster: { server: " HTTP://127.0.0.1:1" } }, "InsecureTLSNotAllowed", "allowInsecureTls"],
    [
      { cluster: { "server": "127.0.0.1:1", "certificate-authority-data": null } },
      "InsecureTLSNotAllowed",
      "allowInsecureTls",
    ],
    [{ user: inline(expired) }, "CredentialExpired"],
  ];
  for (const [entry, reason, optIn] of rows) {
    const config = kubeconfig(entry);
    for (const untrusted of [false, true]) {
      assert.equal(reasonOf(config, { untrusted }), reason);
      assert.equal(reasonOf(config, { untrusted, ...all }), optIn ? "Valid" : reason);
      if (!optIn) continue;
      assert.equal(reasonOf(config, { untrusted, ...all, [optIn]: undefined }), reason);
      assert.equal(reasonOf(config, { untrusted, [optIn]: "local" }), untrusted ? reason : "Valid");
    }
  }
});

Deno.test("a kubeconfig that cannot work is invalid, with the field at fault", () => {
  const good = kubeconfig({});
  const rows: [unknown, RegExp][] = [
    ["", /no contexts/],
    ["clusters: [", /kubeconfig:\d/],
    ["just words", /must be a map/],
    [`${toYaml(good)}---\n${toYaml(good)}`, /one YAML document/],
    [`#${"x".repeat(MAX_KUBECONFIG_BYTES)}`, /larger than the limit/],
    [{ ...good, kind: "Secret" }, /kind: must be/],
    [{ ...good, "current-context": "" }, /set current-context/],
    [{ ...good, "current-context": "other" }, /context "other" is not defined/],
    [{ ...good, clusters: null }, /cluster "c0" is not defined/],
    [{ ...good, users: [] }, /user "c0" is not defined/],
    [{ ...good, users: [...good.users, ...good.users] }, /defined twice/],
    [kubeconfig({ cluster: { server: null } }), /server must be a URL/],
    [kubeconfig({ cluster: { server: "file:///config" } }), /server must be a URL/],
    [kubeconfig({ cluster: { server: `https://a:${CANARY}@127.0.0.1` } }), /server must be a URL/],
    [kubeconfig({ cluster: { "proxy-url": `socks5://a:${CANARY}@127.0.0.1` } }), /proxy-url/],
    [
      kubeconfig({ cluster: { "insecure-skip-tls-verify": "true" } }),
      /insecure-skip-tls-verify: must be true or false/,
    ],
    [kubeconfig({ cluster: { "certificate-authority-data": authority.cert } }), /no PEM certificate/],
    [
      kubeconfig({ cluster: { "certificate-authority-data": base64(authority.cert.replace("MII", "AAA")) } }),
      /damaged/,
    ],
    [kubeconfig({ user: inline({ ...valid, key: expired.key }) }), /does not belong/],
    [kubeconfig({ user: inline({ ...valid, key: CANARY }) }), /not an unencrypted PEM private key/],
    [kubeconfig({ user: inline({ ...valid, key: "" }) }), /no client-key/],
    [kubeconfig({ user: { token: `${CANARY}\r\nx-injected: 1` } }), /one line/],
    [kubeconfig({ user: { token: [CANARY] } }), /kubeconfig:\d+: users.0..user.token: must be a string/],
    [kubeconfig({ user: { "as": "a", "as-groups": ["system:masters"] } }), /as-groups/],
  ];
  for (const [config, expected] of rows) {
    const { reason, message } = checkKubeconfig(typeof config === "string" ? config : toYaml(config));
    assert.equal(reason, "KubeConfigInvalid", message);
    assert.match(message, expected);
    assert(!message.includes(CANARY), message);
  }
});

Deno.test("the verdict does not depend on how the file was saved", () => {
  for (
    const [entry, reason] of [[{ user: inline(valid) }, "Valid"], [
      { user: exec("x") },
      "ExecNotAllowed",
    ]] as const
  ) {
    const text = toYaml(kubeconfig(entry));
    const forms = [
      JSON.stringify(kubeconfig(entry)),
      `---\n${text}---\n`,
      Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`),
      Buffer.from(`\ufeff${text}`, "utf16le"),
    ];
    for (const form of forms) assert.equal(checkKubeconfig(form).reason, `KubeConfig${reason}`);
  }
});

Deno.test("an exec that comes through a YAML merge is found, and null fields count as unset", () => {
  const { users: _, ...rest } = kubeconfig({});
  const head = toYaml(rest);
  assert.equal(
    reasonOf(`x: &x { exec: { command: a } }\n${head}users: [{ name: c0, user: { <<: *x } }]`),
    "ExecNotAllowed",
  );
  const blank = { "token": "t", "exec": null, "auth-provider": null, "client-key": "" };
  assert.equal(reasonOf(kubeconfig({ user: blank }), { untrusted: true }), "Valid");
});

const HAZARDS = {
  exec: { user: exec("plugin", CANARY) },
  provider: { user: { "auth-provider": { name: "gcp", config: { "cmd-path": CANARY } } } },
  skipVerify: { cluster: { "insecure-skip-tls-verify": true } },
  http: { cluster: { server: "http://127.0.0.1:1" } },
  caFile: { cluster: { "certificate-authority": "/ca", "certificate-authority-data": "" } },
  keyFiles: { user: { "client-certificate": "/cert", "client-key": "/key" } },
  tokenFile: { user: { tokenFile: "/token" } },
  nodeTokenFile: { user: { "token-file": "/token" } },
} satisfies Record<string, Entry>;
type Hazard = keyof typeof HAZARDS;
const FILES: Record<string, string> = {
  "/ca": authority.cert,
  "/cert": valid.cert,
  "/key": valid.key,
  "/token": CANARY,
};

Deno.test("any mix of hazards is judged as the table says, and a rejected one opens no file", () => {
  const optIn = fc.constantFrom(undefined, "local" as const, "all" as const);
  const entries = fc.array(fc.subarray(Object.keys(HAZARDS) as Hazard[], { maxLength: 3 }), {
    minLength: 1,
    maxLength: 3,
  });
  const options = fc.record({ untrusted: fc.boolean(), allowExec: optIn, allowInsecureTls: optIn });
  const seen = new Set<string>();
  fc.assert(
    fc.property(entries, options, fc.nat(), (entries, options, pick) => {
      const selected = pick % entries.length;
      const judged = options.untrusted ? entries.flat() : entries[selected]!;
      const has = (...hazards: Hazard[]) => hazards.some((hazard) => judged.includes(hazard));
      const lifted = (optIn?: string) => options.untrusted ? optIn === "all" : optIn !== undefined;
      const expected = has("exec") && !lifted(options.allowExec)
        ? "KubeConfigExecNotAllowed"
        : has("provider")
        ? "KubeConfigAuthProviderNotAllowed"
        : has("skipVerify", "http") && !lifted(options.allowInsecureTls)
        ? "KubeConfigInsecureTLSNotAllowed"
        : options.untrusted && has("caFile", "keyFiles", "tokenFile", "nodeTokenFile")
        ? "KubeConfigFileReferenceNotAllowed"
        : "accepted";
      seen.add(expected);

      const text = JSON.stringify(kubeconfig(...entries.map((hazards) => {
        const parts: Entry[] = hazards.map((hazard) => HAZARDS[hazard]);
        return {
          cluster: Object.assign({}, ...parts.map(({ cluster }) => cluster)),
          user: Object.assign({ token: CANARY }, ...parts.map(({ user }) => user)),
        };
      })));
      const opened: string[] = [];
      const admission = admit(
        () => parseKubeconfig(text, "k", "/"),
        { ...options, context: `c${selected}` },
        (path) => {
          opened.push(path);
          return Buffer.from(FILES[path]!);
        },
      );
      assert.equal(admission.valid ? "accepted" : admission.reason, expected);
      if (!admission.valid || options.untrusted) assert.deepEqual(opened, []);
      if (admission.valid) {
        assert.equal(admission.connection.exec !== undefined, entries[selected]!.includes("exec"));
      } else assert(!admission.message.includes(CANARY));
    }),
    SEED,
  );
  assert.equal(seen.size, 5);
});

Deno.test("any value in any field, and any damage to the text, gives a verdict that quotes no credential", () => {
  const config = kubeconfig({ user: { ...inline(valid), token: CANARY, password: CANARY } });
  const fields = [
    "server",
    "proxy-url",
    "certificate-authority-data",
    "token",
    "exec",
    "as",
    "client-key-data",
  ];
  const withValue = fc.tuple(fc.constantFrom(...fields), fc.jsonValue()).map(([field, value]) =>
    JSON.stringify(kubeconfig({ cluster: { [field]: value }, user: { token: CANARY, [field]: value } }))
  );
  const lines = toYaml(config).split("\n");
  const damaged = fc.tuple(fc.nat(lines.length - 1), fc.nat(20), fc.constantFrom(..."\t\"'[{&*!|:%@\n")).map(
    ([row, column, mark]) =>
      lines.with(row, lines[row]!.slice(0, column) + mark + lines[row]!.slice(column)).join("\n"),
  );
  fc.assert(
    fc.property(fc.oneof(withValue, damaged), (text) => {
      const verdict = checkKubeconfig(text, { untrusted: true, allowExec: "all" });
      assert.deepEqual(Object.keys(verdict), ["valid", "reason", "message"]);
      assert(!verdict.message.includes(CANARY), verdict.message);
    }),
    { ...SEED, numRuns: 1000 },
  );
});
