/** Runs the README and the guides as printed, on a real API server with a real agent and hub. */
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { readFile, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../support/checkout.ts";
import { waitUntil } from "../support/wait-until.ts";
import { BINARY } from "../support/farspoke.ts";
import { clusterOf, placementOf, startHubProcess } from "../support/hub.ts";
import { freePort } from "../support/ports.ts";
import { findProgram } from "../support/programs.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";
import { namespace, startSite } from "../support/site.ts";
import { configMap, directoryWith, exits, inShell, stdoutOf } from "./expectations.ts";

const hub = await startHubProcess();
const site = await startSite({ agent: ["--name", "shop-412", "--join", await hub.joinToken()] });
const { kubectl, kubeconfigPath } = site.plane;
await waitUntil(async () => (await hub.call("getCluster", { name: "shop-412" })).state === "Online");

Deno.test.afterAll(async () => {
  await site[Symbol.asyncDispose]();
  await hub.stop();
});

const read = (path: string) => readFile(join(ROOT, path), "utf8");
const commandsOf = (text: string) => [...text.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block!);

/** Runs a script in a directory that has these files, and the checkout's examples and binary. */
async function run(script: string, env: Record<string, string>, files = {}): Promise<string> {
  await using directory = await directoryWith(files);
  for (const name of ["examples", "dist"]) await symlink(join(ROOT, name), join(directory.path, name));
  const PATH = [dirname(BINARY), dirname(await findProgram("kubectl")), process.env.PATH].join(":");
  const options = { env: { PATH, FARSPOKE_TIMEOUT: "90s", ...env }, cwd: directory.path };
  return await stdoutOf(inShell("bash", ["-euo", "pipefail", "-c", script], options));
}

/** Saves each YAML block under the name on its first line, then runs the shell blocks in order. */
async function follow(guide: string): Promise<string> {
  const text = await read(`docs/guides/${guide}`);
  const files = [...text.matchAll(/^```yaml\n# (\S+)\n(.*?)^```/gms)].map(([, name, body]) => [name, body]);
  const env = { KUBECONFIG: kubeconfigPath, FARSPOKE_HUB_CONFIG: hub.configPath };
  return await run(commandsOf(text).join(""), env, Object.fromEntries(files));
}

Deno.test("the README works as printed, on a cluster that has never seen Farspoke", async () => {
  const [scripts, ...blocks] = commandsOf(await read("README.md"));
  for (const [, name] of scripts!.matchAll(/^npm (?:run )?(\w+)/gm)) {
    assert.ok(name! in manifest.scripts, name);
  }
  // A reader sees each server come up before typing the next line, and stops them afterwards.
  const script = blocks.join("").replaceAll(":8443", `:${freePort()}`).replace(
    /^(farspoke (\w+) .*) &$/gm,
    `$1 2>$2.log &
     until grep -qsE 'the hub is listening|connected to the hub' $2.log; do kill -0 $!; sleep 0.1; done`,
  );
  await using fresh = await startSite({ agent: false });
  const env = { KUBECONFIG: fresh.plane.kubeconfigPath };
  const output = await run(`trap 'kill $(jobs -p); wait' EXIT\n${script}`, env);
  assert.match(output, /^api-key +Opaque +1 [^]*^shop-1 +Online +Ready/m);
  const prices = await fresh.get({
    apiVersion: "v1",
    kind: "ConfigMap",
    namespace: "default",
    name: "prices",
  });
  assert.deepEqual(prices.data, { tea: "2.50" });
});

Deno.test("the tenants guide works as printed", async () => {
  assert.match(await follow("tenants.md"), /^api-key +Opaque +1 /m);
  const copy = await site.get({ apiVersion: "v1", kind: "Secret", namespace: "blue-test", name: "api-key" });
  assert.equal(atob(copy.data.key), "change-me");
});

Deno.test("the webhook guide works as printed", async () => {
  // No pod runs here, so the test says that one is ready.
  await site.apply(namespace("policy"), {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace: "policy", name: "webhook", labels: { "kubernetes.io/service-name": "webhook" } },
    addressType: "IPv4",
    endpoints: [{ addresses: ["192.0.2.1"], conditions: { ready: true } }],
  });
  assert.match(await follow("webhook-ca.md"), /^webhook-tls +kubernetes\.io\/tls [^]*fingerprint/m);
  await waitUntil(async () => {
    const { data } = await site.get({
      apiVersion: "v1",
      kind: "Secret",
      namespace: "policy",
      name: "webhook-tls",
    });
    const path = "jsonpath={.webhooks[0].clientConfig.caBundle}";
    const trusted = atob(await kubectl(["get", "validatingwebhookconfiguration", "policy", "-o", path]));
    assert.equal(trusted.match(/BEGIN CERTIFICATE/g)?.length, 1);
    assert.ok(new X509Certificate(atob(data["tls.crt"])).verify(new X509Certificate(trusted).publicKey));
  });
});

