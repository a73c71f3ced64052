import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isLaterVersion } from "../../src/agent/install.ts";
import { startAgent } from "../../src/agent/mod.ts";
import { CRD_TYPE } from "../../src/api/crd.ts";
import { VERSION } from "../../src/version.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke, startFarspoke } from "../support/farspoke.ts";
import { startHubProcess } from "../support/hub.ts";
import { freePort } from "../support/ports.ts";
import { AGENT, namespace, startSite } from "../support/site.ts";
import { answers, exposes, LEASE, probe, startCopying } from "./fixtures.ts";

const site = await startSite({ agent: false });
const { plane } = site;
Deno.test.afterAll(() => site.stop());

const crd = (plural: string) => ({ ...CRD_TYPE, name: `${plural}.farspoke.io` });
const once = (kubeconfig: string, ...flags: string[]) =>
  runFarspoke([
    "agent",
    "--once",
    "--kubeconfig",
    kubeconfig,
    "--state-dir",
    join(plane.directory, "once"),
    ...flags,
  ]);

async function installAndStop() {
  await (await site.startAgent()).kill("SIGTERM");
}

Deno.test("an agent with no right to install says what is missing, and starts once it is there", async () => {
  await using own = await startSite({ agent: false });
  const kubeconfigPath = await own.plane.kubeconfigFor({ user: "limited" });
  const agent = await own.startAgent([], { kubeconfigPath, ready: false });
  await answers(agent, "/readyz", "503 Forbidden");
  const resources = "leases.coordination.k8s.io";
  await own.plane.kubectl(["create", "clusterrole", "limited", "--verb=*", `--resource=${resources}`]);
  await own.plane.kubectl([
    "create",
    "clusterrolebinding",
    "limited",
    "--clusterrole=limited",
    "--user=limited",
  ]);
  await answers(agent, "/readyz", "503 NamespaceMissing");
  await own.apply(namespace("farspoke-system"));
  await answers(agent, "/readyz", "503 CRDsMissing");
  await agent.until(() => assert.match(agent.logs, /farspoke manifests --crds/));
  await own.plane.kubectl([
    "create",
    "clusterrolebinding",
    "all",
    "--clusterrole=cluster-admin",
    "--user=limited",
  ]);
  await answers(agent, "/readyz", "200 ok");
});

Deno.test("the agent installs its namespace and CRDs, and writes nothing when they are current", async () => {
  await installAndStop();
  await site.get(namespace("farspoke-system"));
  assert.equal(
    (await plane.kubectl(["api-resources", "--api-group=farspoke.io", "-o", "name"])).trim().split("\n")
      .length,
    5,
  );
  const before = await site.writes();
  await installAndStop();
  assert.deepEqual(await site.writes(), before);
});

Deno.test("an older CRD is upgraded, and a newer one is left as it is", async () => {
  await installAndStop();
  const description = "/spec/versions/0/schema/openAPIV3Schema/description";
  const mark = (plural: string, version: string) =>
    site.patch(crd(plural), [
      { op: "replace", path: "/metadata/annotations/farspoke.io~1version", value: version },
      { op: "replace", path: description, value: "another" },
    ]);
  await mark("fanouts", "0.0.1");
  const newer = await mark("clusterproviders", "99.0.0");
  await installAndStop();
  const upgraded = await site.get(crd("fanouts"));
  assert.equal(upgraded.metadata.annotations?.["farspoke.io/version"], VERSION);
  assert.notEqual(upgraded.spec.versions[0].schema.openAPIV3Schema.description, "another");
  assert.equal((await site.get(newer)).metadata.resourceVersion, newer.metadata.resourceVersion);

  const ascending = ["0.9.0", "0.10.0-rc.2", "0.10.0-rc.10", "v0.10.0+build", "0.10.1", "1.0.0"];
  for (const [i, a] of ascending.entries()) {
    for (const [j, b] of ascending.entries()) assert.equal(isLaterVersion(a, b), i > j, `${a} ${b}`);
  }
});

