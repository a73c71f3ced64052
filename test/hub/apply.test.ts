import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { routes } from "../../src/api/hub-api.ts";
import { send } from "../../src/cli/fleet/transport.ts";
import { decodeJoinToken } from "../../src/link/token.ts";
import { ROOT } from "../support/checkout.ts";
import { clusterOf, placementOf, startTestHub, type TestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const EU = { clusterSelectors: [{ matchLabels: { region: "eu" } }] };
const shops = (count: number, region = "eu") =>
  Array.from({ length: count }, (_, n) => clusterOf(`shop-${n}`, { region }));
const namesOf = async (hub: TestHub, route: "listClusters" | "listPlacements") =>
  (await hub.list(route, {})).map(({ name }) => name);
const manifest = (kind: string, name: string, fields: object) => ({
  manifest: { apiVersion: "v1", kind, metadata: { name }, ...fields },
});

Deno.test("every way to remove a Placement from many clusters is refused, listing them", async () => {
  await using hub = await startTestHub();
  const narrow = placementOf("app", { clusterSelectors: [{ matchLabels: { region: "ue" } }] });
  await hub.apply(...shops(6), narrow);
  await hub.apply(placementOf("app", EU), placementOf("other", EU));
  const audit = await hub.list("listAudit", {});
  const refusal = { reason: "TooManyRemovals", message: /"app" from 6 clusters.*shop-0, shop-1, .*shop-5/ };
  await assert.rejects(hub.apply(narrow), refusal);
  await assert.rejects(hub.apply(...shops(6, "us")), refusal);
  await assert.rejects(hub.call("deletePlacement", { name: "app" }), refusal);
  await assert.rejects(hub.call("undoRollout", { name: "app" }), refusal);
  await assert.rejects(hub.call("apply", { placements: [placementOf("other", EU)], prune: true }), refusal);
  await assert.rejects(
    hub.call("labelCluster", { name: "shop-0", remove: ["region"], maxRemovals: 0 }),
    /shop-0/,
  );
  await assert.rejects(
    hub.call("apply", { clusters: [clusterOf("new")], prune: true }),
    /keys of 6 clusters/,
  );
  assert.deepEqual(await hub.list("listAudit", {}), audit);
  assert.equal((await hub.call("getPlacement", { name: "app" })).clusters.total, 6);

  const { items } = await hub.call("apply", { placements: [narrow], maxRemovals: 6 });
  assert.equal(items[0]?.lost.length, 6);
});

Deno.test("prune deletes only what was applied to the same set, of a kind that the request holds", async () => {
  await using hub = await startTestHub();
  await using _enrolled = await ScriptedAgent.join(hub, "enrolled");
  await hub.apply(...shops(2), placementOf("a", EU), placementOf("b", EU));
  await hub.call("apply", { set: "team", clusters: [clusterOf("lab")], placements: [placementOf("c", EU)] });
  await hub.call("apply", { placements: [placementOf("a", EU)], prune: true });
  assert.deepEqual(await namesOf(hub, "listPlacements"), ["a", "c"]);
  assert.deepEqual(await namesOf(hub, "listClusters"), ["enrolled", "lab", "shop-0", "shop-1"]);
  await hub.call("apply", { clusters: shops(1), prune: true });
  assert.deepEqual(await namesOf(hub, "listClusters"), ["enrolled", "lab", "shop-0"]);
  assert.deepEqual(await namesOf(hub, "listPlacements"), ["a", "c"]);
  await assert.rejects(hub.call("apply", { prune: true }), /no Cluster or Placement/);
});

Deno.test("an apply keeps labels that it did not set, and the order of keys changes nothing", async () => {
  await using hub = await startTestHub();
  await hub.apply(clusterOf("shop", { a: "1", b: "2" }, { values: { x: 1, y: { p: 1, q: 2 } } }));
  await hub.call("labelCluster", { name: "shop", set: { manual: "yes" } });
  const configMap = (data: object) =>
    placementOf("app", { resources: [manifest("ConfigMap", "c", { data })] });
  await hub.apply(configMap({ a: "1", b: "2" }));
  const again = await hub.apply(
    clusterOf("shop", { b: "2", a: "1" }, { values: { y: { q: 2, p: 1 }, x: 1 } }),
    configMap({ b: "2", a: "1" }),
  );
  assert.deepEqual(again.map(({ action }) => action), ["unchanged", "unchanged"]);
  await hub.apply(clusterOf("shop", { a: "1" }));
  assert.deepEqual((await hub.call("getCluster", { name: "shop" })).labels, { a: "1", manual: "yes" });
});

Deno.test("one bad document refuses the whole apply, and the message names it", async () => {
  await using hub = await startTestHub();
  const template = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "${{ cluster.name + }}" } };
  const cases: [Parameters<TestHub["apply"]>[0], RegExp][] = [
    [placementOf("good"), /Placement "good" is given twice/],
    [
      placementOf("bad", { resources: [{ template }] }),
      /Placement "bad": spec.resources\[0\].template.metadata.name/,
    ],
    [
      placementOf("bad", { resources: [{ manifest: { ...template, metadata: {} } }] }),
      /resources\[0\].manifest.metadata.name/,
    ],
    [placementOf("bad", { clusterSelectors: [{}] }), /must not be empty/],
    [placementOf("bad", { allClusters: false }), /either clusterSelectors or allClusters/],
    [placementOf("bad", { rollout: { stages: [{}, { soak: "1m" }] } }), /only the last stage/],
    [placementOf("bad", { rollout: { maxFailed: "101%" } }), /maxFailed/],
    [placementOf("bad", { resources: [{ file: "a.yaml" } as never] }), /file: unknown field/],
    [clusterOf("bad", {}, { window: { cron: "0 2 30 2 *", duration: "1h" } }), /never comes/],
    [clusterOf("bad", {}, { window: { cron: "2am", duration: "1h" } }), /spec.window/],
  ];
  for (const [document, message] of cases) {
    await assert.rejects(hub.apply(placementOf("good"), document), { reason: "Invalid", message });
  }
  assert.deepEqual(await namesOf(hub, "listPlacements"), []);
});

