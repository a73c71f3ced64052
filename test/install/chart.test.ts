import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { generatedChartFiles } from "../../build/chart-files.ts";
import { describeRef, type KubeObject, refOf } from "../../src/api/object.ts";
import { readObjects } from "../../src/manifest/read.ts";
import { VERSION } from "../../src/version.ts";
import { ROOT } from "../support/checkout.ts";
import { startControlPlane } from "../support/control-plane.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { freePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { outputOf } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { assertFansOut } from "./fan-out.ts";
import { onHost, type Pod, podOf, runOnHost } from "./pod.ts";

const CHART = join(ROOT, "build/chart");
const plane = await startControlPlane({ audit: false });
Deno.test.afterAll(() => plane.stop());

const helmPath = await findProgram("helm");
const helm = (args: string[], stdin?: string) =>
  outputOf(helmPath, args, {
    clearEnv: true,
    env: { HOME: plane.directory, KUBECONFIG: plane.kubeconfigPath },
    stdin,
  });
const template = (values: unknown) =>
  helm(["template", "farspoke", CHART, "-n=edge", "-f=-"], JSON.stringify(values));
const install = (namespace: string, values: unknown) =>
  helm(["install", "farspoke", CHART, "-n", namespace, "-f=-"], JSON.stringify(values));

/** Like `kubectl exec` of farspoke in a pod. */
async function exec(pod: Pod, args: string[]) {
  const { code, stdout, stderr } = await runFarspoke(args, { env: onHost(pod, pod.env) });
  assert.equal(code, 0, stderr);
  return stdout.trim();
}

Deno.test("the chart's generated files and version are current", async () => {
  for (const [url, content] of await generatedChartFiles()) {
    assert.deepEqual(JSON.parse(await readFile(url, "utf8")), content, `Run "npm run generate" for ${url}`);
  }
  const versions = (await helm(["show", "chart", CHART])).match(/(?<=^(appV|v)ersion: ).*/gm);
  assert.deepEqual(versions, [VERSION, VERSION]);
  await helm(["lint", "--strict", CHART, "--set=hub.enabled=true,hub.url=https://hub.example.com"]);
});