Deno.test("the registry credential guide works as printed", async () => {
  assert.match(
    await follow("registry-credential.md"),
    /^kube-public +regcred +kubernetes\.io\/dockerconfigjson/m,
  );
  await waitUntil(async () => {
    const { data } = await site.get({
      apiVersion: "v1",
      kind: "Secret",
      namespace: "checkout",
      name: "regcred",
    });
    assert.equal(
      JSON.parse(atob(data[".dockerconfigjson"])).auths["registry.example.com"].password,
      "second-password",
    );
  });
});

Deno.test("the Helm chart guide works as printed", async () => {
  // No Helm controller runs here: the test installs its kind, and the Deployment that the chart would make.
  const schema = { openAPIV3Schema: { "type": "object", "x-kubernetes-preserve-unknown-fields": true } };
  await site.apply(namespace("pos"), {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "helmcharts.helm.cattle.io" },
    spec: {
      group: "helm.cattle.io",
      scope: "Namespaced",
      names: { kind: "HelmChart", plural: "helmcharts" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  const deployment = { apiVersion: "apps/v1", kind: "Deployment", namespace: "pos", name: "pos" };
  await kubectl(["create", "deployment", "pos", "-n", "pos", "--image", "pos"]);
  await site.patch(deployment, { metadata: { labels: { "helm.sh/chart": "pos-2.3.0" } } });
  const status = {
    observedGeneration: 1,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
  };
  await site.patch(deployment, { status }, { subresource: "status" });

  await using _second = await ScriptedAgent.join(hub, "shop-413");
  const following = follow("helm-chart.md");
  const upgrading = (async () => {
    await waitUntil(async () =>
      assert.match(await stdoutOf(hub.cli(["describe", "cluster", "shop-412"])), /Deployment\/pos\/pos/)
    );
    await site.patch(deployment, { metadata: { labels: { "helm.sh/chart": "pos-2.4.0" } } });
  })();
  const [output] = await Promise.all([following, upgrading]);
  assert.match(output, /currency: CHF[^]*replicaCount: 4[^]*\+ +tills: 6/);
  const chart = await site.get({
    apiVersion: "helm.cattle.io/v1",
    kind: "HelmChart",
    namespace: "kube-system",
    name: "pos",
  });
  assert.match(chart.spec.valuesContent, /^replicaCount: 6$/m);
});

Deno.test("what kubectl get prints can be wrapped and applied while the originals hold their addresses", async () => {
  await site.apply(namespace("first"), namespace("second"));
  await kubectl(["create", "service", "clusterip", "web", "--tcp", "80", "-n", "first"]);
  await kubectl(["create", "job", "once", "--image", "once", "-n", "first"]);
  const exported = await kubectl(["get", "service,job", "-n", "first", "-o", "yaml"]);
  const stdin = exported.replaceAll("namespace: first", "namespace: second");
  await exits(0, hub.cli(["apply", "-f", "-", "--name", "exported", "--all-clusters"], { stdin }));
  await site.appears({ apiVersion: "v1", kind: "Service", namespace: "second", name: "web" });
  await site.appears({ apiVersion: "batch/v1", kind: "Job", namespace: "second", name: "once" });
});

Deno.test("kubectl finds every kind by the category and by its short name, and shows the reason", async () => {
  const resources = await kubectl(["api-resources", "--categories", "farspoke", "--no-headers"]);
  const shortNames = resources.trim().split("\n").map((line) => line.split(/ +/)[1]);
  assert.deepEqual(shortNames, ["fbun", "cainj", "cfan", "cprov", "fan"]);
  const provider = {
    apiVersion: "farspoke.io/v1alpha1",
    kind: "ClusterProvider",
    metadata: { name: "here" },
    spec: {},
  };
  await site.apply(provider);
  await site.ready(provider);
  assert.match(
    await kubectl(["get", "farspoke", "-A", "-o", "wide"]),
    /here +True +InCluster .*this cluster/,
  );
});

Deno.test("a window holds a Placement, unless its rollout ignores windows", async () => {
  const shut = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, duration: "1h" };
  await hub.apply(clusterOf("shop-412", {}, { window: shut }));
  const urgent = (ignoreWindows: boolean) =>
    placementOf("urgent", { resources: [{ manifest: configMap("urgent") }], rollout: { ignoreWindows } });
  await hub.apply(urgent(false));
  await hub.target("shop-412", "urgent", { reason: "Window" });
  await hub.apply(urgent(true));
  await site.appears({ apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "urgent" });
});
