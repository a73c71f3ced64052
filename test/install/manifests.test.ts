import assert from "node:assert/strict";
import { crds } from "../../src/api/crd.ts";
import { readObjects } from "../../src/manifest/read.ts";
import { startControlPlane } from "../support/control-plane.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { startSite } from "../support/site.ts";
import { assertFansOut } from "./fan-out.ts";
import { podOf, runOnHost } from "./pod.ts";

const plane = await startControlPlane();
Deno.test.afterAll(() => plane.stop());

async function manifests(...flags: string[]) {
  const { code, stdout, stderr } = await runFarspoke(["manifests", ...flags]);
  assert.equal(code, 0, stderr);
  return stdout;
}

await plane.kubectl(["apply", "-f", "-"], await manifests());

Deno.test("the agent works on the token of the ServiceAccount that the manifests make", async () => {
  await using _agent = await runOnHost(plane, await podOf(plane, "farspoke-system", "farspoke-agent"));
  await assertFansOut(plane, "by-manifests");

  const user = "system:serviceaccount:farspoke-system:farspoke-agent";
  await waitUntil(async () =>
    assert.notDeepEqual(await plane.writes({ user, resource: "secrets", namespace: "by-manifests" }), [])
  );
  assert.deepEqual(await plane.writes({ user, resource: "customresourcedefinitions" }), []);
});

Deno.test("the agent's pod meets the restricted Pod Security Standard, and gets no Service variables", async () => {
  await plane.kubectl([
    "label",
    "namespace",
    "farspoke-system",
    "pod-security.kubernetes.io/enforce=restricted",
  ]);
  const deployment = await plane.kubectl([
    "get",
    "deployment/farspoke-agent",
    "-n=farspoke-system",
    "-o=json",
  ]);
  const { spec } = JSON.parse(deployment).spec.template;
  const admit = (spec: unknown) =>
    plane.kubectl(
      ["create", "--dry-run=server", "-n=farspoke-system", "-f=-"],
      JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "agent" }, spec }),
    );

  await waitUntil(() => assert.rejects(admit({ ...spec, securityContext: {} }), /violates PodSecurity/));
  await admit(spec);
  assert.equal(spec.enableServiceLinks, false);
});

Deno.test("the tenant role allows the namespaced kinds, but not their status or the cluster-wide kinds", async () => {
  await plane.kubectl([
    "create",
    "clusterrolebinding",
    "tenant",
    "--clusterrole=farspoke-tenant",
    "--user=tenant",
  ]);
  const may = (...what: string[]) =>
    plane.kubectl(["auth", "can-i", "--as=tenant", "update", ...what]).then(() => true, () => false);
  await waitUntil(async () => await may("fanouts") && await may("bundles"));
  for (const what of ["clusterfanouts", "cainjections", "clusterproviders", "bundles --subresource=status"]) {
    assert.ok(!await may(...what.split(" ")), what);
  }
});

Deno.test("--crds prints the CRDs alone, as YAML or JSON", async () => {
  const expected = JSON.parse(JSON.stringify(crds()));
  assert.deepEqual(readObjects(await manifests("--crds"), "yaml").map(({ object }) => object), expected);
  assert.deepEqual(JSON.parse(await manifests("--crds", "-o", "json")).items, expected);
});

Deno.test("a flag that would give broken manifests is refused, and nothing is printed", async () => {
  const bad = [["--namespace", "Edge_1"], ["--image", ""], ["--join-secret", "a b"], ["--replicas", "0"]];
  for (const flags of [...bad, ["--crds", "--image", "x"]]) {
    const { code, stdout, stderr } = await runFarspoke(["manifests", ...flags]);
    assert.deepEqual({ code, stdout }, { code: 2, stdout: "" });
    assert.ok(stderr.includes(flags[0]!), stderr);
  }
});

Deno.test("deleting the manifests under a running agent leaves what it made", async () => {
  await using site = await startSite({ controllerManager: true, agent: false });
  await site.plane.kubectl(["apply", "-f=-"], await manifests());
  // As an administrator, so that it still could delete them once its ServiceAccount is gone.
  await site.startAgent(["--cleanup-grace=0s"]);
  await assertFansOut(site.plane, "kept");

  await site.plane.kubectl(["delete", "-f=-"], await manifests());
  await site.agent.kill("SIGTERM");
  await site.get({ apiVersion: "v1", kind: "Secret", namespace: "kept", name: "kept" });
});