Deno.test("the chart and `farspoke manifests` give the same agent", async () => {
  const byName = (yaml: string) =>
    Object.fromEntries(
      readObjects(yaml, "output").map((
        { object },
      ): [string, KubeObject] => [describeRef(refOf(object)), object])
        .filter(([name]) => !/^(Namespace|CustomResourceDefinition)\//.test(name)),
    );
  const joining = {
    flags: ["--image=example.com/farspoke:v2", "--join-secret=join", "--name=412", "--replicas=2"],
    values: {
      image: { repository: "example.com/farspoke", tag: "v2" },
      agent: { joinSecret: "join", clusterName: "412", replicas: 2 },
    },
  };
  for (const { flags, values } of [{ flags: [], values: {} }, joining]) {
    const printed = byName((await runFarspoke(["manifests", "--namespace=edge", ...flags])).stdout);
    assert.ok("Deployment/edge/farspoke-agent" in printed);
    assert.deepEqual(byName(await template(values)), printed);
  }
});

Deno.test("values that are mistyped, or that would corrupt state, are refused", async () => {
  const hub = { enabled: true, url: "https://hub.example.com" };
  await assert.rejects(template({ agent: { joinsecret: "join" } }), /joinsecret/);
  await assert.rejects(
    template({ agent: { existingClaim: "state", replicas: 2 } }),
    /needs agent.replicas=1/,
  );
  await assert.rejects(template({ hub: { enabled: true } }), /hub.url is required/);
  await assert.rejects(template({ hub: { ...hub, replicas: 2 } }), /needs hub.databaseSecret/);
  await assert.rejects(
    template({ hub: { ...hub, tlsSecret: "tls", behindProxy: true } }),
    /exclude each other/,
  );
});

Deno.test("the API server takes the chart with every option set, under the restricted Pod Security Standard", async () => {
  const shared = {
    args: ["--log-level=debug"],
    env: [{ name: "HTTPS_PROXY", value: "http://proxy.example.com:3128" }],
    volumes: [{ name: "ca", configMap: { name: "ca" } }],
    volumeMounts: [{ name: "ca", mountPath: "/etc/ca" }],
    podAnnotations: { "prometheus.io/scrape": "true" },
    priorityClassName: "system-cluster-critical",
    nodeSelector: { role: "edge" },
    tolerations: [{ operator: "Exists" }],
    affinity: { podAntiAffinity: {} },
  };
  const yaml = await template({
    image: { digest: `sha256:${"a".repeat(64)}`, pullSecrets: ["regcred"] },
    agent: {
      ...shared,
      existingClaim: "state",
      rules: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get"] }],
    },
    hub: {
      ...shared,
      enabled: true,
      url: "https://hub.example.com",
      behindProxy: true,
      storage: { className: "ssd" },
    },
  });
  await plane.kubectl(["create", "namespace", "edge"]);
  await plane.kubectl(["label", "namespace", "edge", "pod-security.kubernetes.io/warn=restricted"]);
  const created = await plane.kubectl([
    "create",
    "--dry-run=server",
    "--warnings-as-errors",
    "-f=-",
    "-o=json",
  ], yaml);
  for (
    const shown of [
      "@sha256:aaa",
      "regcred",
      "--log-level=debug",
      "HTTPS_PROXY",
      "/etc/ca",
      "scrape",
      "critical",
    ]
  ) {
    assert.equal(created.split(shown).length - 1, 2, shown);
  }
});

Deno.test("an agent from the chart joins a hub from the chart, and uninstalling loses nothing", async () => {
  const port = freePort();
  await plane.kubectl(["create", "namespace", "centre"]);
  await install("centre", {
    agent: { enabled: false },
    hub: { enabled: true, url: `https://127.0.0.1:${port}` },
  });
  const hubPod = await podOf(plane, "centre", "farspoke-hub", port);
  await using _hub = await runOnHost(plane, hubPod);

  const token = await exec(hubPod, ["token", "create"]);
  await plane.kubectl(["create", "namespace", "shop"]);
  // With the line end that it has when piped in.
  await plane.kubectl(["create", "secret", "generic", "join", "-n=shop", `--from-literal=token=${token}\n`]);
  await install("shop", { agent: { joinSecret: "join", clusterName: "shop-1" } });
  const first = await runOnHost(plane, await podOf(plane, "shop", "farspoke-agent"));
  const shows = (state: string) =>
    waitUntil(async () =>
      assert.match(await exec(hubPod, ["get", "clusters"]), new RegExp(`shop-1 +${state}`))
    );
  await shows("Online");
  await assertFansOut(plane, "by-chart");

  // A new pod has an empty state directory, and a token that is spent.
  await first.kill("SIGTERM");
  await shows("Offline");
  await using _second = await runOnHost(plane, await podOf(plane, "shop", "farspoke-agent"));
  await shows("Online");

  for (const namespace of ["shop", "centre"]) await helm(["uninstall", "farspoke", "-n", namespace]);
  await plane.kubectl(["get", "clusterfanout/by-chart", "secret/by-chart", "-n=by-chart"]);
  const claim = await plane.kubectl(["get", "pvc/farspoke-hub", "-n=centre", "-o=json"]);
  assert.equal(JSON.parse(claim).metadata.deletionTimestamp, undefined);
});

Deno.test("two hub replicas from the chart share PostgreSQL, and serve the certificate in a Secret", async () => {
  await using postgres = await startPostgres();
  const { cert, key } = await plane.authority.issue({ commonName: "hub", hosts: ["127.0.0.1"] });
  const secrets = {
    database: { "url": await postgres.newDatabase(), "hub.key": randomUUID() },
    tls: { "tls.crt": cert + plane.authority.cert, "tls.key": key },
  };
  await plane.kubectl(["create", "namespace", "pair"]);
  for (const [name, stringData] of Object.entries(secrets)) {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData };
    await plane.kubectl(["create", "-n=pair", "-f=-"], JSON.stringify(secret));
  }
  const port = freePort();
  const hub = { url: `https://127.0.0.1:${port}`, replicas: 2, databaseSecret: "database", tlsSecret: "tls" };
  await install("pair", { agent: { enabled: false }, hub: { enabled: true, ...hub } });

  const one = await podOf(plane, "pair", "farspoke-hub", port);
  const other = await podOf(plane, "pair", "farspoke-hub");
  await using _one = await runOnHost(plane, one);
  await using _other = await runOnHost(plane, other);
  await exec(one, ["token", "create", "--name=made-at-one"]);
  await waitUntil(async () => {
    assert.match(await exec(other, ["token", "list", `--hub-url=https://${other.address}`]), /made-at-one/);
  });
});

Deno.test("the narrow rights in the install guide are enough to fan out, and a lack of more is reported", async () => {
  const guide = await readFile(join(ROOT, "docs/install.md"), "utf8");
  const values = guide.match(/### Fewer rights.*?```yaml\n(.*?)```/s)![1];
  await plane.kubectl(
    ["apply", "--server-side", "--force-conflicts", "-f=-"],
    (await runFarspoke(["manifests", "--crds"])).stdout,
  );
  await helm(["install", "farspoke", CHART, "-n=narrow", "--create-namespace", "-f=-"], values);
  await using _agent = await runOnHost(plane, await podOf(plane, "narrow", "farspoke-agent"));
  await assertFansOut(plane, "by-narrow");

  const manifest = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "more" } };
  const more = JSON.stringify([{ op: "add", path: "/spec/resources/-", value: { manifest } }]);
  await plane.kubectl(["patch", "clusterfanout/by-narrow", "--type=json", "-p", more]);
  await waitUntil(async () => {
    assert.match(await plane.kubectl(["get", "clusterfanout/by-narrow", "-o=wide"]), /False.*forbidden/i);
  });
  await helm(["uninstall", "farspoke", "-n=narrow"]);
});

Deno.test("the install guide's values render", async () => {
  const guide = await readFile(join(ROOT, "docs/install.md"), "utf8");
  const values = guide.match(/## An agent, with Helm.*?```yaml\n(.*?)```/s)![1];
  assert.match(await helm(["template", CHART, "-f=-"], values), /--name=shop-412/);
});
