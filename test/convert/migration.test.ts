import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../support/checkout.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { namespace, startSite } from "../support/site.ts";

// The controller manager brings the garbage collector, which is what a migration must get past.
const site = await startSite({ controllerManager: true });
Deno.test.afterAll(() => site.stop());

const apiVersion = "external-secrets.io/v1";

const standIn = (kind, scope) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.external-secrets.io` },
  spec: {
    group: "external-secrets.io",
    scope,
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [{
      name: "v1",
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    }],
  },
});

Deno.test("after the printed steps the old owner is gone, and its objects keep their UIDs", async () => {
  const spec = {
    secretStoreRef: { kind: "ClusterSecretStore", name: "vault" },
    dataFrom: [{ extract: { key: "db" } }],
  };
  await site.apply(standIn("ClusterExternalSecret", "Cluster"), standIn("ExternalSecret", "Namespaced"));
  await site.apply(namespace("a", { tier: "app" }), namespace("b", { tier: "app" }), namespace("unselected"));
  const [owner] = await waitUntil(() =>
    site.apply({
      apiVersion,
      kind: "ClusterExternalSecret",
      metadata: { name: "db" },
      spec: { namespaceSelectors: [{ matchLabels: { tier: "app" } }], externalSecretSpec: spec },
    })
  );
  const ownerReferences = [{
    apiVersion,
    kind: owner.kind,
    name: "db",
    uid: owner.metadata.uid,
    controller: true,
  }];
  const [a, b, leftBehind] = await Promise.all(
    ["a", "b", "unselected"].map((namespace) =>
      waitUntil(() =>
        site.client.create({
          apiVersion,
          kind: "ExternalSecret",
          metadata: { namespace, name: "db", ownerReferences },
          spec,
        }, {
          manager: "external-secrets",
        })
      )
    ),
  );

  const stdin = await site.plane.kubectl(["get", "clusterexternalsecrets", "-o", "yaml"]);
  const { code, stdout, stderr } = await runFarspoke(["convert", "-f", "-"], { stdin });
  assert.equal(code, 0, stderr);
  const file = join(site.plane.directory, "converted.yaml");
  await writeFile(file, stdout);
  for (const [, command] of stderr.matchAll(/^ +kubectl (.*)$/gm)) {
    await site.plane.kubectl(command.split(" ").map((word) => word === "converted.yaml" ? file : word));
  }

  await site.gone(owner);
  await site.gone(leftBehind);
  for (const object of [a, b]) {
    const { metadata } = await site.get(object);
    assert.deepEqual([metadata.uid, metadata.ownerReferences], [object.metadata.uid, undefined]);
  }
  await site.patch(a, { spec: { secretStoreRef: { name: "drifted" } } });
  await waitUntil(async () => assert.deepEqual((await site.get(a)).spec, spec));
});

Deno.test("the API server takes the output for all six kinds, as YAML and as JSON", async () => {
  await site.apply(namespace("solar-system"), namespace("garden"));
  for (const format of ["yaml", "json"]) {
    const { stdout } = await runFarspoke([
      "convert",
      "-f",
      join(ROOT, "test/convert/old.yaml"),
      "-o",
      format,
    ]);
    const applied = await site.plane.kubectl(["apply", "--dry-run=server", "-o", "name", "-f", "-"], stdout);
    assert.equal(applied.trim().split("\n").length, 7);
  }
});