Deno.test("a dry run changes nothing, and shows clusters gained and lost and what differs", async () => {
  await using hub = await startTestHub();
  const resources = (value: string, ...more: string[]) => [
    manifest("Secret", "s", { stringData: { same: "one", changes: value } }),
    ...more.map((name) => manifest("ConfigMap", name, {})),
  ];
  await hub.apply(
    ...shops(7),
    clusterOf("far", { region: "us" }),
    placementOf("app", { ...EU, resources: resources("a", "kept", "old") }),
  );
  const next = placementOf("app", {
    clusterSelectors: [{ matchLabels: { region: "us" } }],
    resources: resources("b", "new", "kept"),
  });
  const { items: [change] } = await hub.call("apply", { placements: [next], dryRun: true });
  assert.deepEqual([change?.action, change?.gained, change?.lost.length], ["configured", ["far"], 7]);
  assert.deepEqual(change?.differences.map(({ object, before, after }) => [object, !!before, !!after]), [
    ["Placement/app", true, true],
    ["Secret/s", true, true],
    ["ConfigMap/new", false, true],
    ["ConfigMap/old", true, false],
  ]);
  assert.deepEqual(change?.differences[1]?.after?.stringData, { changes: "*** (after)", same: "***" });
  assert.equal((await hub.call("getPlacement", { name: "app" })).revision, 1);
});