Deno.test("with a rejected kubeconfig the agent stays up, runs nothing, and follows the file", async () => {
  const path = await plane.kubeconfigFor(AGENT);
  const good = await readFile(path, "utf8");
  const marker = join(plane.directory, "exec-ran");
  const bad = JSON.parse(good);
  bad.users[0].user.exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "touch",
    args: [marker],
  };
  await writeFile(path, JSON.stringify(bad));

  await using agent = await site.startAgent([], { kubeconfigPath: path, ready: false });
  await answers(agent, "/readyz", "503 KubeConfigExecNotAllowed");
  await exposes(agent, 'farspoke_agent_blocked{reason="KubeConfigExecNotAllowed"} 1');
  assert.equal(await probe(agent, "/healthz"), "200 ok");
  assert.equal((await once(path)).code, 1);

  await writeFile(path, good);
  await answers(agent, "/readyz", "200 ok");
  const copying = await startCopying(site, "mended");
  await copying.reaches("first");

  await writeFile(path, JSON.stringify(bad));
  await answers(agent, "/readyz", "503 KubeConfigExecNotAllowed");
  assert(!existsSync(marker));
});

Deno.test("--allow-exec local lets a plugin sign the agent in", async () => {
  const { tls } = await (await plane.endpointFor(AGENT)).credentials();
  const output = join(plane.directory, "credential.json");
  await writeFile(
    output,
    JSON.stringify({ status: { clientCertificateData: tls.cert, clientKeyData: tls.key } }),
  );
  const path = await plane.kubeconfigFor(AGENT);
  const config = JSON.parse(await readFile(path, "utf8"));
  config.users[0].user = {
    exec: { apiVersion: "client.authentication.k8s.io/v1", command: "cat", args: [output] },
  };
  await writeFile(path, JSON.stringify(config));
  await using agent = await site.startAgent(["--allow-exec", "local"], { kubeconfigPath: path });
  assert.equal((await agent.kill("SIGTERM")).code, 0);
});

Deno.test("a server that cannot be verified needs --allow-insecure-tls", async () => {
  const path = await plane.kubeconfigFor(AGENT);
  const config = JSON.parse(await readFile(path, "utf8"));
  config.clusters[0].cluster = { server: plane.server };
  await writeFile(path, JSON.stringify(config));
  await using agent = await site.startAgent(["--allow-insecure-tls", "local"], {
    kubeconfigPath: path,
    ready: false,
  });
  await answers(agent, "/readyz", "503 APIServerUnreachable");
  await agent.until(() => assert.match(agent.logs, /certificate/));

  config.clusters[0].cluster["insecure-skip-tls-verify"] = true;
  await writeFile(path, JSON.stringify(config));
  await answers(agent, "/readyz", "200 ok");
});

Deno.test("with an unreachable API server the agent says so once, and moves when the kubeconfig does", async () => {
  const path = await plane.kubeconfigFor(AGENT, { server: `https://127.0.0.1:${freePort()}` });
  await using agent = await site.startAgent([], { kubeconfigPath: path, ready: false });
  await answers(agent, "/readyz", "503 APIServerUnreachable");
  assert.equal((await once(path)).code, 2);
  // In one step, since a file that stays empty blocks the agent again.
  writeFileSync(path, await readFile(await plane.kubeconfigFor(AGENT)));
  await answers(agent, "/readyz", "200 ok");
  assert.equal(agent.logs.match(/"msg":"agent blocked"/g)?.length, 1);
});

Deno.test("--once converges, hands the Lease back, and says whether everything is Ready", async () => {
  await installAndStop();
  const kubeconfig = await plane.kubeconfigFor(AGENT);
  const copying = await startCopying(site, "once");
  assert.equal((await once(kubeconfig)).code, 0);
  assert.equal((await site.get(copying.copy)).data.value, "first");
  assert.equal((await site.get(LEASE)).spec.holderIdentity, undefined);

  await site.delete({ ...copying.copy, namespace: "default" });
  const unready = await once(kubeconfig);
  assert.equal(unready.code, 1);
  assert.match(unready.stderr, /not every resource is Ready/);
  await site.delete(copying.fanout);

  await using _leader = await site.startAgent();
  const second = await once(kubeconfig);
  assert.equal(second.code, 2);
  assert.match(second.stderr, /holds the Lease/);
});

