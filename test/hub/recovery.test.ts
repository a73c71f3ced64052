import assert from "node:assert/strict";
import { cp, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { backup, restore } from "../../src/hub/mod.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startTestHub, type TestHub } from "../support/hub.ts";
import { startPostgres } from "../support/postgres.ts";
import { scratchDirectory } from "../support/process.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

async function deliver(hub: TestHub, version: string, name = "app"): Promise<void> {
  await hub.apply(placementOf(name, { resources: scripted(version) }));
  await hub.rollout(name, { phase: "Complete" });
}

async function reconnect(hub: TestHub, ...agents: ScriptedAgent[]): Promise<void> {
  for (const agent of agents) {
    await agent.connect({ url: hub.url });
    await agent.flush();
  }
}

Deno.test("a hub restored from an old backup neither rolls back nor removes, and a new apply arrives (case 30)", async () => {
  await using scratch = await scratchDirectory();
  const [file, stateDir] = [join(scratch.path, "hub.backup"), join(scratch.path, "restored")];
  await using lost = await startTestHub();
  await using shop = await ScriptedAgent.join(lost, "shop");
  await using silent = await ScriptedAgent.join(lost, "silent");
  await using behind = await ScriptedAgent.join(lost, "behind");
  await behind.disconnect();
  await deliver(lost, "v1");
  assert.deepEqual({ ...await backup(file, lost), time: "" }, { clusters: 3, placements: 1, time: "" });
  assert.equal((await stat(file)).mode & 0o777, 0o600);
  for (const version of ["v2", "v3"]) await deliver(lost, version);
  await deliver(lost, "later", "later");
  await lost.kill();

  await restore(file, { stateDir });
  await using hub = await startTestHub({ stateDir });
  await reconnect(hub, shop, behind);
  await hub.target("shop", "app", { state: "Ahead", deliveredRevision: 3 });
  await hub.target("shop", "later", { state: "Ahead" });
  await hub.target("behind", "app", { reason: "RestorePending" });
  const { unheard, differences } = await hub.call("getRestore", {});
  assert.deepEqual(unheard, ["silent"]);
  assert.deepEqual(differences.map(({ cluster, placement, effect }) => `${cluster} ${placement} ${effect}`), [
    "behind app Deliver",
    "shop app Keep",
    "shop later Keep",
  ]);
  assert.deepEqual(behind.versions, []);

  await hub.call("confirmRestore", {});
  await hub.target("behind", "app", { state: "Ready" });
  // A change of values would bring the old content with it, so it does not overrule either.
  await hub.apply(clusterOf("shop", {}, { values: { tills: 4 } }));
  await waitUntil(() => assert.deepEqual(shop.records.at(-1)?.cluster.values, { tills: 4 }));
  await hub.target("shop", "app", { state: "Ahead" });
  assert.deepEqual(shop.versions, ["v1", "v2", "v3", "later"]);

  await hub.apply(placementOf("app", { resources: scripted("v4") }));
  await hub.target("shop", "app", { state: "Ready" });
  assert.ok(shop.lastDelivery!.revision > 3);
  await reconnect(hub, silent);
  await hub.target("silent", "app", { state: "Ready" });
  for (const agent of [shop, silent]) assert.deepEqual(agent.versions, ["v1", "v2", "v3", "later", "v4"]);
});

Deno.test("a state directory that was rolled back is as safe, and applying the same spec overrules (case 30)", async () => {
  await using scratch = await scratchDirectory();
  await using lost = await startTestHub();
  await using shop = await ScriptedAgent.join(lost, "shop");
  await deliver(lost, "v1");
  await deliver(lost, "doomed", "gone");
  await lost.kill();
  await cp(lost.stateDir, scratch.path, { recursive: true });
  await lost.start();
  await reconnect(lost, shop);
  await deliver(lost, "v2");
  await deliver(lost, "doomed too", "gone");
  await lost.kill();

  await using hub = await startTestHub({ stateDir: scratch.path });
  await hub.call("deletePlacement", { name: "gone" });
  await reconnect(hub, shop);
  await hub.target("shop", "app", { state: "Ahead" });
  await waitUntil(() => assert.rejects(hub.call("getPlacement", { name: "gone" }), { reason: "NotFound" }));
  assert.equal(shop.held.get("gone")?.delivered, undefined);
  await deliver(hub, "v1");
  assert.deepEqual([shop.versions.at(-1), shop.lastDelivery?.revision], ["v1", 3]);
});

Deno.test("a backup moves a hub from SQLite to PostgreSQL and back, whole", async () => {
  await using postgres = await startPostgres();
  await using scratch = await scratchDirectory();
  const file = join(scratch.path, "hub.backup");
  await using first = await startTestHub();
  await using shop = await ScriptedAgent.join(first, "shop");
  await first.call("setSecret", { name: "key", value: "hush" });
  await first.apply(...Array.from({ length: 450 }, (_, n) => clusterOf(`shop-${n}`, {}, { values: { n } })));
  const audit = await first.list("listAudit", {});
  await backup(file, first);
  await first.kill();

  const shared = { stateDir: join(scratch.path, "postgres"), database: await postgres.newDatabase() };
  await restore(file, shared);
  {
    await using _second = await startTestHub(shared);
    await assert.rejects(restore(file, shared), /already holds a hub/);
    await backup(file, shared);
  }
  const stateDir = join(scratch.path, "sqlite");
  await restore(file, { stateDir });
  await using third = await startTestHub({ stateDir });
  assert.deepEqual((await third.list("listAudit", {})).slice(-audit.length), audit);
  assert.deepEqual((await third.call("getCluster", { name: "shop-449" })).values, { n: 449 });
  await third.call("confirmRestore", {});
  await reconnect(third, shop);
  await third.apply(placementOf("app", { secrets: ["key"] }));
  await waitUntil(() => assert.deepEqual(shop.lastDelivery?.secrets, { key: "hush" }));
});

Deno.test("a backup that is damaged, cut short or newer is refused, and so is overwriting a hub", async () => {
  await using scratch = await scratchDirectory();
  const [file, bad, stateDir] = ["good", "bad", "state"].map((name) => join(scratch.path, name)) as [
    string,
    string,
    string,
  ];
  await using hub = await startTestHub();
  await backup(file, hub);
  await assert.rejects(restore(file, hub), /another hub is using it/);
  await hub.kill();
  await assert.rejects(restore(file, hub), /already holds a hub/);
  await assert.rejects(backup(bad, { stateDir }), /does not exist/);
  await assert.rejects(backup(join(hub.stateDir, "hub.db"), hub), /is not a backup/);
  await assert.rejects(restore(bad, { stateDir }), /missing, damaged/);

  const bytes = await readFile(file);
  const text = gunzipSync(bytes).toString();
  const cases: [Uint8Array | string, RegExp][] = [
    ["", /not a whole backup|damaged/],
    ["kind: Placement\n", /damaged or not a backup/],
    [bytes.subarray(0, -40), /damaged/],
    [Buffer.concat([bytes.subarray(0, -8), Buffer.alloc(8)]), /damaged/],
    [gzipSync(text.replace('{"end":true}\n', "")), /not a whole backup/],
    [gzipSync(text.replace(/"farspokeBackup":\d+/, '"farspokeBackup":999')), /newer Farspoke/],
  ];
  for (const [content, message] of cases) {
    await writeFile(bad, content);
    await assert.rejects(restore(bad, { stateDir }), message);
  }
  await restore(file, { stateDir });
});

Deno.test("a removal made after the backup shows as Ahead, and the next apply delivers again (case 30)", async () => {
  await using scratch = await scratchDirectory();
  const [file, stateDir] = [join(scratch.path, "hub.backup"), join(scratch.path, "restored")];
  await using lost = await startTestHub();
  await using shop = await ScriptedAgent.join(lost, "shop");
  await deliver(lost, "v1");
  await backup(file, lost);
  await lost.call("deletePlacement", { name: "app" });
  await waitUntil(() => shop.versions.includes("removed"));
  await lost.kill();

  await restore(file, { stateDir });
  await using hub = await startTestHub({ stateDir });
  await reconnect(hub, shop);
  assert.deepEqual((await hub.call("confirmRestore", {})).differences.map(({ effect }) => effect), ["Keep"]);
  await hub.target("shop", "app", { state: "Ahead" });
  await deliver(hub, "v1");
  await hub.target("shop", "app", { state: "Ready" });
  assert.deepEqual(shop.versions, ["v1", "removed", "v1"]);
});