Deno.test("no Secret value or token is in any reply, log or file of the hub (case 21)", async () => {
  await using hub = await startTestHub();
  const canary = "canary-4f9a1c7e";
  const encoded = btoa(canary);
  const token = await hub.joinToken();
  await using agent = await ScriptedAgent.create("shop", token);
  await agent.connect();
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "t" }, stringData: { key: canary } };
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(secret) };
  const resources = [
    manifest("Secret", "s", {
      data: { key: encoded },
      stringdata: { typo: canary },
      metadata: { name: "s", annotations },
    }),
    { template: secret },
    { template: { ...secret, stringData: { key: "${{ item }}" } }, forEach: `["${canary}"]` },
    manifest("ClusterFanout", "f", { spec: { resources: [{ template: secret }] } }),
  ];
  const replies: unknown[] = [];
  const keep = (reply: Promise<unknown>) =>
    reply.then((value) => replies.push(value), (error) => replies.push(error.message));
  await keep(hub.call("setSecret", { name: "all", value: canary }));
  await keep(hub.call("setSecret", { name: "own", cluster: "shop", value: `${canary}!` }));
  const placements = [placementOf("app", { secrets: ["all", "own"], resources })];
  for (const dryRun of [true, false]) await keep(hub.call("apply", { placements, dryRun }));
  await hub.target("shop", "app", { state: "Ready" });
  assert.equal(agent.lastDelivery?.secrets?.all, canary);

  await keep(hub.call("apply", { placements: [placementOf("app")], dryRun: true }));
  for (
    const malformed of [{ stringData: canary }, { data: { key: [canary] } }, {
      stringData: { key: `\${{ "${canary}" + }}` },
    }]
  ) {
    for (const form of ["manifest", "template"]) {
      const placement = placementOf("bad", { resources: [{ [form]: { ...secret, ...malformed } }] });
      await keep(hub.call("apply", { placements: [placement], dryRun: true }));
    }
  }
  for (const body of [`{"value": "${canary}`, `{"value": ["${canary}"]}`]) {
    await keep(send(hub.admin, { method: "PUT", path: "/api/v1/secrets/bad", body }));
  }
  const paths = Object.values(routes).filter(({ method }) => method === "GET")
    .map(({ path }) => path.replace("clusters/:name", "clusters/shop").replace(":name", "app"));
  for (const path of [...paths, "/metrics"]) {
    const reply = await send(hub.admin, { method: "GET", path });
    assert.equal(reply.status, 200, path);
    replies.push(reply);
  }
  replies.push(atob((await hub.call("exportSync", { name: "shop" })).content));

  const files = (await readdir(hub.stateDir)).filter((name) => name !== "admin.json");
  const stored = await Promise.all(files.map((name) => readFile(join(hub.stateDir, name), "latin1")));
  assert.ok(stored.join().includes('"name":"shop"'), "the files are the ones that hold the state");
  for (const hidden of [canary, encoded, decodeJoinToken(token).secret, hub.admin.token, "PRIVATE KEY"]) {
    for (const text of [JSON.stringify(replies), hub.logs, ...stored]) {
      assert.ok(!text.includes(hidden), hidden);
    }
  }
});

Deno.test("lists are paged and filtered", async () => {
  await using hub = await startTestHub();
  await using _agent = await ScriptedAgent.join(hub, "live", { region: "us" });
  await hub.apply(...shops(5), placementOf("app", { resources: scripted("v1", "Stalled") }));
  await hub.target("live", "app", { state: "Failed" });
  const first = await hub.call("listClusters", { selector: "region=eu", limit: 3 });
  const second = await hub.call("listClusters", { selector: "region=eu", limit: 3, after: first.next });
  assert.deepEqual([first.total, second.next], [5, undefined]);
  assert.deepEqual(
    [...first.items, ...second.items].map(({ name }) => name),
    shops(5).map(({ metadata }) => metadata.name),
  );
  for (
    const filter of [{ search: "LIV" }, { search: "region=us" }, { state: "Online" }, {
      health: "Failed",
    }] as const
  ) {
    assert.deepEqual((await hub.list("listClusters", filter)).map(({ name }) => name), ["live"]);
  }
  assert.deepEqual(
    (await hub.list("listTargets", { name: "app", state: "Failed" })).map(({ cluster }) => cluster),
    ["live"],
  );
  const { clusters, health, labels } = await hub.call("getFleet", {});
  assert.deepEqual([clusters.Pending, clusters.Online, health.Failed, labels], [5, 1, 1, {
    region: ["eu", "us"],
  }]);
  await assert.rejects(hub.call("listClusters", { selector: "region in (" }), { reason: "Invalid" });
  await assert.rejects(hub.call("listEvents", { after: "x" }), { reason: "Invalid" });
  assert.equal((await send(hub.admin, { method: "GET", path: "/api/v1/clusters?selctor=a" })).status, 400);
  assert.equal(
    (await send(hub.admin, { method: "DELETE", path: "/api/v1/placements/app?dryRun=true" })).status,
    400,
  );
});

Deno.test("the examples of a Cluster and a Placement apply, and reach that cluster", async () => {
  await using hub = await startTestHub();
  const files = ["cluster", "placement"].flatMap((name) => ["-f", join(ROOT, `examples/${name}.yaml`)]);
  for (const args of [["apply", ...files], ["secret", "set", "payment-key", "-f", "-"]]) {
    const { code, stderr } = await hub.cli(args, { stdin: "hush" });
    assert.equal(code, 0, stderr);
  }
  await using agent = await ScriptedAgent.join(hub, "shop-412");
  await hub.rollout("baseline", { phase: "Soaking" });
  assert.deepEqual([agent.lastDelivery?.cluster.values, agent.lastDelivery?.secrets], [{ tills: 4 }, {
    "payment-key": "hush",
  }]);
  const { stdout, stderr } = await hub.cli([
    "render",
    ...files.slice(2),
    "--cluster",
    "shop-412",
    "-o",
    "json",
  ]);
  assert.equal(JSON.parse(stdout || assert.fail(stderr)).items[1].data.tills, "4");
});
