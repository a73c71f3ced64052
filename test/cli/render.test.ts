/** `render`, and through it the input that `apply` and `diff` read the same way. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { runFarspoke } from "../support/farspoke.ts";
import { clusterOf, placementOf } from "../support/hub.ts";
import { toYamlStream } from "../support/yaml.ts";
import { configMap, directoryWith, exits, fails, matchesGolden, secret, stdoutOf } from "./expectations.ts";

const POS = `apiVersion: farspoke.io/v1alpha1
kind: Placement
metadata: { name: pos }
spec:
  clusterSelectors: [{ matchLabels: { region: eu } }]
  secrets: [key]
  commonMetadata: { labels: { team: pos } }
  resources:
    - file: manifests/**/*.yaml
    - forEach: "[1, 2]"
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: "till-\${{ item }}" }
        data:
          currency: \${{ cluster.values.currency }}
`;

const FLEET = {
  "pos.yaml": POS,
  "clusters.yml": [
    clusterOf("bern", { region: "eu" }, { values: { currency: "CHF" } }),
    clusterOf("ohio", { region: "us" }),
  ],
  "manifests/verbatim.yaml": [configMap("verbatim", { text: "${{ stays }}", flag: "yes", mode: "0644" })],
  "manifests/deep/key.tmpl.yaml": [secret("key", { key: '${{ secrets["key"] }}', pin: "canary" })],
  ".github/workflow.yaml": "on: push",
  "README.md": "# The fleet",
};

async function render(files: Parameters<typeof directoryWith>[0], ...args: string[]) {
  await using directory = await directoryWith(files);
  return await runFarspoke(["render", "-f", ".", ...args], { cwd: directory.path });
}

async function wrapped(stdin: string | Uint8Array) {
  const output = await exits(0, runFarspoke(["render", "-f", "-", "--name", "app", "-o", "json"], { stdin }));
  return { items: JSON.parse(output.stdout).items, notes: output.stderr };
}

Deno.test("a directory renders with its globs, templates and Clusters, and no Secret value", async () => {
  await matchesGolden("render.txt", await stdoutOf(render(FLEET, "--cluster", "bern")));
  const { items } = JSON.parse(
    await stdoutOf(render(FLEET, "--cluster", "bern", "--show-secrets", "-o", "json")),
  );
  assert.deepEqual(items[0].data, { key: btoa("(secret key)"), pin: btoa("canary") });
});

Deno.test("a Placement yields nothing on a cluster that it does not select", async () => {
  const { stdout, stderr } = await exits(0, render(FLEET, "--cluster", "ohio", "-o", "json"));
  assert.deepEqual(JSON.parse(stdout), { items: [] });
  assert.match(stderr, /pos does not select ohio/);
});

Deno.test("--values takes a plain map or a Cluster", async () => {
  for (
    const values of ["currency: NOK", toYamlStream([clusterOf("oslo", {}, { values: { currency: "NOK" } })])]
  ) {
    assert.match(
      await stdoutOf(render({ ...FLEET, ".values": values }, "--values", ".values")),
      /currency: NOK/,
    );
  }
});

Deno.test("a missing value is a negative verdict that names file, line and field", async () => {
  await fails(render(FLEET), /pos\.yaml:16: data\.currency: /, 1);
  await exits(0, render(FLEET, "--check"));
  const lacking = { ...FLEET, "more.yaml": [clusterOf("graz", { region: "eu" })] };
  assert.match(
    (await exits(1, render(lacking, "--check"))).stdout,
    /^CLUSTER.*\ngraz +pos +pos\.yaml:16: .*\n$/,
  );
});

Deno.test("templates that read lookups are named and left out, unless stand-ins are given", async () => {
  const files = {
    "p.yaml": [placementOf("p", {
      lookups: [{ as: "site", apiVersion: "v1", kind: "ConfigMap", name: "site" }],
      resources: [{ template: configMap("a", { zone: "${{ lookups.site.data.zone }}" }) }, {
        template: configMap("b"),
      }],
    })],
    ".live": [configMap("site", { zone: "north" })],
  };
  const blind = await exits(0, render(files));
  assert.match(blind.stderr, /p\.yaml:\d+: left out/);
  assert.deepEqual(blind.stdout.match(/name: \w+/g), ["name: b"]);
  assert.match(await stdoutOf(render(files, "--lookups", ".live")), /zone: north/);
});

Deno.test("bad input is refused with its place", async () => {
  const edited = (from: string, to: string) => render({ ...FLEET, "pos.yaml": POS.replace(from, to) });
  await fails(
    edited("matchLabels", "matchLables"),
    /pos\.yaml:5: spec\.clusterSelectors\[0\]\.matchLables: unknown field/,
  );
  await fails(
    edited("manifests/", "manifest/"),
    /pos\.yaml:9: spec\.resources\[0\]\.file: .* matches no file/,
  );
  await fails(edited("manifests/**/*.yaml", '"*.yml"'), /clusters\.yml:1: Cluster\/bern is for the hub/);
  await fails(edited("currency }}", "currency"), /pos\.yaml:16: data\.currency: no }} closes/);
  await fails(render({ ...FLEET, "copy.yaml": POS }), /pos\.yaml:1: Placement\/pos is also at copy\.yaml:1/);
  await fails(
    render({ ...FLEET, "stray.yaml": [configMap("c")] }),
    /stray\.yaml:1: v1 ConfigMap is not[^]*--name/,
  );
  await fails(render(FLEET, "--selector", "a=b"), /go with --name/);
  await fails(render({ "notes.txt": "" }), /holds no \.yaml/);
  await fails(runFarspoke(["render", "-f", "no/such.yaml"]), /Cannot read no\/such\.yaml: no such file/);
});

Deno.test("a malformed Secret's value is in no error", async () => {
  const stdin = "apiVersion: v1\nkind: Secret\nmetadata: { name: s }\nstringData:\n  pin: 987654\n";
  const stderr = await fails(
    runFarspoke(["render", "-f", "-", "--name", "s"], { stdin }),
    /stdin:5: stringData\.pin: .*quote it/,
  );
  assert.doesNotMatch(stderr, /987654/);
});

Deno.test("a mistyped Secret is hidden too, and a reference to a Secret is not", async () => {
  const mistyped = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s" },
    stringdata: { pin: "canary" },
  };
  const copy = { apiVersion: "v1", kind: "Secret", name: "s", keys: ["pin"] };
  const fanout = {
    apiVersion: "farspoke.io/v1alpha1",
    kind: "Fanout",
    metadata: { name: "f" },
    spec: { resources: [{ copy }] },
  };
  const { items } = await wrapped(toYamlStream([mistyped, fanout]));
  assert.deepEqual(items, [{ ...mistyped, stringdata: { pin: "(hidden)" } }, fanout]);
});

Deno.test("input past the size limit is refused", async () => {
  await fails(runFarspoke(["render", "-f", "/dev/zero"]), /larger than the limit of 64 MiB/);
});

Deno.test("helm template output is wrapped without its test and delete hooks, however it was saved", async () => {
  const hook = (name: string) => ({
    ...configMap(name),
    metadata: { name, annotations: { "helm.sh/hook": name } },
  });
  const text = `---\n# Source: empty.yaml\n---\n${
    toYamlStream([
      configMap("app"),
      hook("test"),
      hook("pre-delete"),
      hook("pre-install"),
      hook("pre-rollback"),
    ])
  }`;
  for (const stdin of [text, Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le")]) {
    const { items, notes } = await wrapped(stdin);
    assert.deepEqual(items, [configMap("app"), hook("pre-install"), hook("pre-rollback")]);
    assert.match(notes, /ConfigMap\/pre-delete is left out/);
  }
});

Deno.test("a mistyped hook annotation is an error with its file and line", async () => {
  const stdin =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n  annotations:\n    helm.sh/hook: pre-instal\n";
  await fails(
    runFarspoke(["render", "-f", "-", "--name", "app"], { stdin }),
    /:6: metadata\.annotations\["helm\.sh\/hook"\]: must be a comma-separated list of pre-install/,
  );
});

Deno.test("an address that the author chose stays", async () => {
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "dns" },
    spec: { clusterIP: "10.43.0.10" },
  };
  assert.deepEqual((await wrapped(JSON.stringify(service))).items, [service]);
});
