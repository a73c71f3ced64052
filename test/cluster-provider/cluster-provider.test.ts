import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { findCondition } from "../../src/api/status.ts";
import { ROOT } from "../support/checkout.ts";
import { ADMIN, type Identity } from "../support/control-plane.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { namespace, startSite } from "../support/site.ts";

const [site, remote] = await Promise.all([
  startSite({ agent: ["--allow-exec=local"] }),
  startSite({ agent: false }),
]);
Deno.test.afterAll(async () => void await Promise.all([site.stop(), remote.stop()]));

const apiVersion = "farspoke.io/v1alpha1";
const HOME = "farspoke-system";

const provider = (name: string, spec: object = {}, key?: string) => ({
  apiVersion,
  kind: "ClusterProvider",
  metadata: { name },
  spec: { kubeConfig: { secretRef: { name, key } }, ...spec },
});
const secret = (name: string, content: string, key = "value") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: HOME, name },
  data: { [key]: btoa(content) },
});
const configMap = (name: string, namespace = "default") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
});
const bundle = (name: string, value = "first", from = HOME) => ({
  apiVersion,
  kind: "Bundle",
  metadata: { namespace: from, name },
  spec: {
    clusterRef: { name },
    resources: [{ manifest: { ...configMap(name, from === HOME ? "default" : from), data: { value } } }],
  },
});
const kubeconfig = async (identity: Identity = ADMIN, server?: string) =>
  await readFile(await remote.plane.kubeconfigFor(identity, { server }), "utf8");

Deno.test("Validated follows the Secret through every reason, and nothing is dialled or run", async () => {
  await using proxy = await startFaultProxy(remote.plane);
  const good = await kubeconfig(ADMIN, proxy.server);
  const marker = join(site.plane.directory, "ran");
  const withEntry = (list: "users" | "clusters", entry: object) => {
    const config = JSON.parse(good);
    config[list].push({ name: "unused", [list.slice(0, -1)]: entry });
    return JSON.stringify(config);
  };
  const expired = await remote.plane.authority.issue({
    commonName: "old",
    notAfter: new Date(Date.now() - 1000),
  });
  const judged = provider("judged");
  const rejected = async (reason: string) => {
    await site.condition(judged, "Validated", { status: "False", reason });
    await site.condition(judged, "Stalled", { reason });
  };

  await site.apply(judged);
  await rejected("KubeConfigSecretNotFound");
  await site.apply(secret("judged", good, "config"));
  await rejected("KubeConfigKeyNotFound");
  const rows = {
    KubeConfigInvalid: "users: [{ name: a, user: { token: canary-91c2 ",
    KubeConfigExecNotAllowed: withEntry("users", { exec: { command: "touch", args: [marker] } }),
    KubeConfigAuthProviderNotAllowed: withEntry("users", { "auth-provider": { name: "gcp" } }),
    KubeConfigInsecureTLSNotAllowed: withEntry("clusters", { server: "http://127.0.0.1:1" }),
    KubeConfigFileReferenceNotAllowed: withEntry("users", { tokenFile: site.plane.kubeconfigPath }),
    KubeConfigCredentialExpired: withEntry("users", {
      "client-certificate-data": btoa(expired.cert),
      "client-key-data": btoa(expired.key),
    }),
  };
  for (const [reason, content] of Object.entries(rows)) {
    await site.apply(secret("judged", content));
    await rejected(reason);
  }
  await site.apply(secret("judged", good, "value.yaml"));
  await site.ready(judged);
  await site.apply(secret("judged", good, "config"), provider("judged", {}, "config"));
  const { status } = await site.ready(judged);

  assert.equal(findCondition(status, "Validated")?.reason, "KubeConfigValid");
  assert.equal(findCondition(status, "Reachable"), undefined);
  assert.deepEqual(proxy.requests(), []);
  assert(!existsSync(marker));
  assert(
    !(site.agent.logs + await site.plane.kubectl(["get", "events", "-A", "-o", "json"])).includes(
      "canary-91c2",
    ),
  );
});

Deno.test("a provider with no kubeConfig means this cluster", async () => {
  const here = { apiVersion, kind: "ClusterProvider", metadata: { name: "here" } };
  await site.apply(bundle("here"));
  await site.condition(bundle("here"), "Stalled", { reason: "ProviderNotFound" });
  await site.apply(here);
  await site.condition(here, "Validated", { reason: "InCluster" });
  await site.appears(configMap("here"));
});

