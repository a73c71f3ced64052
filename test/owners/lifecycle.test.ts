/** Agents that stop, crash, restart and are uninstalled. Each test starts its own. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { crds } from "../../src/api/crd.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  bundle,
  clusterFanout,
  configMap,
  copyOf,
  crd,
  forcePass,
  holds,
  manifests,
  notReady,
  object,
  secret,
} from "../support/objects.ts";
import { AGENT, namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: false });
const proxy = await startFaultProxy(site.plane, { identity: AGENT });
Deno.test.afterAll(async () => {
  await proxy.stop();
  await site.stop();
});

// One state directory, so that each agent retakes the Lease of the last.
const start = (flags = []) =>
  site.startAgent(flags, { kubeconfigPath: proxy.kubeconfigPath, stateDir: `${site.plane.directory}/state` });
const ledgerOf = async (target) =>
  configMap(`farspoke-system/ledger-${(await site.get(target)).metadata.labels["farspoke.io/owner"]}`);

async function deploy(name, objects) {
  const owner = bundle(name, { resources: manifests(...objects) });
  await site.apply(owner);
  await site.ready(owner);
  return owner;
}

Deno.test("a resync or a restart writes nothing, and a restart mends what changed meanwhile (case 31)", async () => {
  const labels = { steady: "yes" };
  const source = secret("default/steady", { a: "1", b: "2" });
  const template = {
    metadata: { labels },
    spec: {
      containers: [{
        name: "c",
        image: "i",
        ports: [{ containerPort: 80 }],
        resources: { limits: { memory: "1024Mi" } },
      }],
    },
  };
  const thing = object("test.example.com/v1", "Thing", "default/steady", {
    spec: { list: [1], map: { a: 1 }, none: {} },
  });
  const aggregated = object("rbac.authorization.k8s.io/v1", "ClusterRole", "steady", {
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] },
    rules: [],
  });
  const owners = [
    clusterFanout("steady", {
      namespaceSelectors: [{ matchLabels: labels }],
      resources: [copyOf(source)],
      resyncPeriod: "1s",
    }),
    bundle("steady", {
      resources: manifests(
        crd("Thing"),
        thing,
        aggregated,
        object("apps/v1", "Deployment", "default/steady", {
          metadata: { annotations: { "farspoke.io/skip-health-check": "true" } },
          spec: { selector: { matchLabels: labels }, template },
        }),
      ),
    }),
  ];
  const first = await start();
  await site.apply(source, ...["a", "b", "c"].map((name) => namespace(`steady-${name}`, labels)), ...owners);
  for (const owner of owners) await site.ready(owner);
  await waitUntil(async () => (await site.writes({ resource: "events" })).length >= 2);
  await site.patch(aggregated, { rules: [{ verbs: ["get"], nonResourceURLs: ["/x"] }] });
  const passes = () => proxy.requests(/GET .*\/default\/secrets\/steady/).length;
  const resynced = async () => {
    const before = passes();
    await waitUntil(() => passes() >= before + 2);
  };
  await resynced();
  const writes = await site.writes();
  await resynced();
  await first.kill();
  const second = await start();
  await resynced();
  assert.deepEqual((await site.writes()).slice(writes.length), []);

  await second.kill();
  await site.delete(secret("steady-a/steady"));
  await site.patch(secret("steady-b/steady"), { data: { b: null } });
  await site.patch(thing, { spec: { map: { a: null } } });
  await site.apply(namespace("steady-d", labels));
  await using _third = await start();
  for (const name of "abd") await holds(site, secret(`steady-${name}/steady`), { data: source.data });
  await holds(site, thing, { spec: thing.spec });
  assert.equal((await site.writes({ namespace: "steady-c" })).length, 1);
  await site.delete(owners[0]);
  await site.gone(secret("steady-a/steady"));
});

Deno.test("a list that fails on its second page deletes nothing (case 7)", async () => {
  const labels = { paged: "yes" };
  const names = [...Array(510).keys()].map((index) => `page-${index}`);
  await site.apply(namespace("page-source"), namespace("zz-paged", labels));
  await Promise.all(
    names.map((name) =>
      site.apply(configMap(`page-source/${name}`, {}, { metadata: { labels } }), namespace(name))
    ),
  );
  const owner = clusterFanout("paged", {
    namespaceSelectors: [{ matchLabels: labels }],
    resources: [copyOf(configMap("page-source/x"), { name: undefined, selector: { matchLabels: labels } })],
  });
  {
    await using _agent = await start();
    await site.apply(owner);
    await site.ready(owner);
  }
  for (
    const [list, reason] of [[/page-source\/configmaps\?.*continue=/, "RequestFailed"], [
      /v1\/namespaces\?.*continue=/,
      "WatchFailed",
    ]]
  ) {
    using fault = proxy.inject(list, { type: "fail", status: 500 });
    await using _agent = await start();
    await notReady(site, owner, reason);
    fault.lift();
    assert.equal((await site.ready(owner)).status.summary.applied, 510);
  }
  assert.deepEqual(await site.writes({ verb: "delete", namespace: "zz-paged" }), []);
  await site.patch(owner, { spec: { suspend: true } });
});

Deno.test("an owner deleted while the agent is down goes at once, and its objects after the grace period (case 11)", async () => {
  const [left, saved] = [configMap("default/left"), configMap("default/saved")];
  const first = await start();
  const owners = [await deploy("left", [left]), await deploy("saved", [saved])];
  const { uid } = (await site.get(saved)).metadata;
  await first.kill();
  for (const owner of owners) await site.delete(owner);
  assert.equal(await site.find(owners[0]), undefined);

  const patient = await start();
  await deploy("saved", [saved]);
  assert.ok(await site.find(left));
  await patient.kill();
  await using _agent = await start(["--cleanup-grace", "1s"]);
  await site.gone(left);
  assert.equal((await site.get(saved)).metadata.uid, uid);
});

Deno.test("an agent killed halfway through cleaning up finishes on its return (case 11)", async () => {
  const [early, late] = [
    object("v1", "Service", "default/half", { spec: { ports: [{ port: 1 }] } }),
    configMap("default/half"),
  ];
  const first = await start();
  const owner = await deploy("half", [early, late]);
  const ledger = await ledgerOf(late);
  {
    using _fault = proxy.inject(/DELETE .*configmaps\/half/, { type: "fail", status: 500 });
    await site.delete(owner);
    await site.gone(early);
    await first.kill();
  }
  await using _agent = await start(["--cleanup-grace", "0s"]);
  await site.gone(late);
  await site.gone(ledger);
});

Deno.test("a create whose answer is lost is still owned, and 429s are waited out", async () => {
  await using _agent = await start();
  using lost = proxy.inject(/PATCH .*configmaps\/lost/, { type: "drop-answer" }, { times: 1 });
  using busy = proxy.inject(/PATCH .*configmaps\/busy/, { type: "fail", status: 429, retryAfterSeconds: 1 }, {
    times: 2,
  });
  const objects = [configMap("default/lost"), configMap("default/busy")];
  const owner = await deploy("lost", objects);
  assert.deepEqual([lost.hits, busy.hits], [1, 2]);
  await site.delete(owner);
  for (const target of objects) await site.gone(target);
});

Deno.test("a watch that breaks and comes back does not make a resource unready", async () => {
  await using agent = await start();
  const owner = await deploy("blip", [configMap("default/blip")]);
  const configMaps = /GET \/api\/v1\/configmaps\?/;
  await waitUntil(() => proxy.openWatches(configMaps).length > 0);
  using fault = proxy.inject(configMaps, { type: "fail", status: 500 }, { times: 3 });
  proxy.endWatches(configMaps);
  await waitUntil(() => fault.hits > 0);
  assert.equal((await forcePass(site, owner)).status.conditions[0].status, "True");
  assert.doesNotMatch(agent.logs, /blip","reason":"WatchFailed/);
});

Deno.test("a ledger of version 1 opens whole, and one of a later version is refused and left untouched", async () => {
  const stored = JSON.parse(await readFile(new URL("ledger-v1.json", import.meta.url), "utf8"));
  await using first = await start();
  const [kept, dropped] = [
    configMap("default/old-format"),
    object("v1", "ServiceAccount", "default/old-format"),
  ];
  const owner = await deploy("old-format", [kept, dropped]);
  const ledger = await ledgerOf(kept);
  await first.kill();
  await site.patch(ledger, { data: { "ledger.json": JSON.stringify(stored) } });

  await site.patch(owner, { spec: { resources: manifests(kept) } });
  await using _second = await start();
  await site.gone(dropped);
  assert.equal(JSON.parse((await site.get(ledger)).data["ledger.json"]).salt, stored.salt);

  await site.ready(owner);
  const newer = await site.patch(ledger, {
    data: { "ledger.json": JSON.stringify({ ...stored, version: 2 }) },
  });
  // LedgerStore have a watch of their own, which the next spec could overtake.
  await waitUntil(async () =>
    (await forcePass(site, owner)).status.conditions[0].reason === "LedgerUnreadable"
  );
  await site.patch(owner, { spec: { resources: [] } });
  await notReady(site, owner, "LedgerUnreadable");
  assert.deepEqual(await site.get(ledger), newer);
  assert.ok(await site.find(kept));
});

Deno.test("deleting the CRDs or the agent's namespace leaves every managed object (case 14)", async () => {
  await using own = await startSite({ controllerManager: true, agent: false });
  const startOwn = () =>
    own.startAgent(["--cleanup-grace", "0s"], { stateDir: `${own.plane.directory}/state` });
  await own.apply(namespace("app", { tier: "app" }));
  const managed = [configMap("default/bundled"), configMap("app/fanned")];
  const owners = [
    bundle("bundled", { resources: manifests(managed[0]) }),
    clusterFanout("fanned", {
      namespaceSelectors: [{ matchLabels: { tier: "app" } }],
      resources: manifests(configMap("fanned")),
    }),
  ];
  await startOwn();
  for (const removed of [crds(), [namespace("farspoke-system")]]) {
    await own.apply(...owners);
    for (const owner of owners) await own.ready(owner);
    for (const target of removed) await own.delete(target);
    for (const target of removed) await own.gone(target);
    await own.agent.kill();
    await startOwn();
    const barrier = bundle("barrier", {});
    await own.apply(barrier);
    await forcePass(own, barrier);
    for (const target of managed) assert.ok(await own.find(target));
  }
  assert.deepEqual(
    (await own.writes({ verb: "delete" })).filter(({ namespace }) => namespace !== "farspoke-system"),
    [],
  );
});
