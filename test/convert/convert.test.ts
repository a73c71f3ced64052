import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { convert } from "../../src/cli/convert/convert.ts";
import { readObjects } from "../../src/manifest/read.ts";
import { Budget, compileItem } from "../../src/manifest/template.ts";
import { ROOT } from "../support/checkout.ts";
import { runFarspoke } from "../support/farspoke.ts";

const cwd = join(ROOT, "test/convert");
const old = readObjects(await readFile(join(cwd, "old.yaml")), "old.yaml");

/** Converts the input's resource of this name after `change` to its spec, with or without what informs it. */
function convertChanged(name, change, consulted = true) {
  const from = old.find(({ object }) => object.metadata.name === name);
  const object = structuredClone(from.object);
  change(object.spec);
  const others = old.filter(({ object }) =>
    consulted && /^(Tenant|Secret|ClusterSecretStore)$/.test(object.kind)
  );
  return convert([{ ...from, object }, ...others]);
}

const dropped = ({ notes }) => notes.filter(({ type }) => type === "NotCarried").map(({ field }) => field);

Deno.test("all six kinds are converted, with what is left out listed by field", async () => {
  const { code, stdout, stderr } = await runFarspoke(["convert", "-f", "old.yaml"], { cwd });
  assert.equal(stdout, await readFile(join(cwd, "converted.golden"), "utf8"));
  assert.equal(stderr, await readFile(join(cwd, "report.golden"), "utf8"));
  assert.equal(code, 1);
  assert.doesNotMatch(stdout + stderr, /s3cret/);
});

Deno.test("an unknown field is listed, at any depth", () => {
  for (const name of ["vault", "pull", "backup", "defaults", "renewable", "addons", "shop"]) {
    assert.ok(dropped(convertChanged(name, (spec) => spec.novel = { a: 1 })).includes("spec.novel"), name);
  }
  const result = convertChanged("renewable", (spec) => {
    spec.settings.novel = true;
    spec.resources[1].namespacedItems[0].novel = 0;
  });
  assert.deepEqual(dropped(result), ["spec.settings.novel", "spec.resources[1].namespacedItems[0].novel"]);
});

Deno.test("Capsule's placeholders give the same text as templates", () => {
  const item = convert(old).items.find(({ kind }) => kind === "Fanout").spec.resources[1];
  const [{ data }] = compileItem(item).expand(
    { namespace: { name: "a" }, tenant: { name: "solar" } },
    new Budget(),
  );
  assert.deepEqual(data, { at: "a.solar", shell: "$$a ${{ other }}" });
});

Deno.test("nothing is converted into something that reaches further", () => {
  for (
    const [name, field, change, consulted] of [
      ["backup", "spec.namespaceSelectors", (spec) => spec.namespaceSelectors = []],
      ["renewable", "spec.tenantSelector", () => {}, false],
      ["renewable", "spec.scope", (spec) => spec.scope = "Tenant"],
      ["shop", "spec.kubeConfig", (spec) => spec.kubeConfig = { configMapRef: { name: "a" } }],
    ]
  ) {
    const result = convertChanged(name, change, consulted);
    assert.deepEqual([result.items, result.steps, dropped(result)], [[], [], [field]]);
  }
  assert.throws(
    () => convertChanged("backup", (spec) => spec.namespaceSelectors = [{ matchLables: { a: "b" } }]),
    /^ManifestError: old\.yaml:\d+: spec\.namespaceSelectors\[0\]\.matchLables: unknown field/,
  );
});

Deno.test("an ExternalSecret becomes a copy only when it does nothing else", () => {
  const itemAfter = (change, consulted) =>
    convertChanged("pull", (spec) => change(spec.externalSecretSpec), consulted).items[0].spec.resources[0];
  const oneKey = (secretKey) => (spec) => {
    delete spec.dataFrom;
    spec.data = [{ secretKey, remoteRef: { key: "regcred", property: "a" } }];
  };
  assert.deepEqual(itemAfter(oneKey("a")).copy.keys, ["a"]);
  assert.ok(itemAfter(oneKey("renamed")).manifest);
  assert.ok(itemAfter(() => {}, false).manifest);
  assert.ok(itemAfter((spec) => spec.dataFrom[0].extract.decodingStrategy = "Base64").manifest);
  assert.ok(itemAfter((spec) => spec.target = { creationPolicy: "Merge" }).manifest);
  assert.ok(itemAfter((spec) => spec.refreshInterval = "0s").manifest);
});

Deno.test("a name that is not one never reaches a command", () => {
  const [from] = old;
  const object = { ...from.object, metadata: { name: "a; reboot" } };
  assert.throws(() => convert([{ ...from, object }]), /metadata\.name: must be lower-case/);
});

Deno.test("input with nothing to convert is a failure that names the kinds", async () => {
  const { code, stderr } = await runFarspoke(["convert", "-f", "-"], {
    stdin: "apiVersion: v1\nkind: Pod\n",
  });
  assert.equal(code, 2);
  assert.match(stderr, /nothing to convert[^]*ManagedResource/);
});