Deno.test("--namespace, --name, --tenant-label and --cleanup-grace reach the controllers", async () => {
  const flags = ["--namespace=elsewhere", "--name=shop-7", "--tenant-label=team", "--cleanup-grace=0s"];
  const agent = await site.startAgent(flags);
  await site.get({ ...LEASE, namespace: "elsewhere" });
  await site.apply(namespace("red", { team: "red" }));
  await plane.kubectl(["-n", "red", "create", "serviceaccount", "default"]);
  await plane.kubectl([
    "-n",
    "red",
    "create",
    "rolebinding",
    "all",
    "--clusterrole=cluster-admin",
    "--serviceaccount=red:default",
  ]);
  const template = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "site" },
    data: { at: "${{ cluster.name }}" },
  };
  const fanout = {
    apiVersion: "farspoke.io/v1alpha1",
    kind: "Fanout",
    metadata: { namespace: "red", name: "site" },
    spec: { allNamespaces: true, resources: [{ template }] },
  };
  const made = { apiVersion: "v1", kind: "ConfigMap", namespace: "red", name: "site" };
  await site.apply(fanout);
  assert.equal((await site.appears(made)).data.at, "shop-7");

  await agent.kill();
  await site.delete(fanout);
  await using _restarted = await site.startAgent(flags);
  await site.gone(made);
});

Deno.test("by default, an agent for another cluster does not inherit this one's hub identity", async () => {
  await using hub = await startHubProcess();
  const env = { XDG_STATE_HOME: join(plane.directory, "state-home") };
  const start = async (server: string, ...flags: string[]) => {
    const kubeconfig = await plane.kubeconfigFor(AGENT, { server });
    const agent = await startFarspoke(
      ["agent", "--kubeconfig", kubeconfig, "--listen=127.0.0.1:0", ...flags],
      { env },
    );
    await agent.until(() => agent.logs.includes("agent blocked"));
    return Object.assign(agent, { url: /"url":"(.*?)"/.exec(agent.logs)![1]! });
  };
  const address = `127.0.0.1:${freePort()}`;
  const online = 'farspoke_agent_link_state{state="online"} 1';
  {
    await using joined = await start(`https://${address}`, "--name=first", "--join", await hub.joinToken());
    await exposes(joined, online);
  }
  await using other = await start(`https://127.0.0.1:${freePort()}`);
  await using sameButRejected = await start(`http://${address}`);
  await exposes(sameButRejected, online);
  assert.doesNotMatch(await probe(other, "/metrics"), /^farspoke_agent_link_state/m);
});

Deno.test("a bad flag is refused by name, before anything starts", async () => {
  const rows = [
    ["--namespace", "Bad_Name"],
    ["--class", ""],
    ["--tenant-label", "a b"],
    ["--lease-duration", "1s"],
    ["--watch-timeout", "0s"],
    ["--allow-exec", "yes"],
  ];
  for (const [flag, value] of rows) {
    const { code, stderr } = await once(plane.kubeconfigPath, flag!, value!);
    assert.equal(code, 2, stderr);
    assert(stderr.includes(flag!), stderr);
  }
});

Deno.test("a program can start and stop an agent", async () => {
  const agent = await startAgent({
    kubeconfig: plane.kubeconfigPath,
    stateDir: join(plane.directory, "library"),
  });
  await waitUntil(() => agent.readiness().ready);
  assert.deepEqual(agent.state, { state: "leading" });
  await agent.stop();
  assert.equal((await site.get(LEASE)).spec.holderIdentity, undefined);
});