Deno.test("the example applies a ConfigMap to another cluster, which is then Reachable", async () => {
  await site.plane.kubectl([
    "-n",
    HOME,
    "create",
    "secret",
    "generic",
    "warehouse",
    `--from-file=value=${remote.plane.kubeconfigPath}`,
  ]);
  await site.plane.kubectl(["apply", "-f", join(ROOT, "examples/cluster-provider.yaml")]);
  await site.ready(bundle("warehouse-settings"));
  assert.equal((await remote.get(configMap("scanner-settings"))).data.beep, "loud");
  assert.equal(await site.find(configMap("scanner-settings")), undefined);
  await site.condition(provider("warehouse"), "Reachable");
});

Deno.test("Reachable tells a server that is away from one that refuses, and recovers", async () => {
  await using proxy = await startFaultProxy(remote.plane);
  const outage = proxy.inject(/./, { type: "drop" });
  await site.apply(
    secret("flaky", await kubeconfig({ token: "wrong" }, proxy.server)),
    provider("flaky"),
    bundle("flaky"),
  );
  await site.condition(provider("flaky"), "Reachable", { status: "False", reason: "Unreachable" });
  await site.condition(provider("flaky"), "Validated");
  outage.lift();
  await site.condition(provider("flaky"), "Reachable", { status: "False", reason: "Unauthorized" });
  await site.apply(secret("flaky", await kubeconfig()));
  await site.ready(provider("flaky"));
  await site.ready(bundle("flaky"));
});

Deno.test("a rotated Secret is used at once, and a withdrawn one no more", async () => {
  const as = async (user: string) => secret("rotated", await kubeconfig({ ...ADMIN, user }));
  await site.apply(await as("old"), provider("rotated"), bundle("rotated"));
  await site.ready(bundle("rotated"));
  await site.apply(await as("new"), bundle("rotated", "second"));
  await site.ready(bundle("rotated"));
  assert.equal((await remote.plane.writes({ name: "rotated" })).at(-1)?.user, "new");

  await site.delete(secret("rotated", ""));
  await site.condition(bundle("rotated"), "Stalled", { reason: "KubeConfigSecretNotFound" });
  await site.apply(bundle("rotated", "third"));
  await site.condition(bundle("rotated"), "Stalled", { reason: "KubeConfigSecretNotFound" });
  assert.equal((await remote.get(configMap("rotated"))).data.value, "second");

  await site.apply(await as("newest"));
  await site.ready(bundle("rotated"));
  await remote.delete(configMap("rotated"));
  assert.equal((await remote.appears(configMap("rotated"))).data.value, "third");
});

Deno.test("a tenant's Bundle needs allowedNamespaces, and acts as the ServiceAccount named there", async () => {
  const tenant = bundle("shared", "first", "team");
  const grant = { name: "team", serviceAccount: "deployer" };
  await site.apply(namespace("team"), secret("shared", await kubeconfig()), provider("shared"), tenant);
  await site.condition(tenant, "Stalled", { reason: "ProviderNotAllowed" });
  await assert.rejects(
    site.apply(provider("shared", { allowedNamespaces: [grant, grant] })),
    /each namespace once/,
  );

  await remote.apply(namespace("team"));
  for (
    const args of [
      ["serviceaccount", "deployer"],
      ["role", "deployer", "--verb=*", "--resource=configmaps"],
      ["rolebinding", "deployer", "--role=deployer", "--serviceaccount=team:deployer"],
    ]
  ) await remote.plane.kubectl(["-n", "team", "create", ...args]);
  await site.apply(provider("shared", { allowedNamespaces: [grant] }));
  await site.ready(tenant);
  const writers = (await remote.plane.writes({ namespace: "team", resource: "configmaps" })).map(({ as }) =>
    as
  );
  assert.deepEqual([...new Set(writers)], ["system:serviceaccount:team:deployer"]);

  await site.apply(provider("shared"));
  await site.condition(tenant, "Stalled", { reason: "ProviderNotAllowed" });
  await remote.get(configMap("shared", "team"));
});

Deno.test("a provider deletes at once with the agent stopped, and what it applied stays", async () => {
  await site.apply(secret("brief", await kubeconfig()), provider("brief"), bundle("brief"));
  await site.ready(bundle("brief"));
  await site.agent.kill();
  await site.delete(provider("brief"));
  assert.equal(await site.find(provider("brief")), undefined);
  await site.startAgent();
  await site.condition(bundle("brief"), "Stalled", { reason: "ProviderNotFound" });
  await remote.get(configMap("brief"));
});
