import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf } from "../support/hub.ts";
import { startRelay } from "../support/relay.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { CANARY, startFleet } from "./scripted-fleet.ts";

const name = "app";

Deno.test("a Placement reaches the clusters that it selects, and an unchanged one sends nothing", async () => {
  await using fleet = await startFleet(undefined);
  const { hub, canary, shops, app } = fleet;
  await using other = await ScriptedAgent.join(hub, "other");
  assert.equal((await hub.apply(app(scripted("v1"))))[0]?.action, "unchanged");
  await hub.apply(app(scripted("v2")));
  const { clusters } = await hub.rollout(name, { phase: "Complete", revision: 3 });
  assert.deepEqual([clusters.total, clusters.Ready], [3, 3]);
  for (const agent of [canary, ...shops]) assert.deepEqual(agent.versions, ["v1", "v2"]);
  assert.deepEqual(other.versions, []);
  await hub.target("canary", name, {
    state: "Ready",
    desiredRevision: 3,
    deliveredRevision: 3,
    appliedRevision: 3,
  });
});

Deno.test("without stages a failure shows, stops nothing, and clears by itself", async () => {
  await using fleet = await startFleet(undefined);
  const { hub, canary, shops, app } = fleet;
  canary.fate = "Stalled";
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Failed", message: "canary failed" });
  assert.deepEqual(shops[0]!.versions, ["v1", "v2"]);
  canary.setHealth(name, "Ready");
  await hub.rollout(name, { phase: "Complete" });
});

Deno.test("a manual stage waits for promotion, and then goes a few clusters at a time", async () => {
  await using fleet = await startFleet({ stages: [CANARY, { manual: true, maxConcurrent: "50%" }] }, 4);
  const { hub, shops, app } = fleet;
  const updated = () => shops.filter(({ versions }) => versions.includes("v2")).map(({ name }) => name);
  await assert.rejects(hub.call("promoteRollout", { name }), { reason: "NotAwaitingPromotion" });
  for (const shop of shops) shop.fate = "Reconciling";
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "AwaitingPromotion" });
  await hub.target("shop-1", name, { state: "Waiting", reason: "AwaitingPromotion" });
  assert.deepEqual(updated(), []);

  await hub.call("promoteRollout", { name });
  await hub.target("shop-2", name, { deliveredRevision: 3 });
  await hub.target("shop-3", name, { reason: "Queued" });
  shops[1]!.setHealth(name, "Ready");
  await hub.target("shop-3", name, { deliveredRevision: 3 });
  assert.deepEqual(updated(), ["shop-1", "shop-2", "shop-3"]);
  shops[3]!.fate = "Ready";
  for (const shop of shops.slice(0, 3)) shop.setHealth(name, "Ready");
  await hub.rollout(name, { phase: "Complete" });
});

Deno.test("a soak holds the next stage, and only a forced promotion cuts it short", async () => {
  await using fleet = await startFleet({ stages: [{ ...CANARY, soak: "1h" }] });
  const { hub, shops, app } = fleet;
  await hub.apply(app(scripted("v2")));
  const { stages } = await hub.rollout(name, { phase: "Soaking" });
  assert.ok(Date.parse(stages[0]!.soakUntil!) > Date.now() + 3_000_000);
  await assert.rejects(hub.call("promoteRollout", { name }), /--force/);

  // A later revision that changes nothing for the canary must not be a way round its soak.
  await hub.apply(clusterOf("shop-1", {}, { values: { tills: 4 } }));
  await hub.rollout(name, { phase: "Soaking", revision: 4 });
  assert.deepEqual(shops[0]!.versions, ["v1"]);
  await hub.call("promoteRollout", { name, force: true });
  await hub.rollout(name, { phase: "Complete" });

  await hub.apply(app(scripted("v3"), { stages: [{ ...CANARY, soak: "200ms" }] }));
  await hub.rollout(name, { phase: "Complete", revision: 5 });
});

Deno.test("a bad revision stops at the canary, and undo touches only the canary", async () => {
  await using fleet = await startFleet({ stages: [{ ...CANARY, soak: "1h" }, { manual: true }] });
  const { hub, canary, shops, app } = fleet;
  await hub.apply(app(scripted("bad", "Stalled")));
  const { problems } = await hub.rollout(name, { phase: "Failed", message: "canary failed" });
  assert.deepEqual([problems[0]?.cluster, problems[0]?.reason], ["canary", "Unhealthy"]);
  await using newcomer = await ScriptedAgent.join(hub, "newcomer", { app: "yes", ring: "canary" });
  await waitUntil(() => assert.deepEqual(newcomer.versions, ["v1"]));

  await hub.call("undoRollout", { name });
  await hub.rollout(name, { phase: "Complete", revision: 4 });
  assert.deepEqual(canary.versions, ["v1", "bad", "v1"]);
  for (const agent of [...shops, newcomer]) assert.deepEqual(agent.versions, ["v1"]);
  const { items } = await hub.call("listRevisions", { name });
  assert.deepEqual(items.map(({ outcome }) => outcome), ["Complete", "Complete", "Failed", "Complete"]);
  await assert.rejects(hub.call("undoRollout", { name, toRevision: 9 }), /keeps 1, 2, 3, 4/);
});

Deno.test("a revision that cuts the canaries' link fails them and stops (case 34)", async () => {
  await using fleet = await startFleet({ stages: [CANARY], progressDeadline: "500ms" });
  const { hub, shops, app } = fleet;
  await hub.apply(app(scripted("v2", "Cut")));
  await hub.rollout(name, { phase: "Failed", message: "canary failed" });
  await hub.target("canary", name, { state: "Failed", reason: "WentSilent" });
  for (const shop of shops) assert.deepEqual(shop.versions, ["v1"]);
});

Deno.test("a canary that is cut off before it can confirm the delivery fails too (case 34)", async () => {
  await using fleet = await startFleet({ stages: [CANARY], progressDeadline: "500ms" });
  const { hub, canary, shops, app } = fleet;
  canary.session.listen(() => canary.session.close("Cut", ""));
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Failed", message: "canary failed" });
  for (const shop of shops) assert.deepEqual(shop.versions, ["v1"]);
});

Deno.test("a canary whose link goes silent during a short soak does not pass it (case 34)", async () => {
  const soakOf = (soak: string) => ({ stages: [{ ...CANARY, soak }], progressDeadline: "2s" });
  await using fleet = await startFleet(soakOf("1h"));
  const { hub, canary, shops, app } = fleet;
  using relay = await startRelay(hub.port);
  await canary.connect({ url: relay.url, heartbeatMs: 2000 });
  await canary.flush();
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Soaking" });
  relay.swallow = { up: true, down: true };
  // Shortened only now, so that it ends after the link is cut and before the missing heartbeats show.
  await hub.apply(app(scripted("v2"), soakOf("1ms")));
  await hub.rollout(name, { phase: "Failed", message: "canary failed", revision: 4 });
  for (const shop of shops) assert.deepEqual(shop.versions, ["v1"]);
});

Deno.test("resume excuses the clusters that failed, but a stage still needs a success", async () => {
  await using fleet = await startFleet({ stages: [CANARY, { maxConcurrent: 1 }] });
  const { hub, shops, app } = fleet;
  shops[0]!.fate = "Stalled";
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Failed", message: "shop-1 failed" });
  assert.deepEqual(shops[1]!.versions, ["v1"]);
  await hub.call("resumeRollout", { name });
  assert.equal((await hub.rollout(name, { phase: "Complete" })).clusters.Failed, 1);

  await hub.apply(app(scripted("bad", "Stalled")));
  await hub.rollout(name, { phase: "Failed" });
  assert.match((await hub.call("resumeRollout", { name })).message, /needs a success from canary/);
  assert.deepEqual(shops[1]!.versions, ["v1", "v2"]);
});

Deno.test("an offline cluster does not block, and returns straight to what its stage allows", async () => {
  await using fleet = await startFleet({ stages: [CANARY, { manual: true }] });
  const { hub, canary, shops, app, offline } = fleet;
  const away = shops[1]!;
  await offline(away);
  for (const version of ["v2", "v3", "v4"]) {
    await hub.apply(app(scripted(version)));
    await hub.rollout(name, { phase: "AwaitingPromotion" });
    if (version === "v4") break;
    await hub.call("promoteRollout", { name });
    await hub.rollout(name, { phase: "Complete" });
  }
  await away.connect();
  await hub.target(away.name, name, { deliveredRevision: 4, reason: "AwaitingPromotion" });
  assert.deepEqual(away.versions, ["v1", "v3"]);

  await offline(canary);
  await hub.apply(app(scripted("v5")));
  assert.match((await hub.rollout(name, { phase: "Progressing" })).message, /needs a success from canary/);
});

Deno.test("a stage that selects no cluster does not let a revision through", async () => {
  await using fleet = await startFleet({ stages: [{ clusterSelector: { matchLabels: { ring: "cnary" } } }] });
  await fleet.hub.apply(fleet.app(scripted("v2")));
  assert.match((await fleet.hub.rollout(name, { phase: "Progressing" })).message, /stage 1 has no clusters/);
  assert.deepEqual(fleet.canary.versions, ["v1"]);
});

Deno.test("a pause outlasts new revisions, and a suspended or held cluster says why it waits", async () => {
  await using fleet = await startFleet(undefined);
  const { hub, canary, shops, app } = fleet;
  const window = { cron: "0 2 * * *", duration: "3h", timeZone: "Europe/Berlin" };
  await hub.call("pauseRollout", { name });
  await hub.apply(
    app(scripted("v2")),
    clusterOf("shop-1", {}, { suspend: true }),
    clusterOf("shop-2", {}, { window }),
  );
  await hub.rollout(name, { phase: "Paused" });
  await hub.target("canary", name, { reason: "RolloutPaused" });
  await waitUntil(() => assert.deepEqual(shops[1]!.records.at(-1)?.window, window));
  assert.deepEqual(canary.versions, ["v1"]);

  shops[1]!.fate = "Window";
  await hub.call("resumeRollout", { name });
  await hub.target("shop-2", name, { state: "Waiting", reason: "Window" });
  await hub.target("shop-1", name, { state: "Waiting", reason: "Suspended" });
  assert.deepEqual(shops[0]!.versions, ["v1"]);
  await hub.apply(clusterOf("shop-1"));
  await hub.target("shop-1", name, { state: "Ready", deliveredRevision: 3 });
  await assert.rejects(
    hub.apply(clusterOf("shop-1", {}, { window: { ...window, timeZone: "Mars/Olympus" } })),
    /window/,
  );
});

Deno.test("changed values go through the stages, and reach only their own cluster", async () => {
  await using fleet = await startFleet({ stages: [CANARY, { manual: true }] });
  const { hub, canary, shops } = fleet;
  const changes = await hub.apply(clusterOf("shop-1", {}, { values: { tills: 4 } }));
  assert.deepEqual(changes.map(({ name, action }) => `${name} ${action}`), [
    "shop-1 configured",
    "app configured",
  ]);
  await hub.rollout(name, { phase: "AwaitingPromotion" });
  assert.deepEqual(shops[0]!.lastDelivery?.cluster.values, {});
  await hub.call("promoteRollout", { name });
  await hub.rollout(name, { phase: "Complete" });
  assert.deepEqual(shops[0]!.lastDelivery?.cluster, {
    name: "shop-1",
    labels: { app: "yes" },
    values: { tills: 4 },
  });
  assert.deepEqual([canary.received.length, shops[1]!.received.length], [1, 1]);
});

Deno.test("a bad secret stops at the canary, and Rollback brings the old value back", async () => {
  await using fleet = await startFleet({ stages: [CANARY], onFailure: "Rollback" }, 1, { secrets: ["key"] });
  const { hub, canary, shops } = fleet;
  const values = ({ received }: ScriptedAgent) =>
    received.map((sent) => sent.type === "deliver" && sent.secrets?.key);
  canary.fate = "Reconciling";
  await hub.call("setSecret", { name: "key", value: "second" });
  await hub.target("canary", name, { deliveredRevision: 3 });
  canary.fate = undefined;
  canary.setHealth(name, "Stalled");
  await hub.rollout(name, { phase: "Complete", revision: 4 });
  assert.deepEqual([values(canary), values(shops[0]!)], [["first", "second", "first"], ["first"]]);
});

Deno.test("a cluster waits for a secret that is not set, and gets only its own", async () => {
  await using fleet = await startFleet(undefined, 1);
  const { hub, canary, shops: [shop] } = fleet;
  await hub.apply(placementOf("pay", { secrets: ["key"], resources: scripted("pay") }));
  await hub.target("canary", "pay", { state: "Waiting", reason: "SecretMissing" });
  await hub.call("setSecret", { name: "key", cluster: "canary", value: "for the canary" });
  await hub.target("canary", "pay", { state: "Ready" });
  assert.deepEqual(canary.lastDelivery?.secrets, { key: "for the canary" });
  await hub.target("shop-1", "pay", { reason: "SecretMissing" });
  assert.deepEqual(shop!.versions, ["v1"]);

  await hub.call("setSecret", { name: "key", value: "for all" });
  await hub.target("shop-1", "pay", { state: "Ready" });
  assert.deepEqual([shop!.lastDelivery?.secrets, canary.versions], [{ key: "for all" }, ["v1", "pay"]]);
  await hub.call("deleteSecret", { name: "key" });
  await hub.target("shop-1", "pay", { reason: "SecretMissing" });
  assert.deepEqual(shop!.versions, ["v1", "pay"]);
  assert.deepEqual((await hub.list("listSecrets", {})).map(({ name, cluster }) => [name, cluster]), [[
    "key",
    "canary",
  ]]);
});

Deno.test("removals go through the stages, and a removed Placement can come back", async () => {
  await using fleet = await startFleet({ stages: [CANARY, { manual: true }] });
  const { hub, canary, shops, app, offline } = fleet;
  const { items } = await hub.call("labelCluster", { name: "shop-1", remove: ["app"] });
  assert.deepEqual(items[1]?.lost, ["shop-1"]);
  await hub.rollout(name, { phase: "AwaitingPromotion" });
  assert.deepEqual(shops[0]!.versions, ["v1"]);
  await hub.call("promoteRollout", { name });
  await hub.rollout(name, { phase: "Complete" });
  await hub.call("labelCluster", { name: "shop-1", set: { app: "yes" } });
  await hub.target("shop-1", name, { state: "Ready" });
  assert.deepEqual(shops[0]!.versions, ["v1", "removed", "v1"]);

  await offline(shops[1]!);
  await hub.call("deletePlacement", { name });
  await hub.rollout(name, { phase: "AwaitingPromotion", deleting: true });
  assert.deepEqual([canary.versions.at(-1), shops[0]!.versions.at(-1)], ["removed", "v1"]);
  await hub.call("promoteRollout", { name });
  await hub.rollout(name, { phase: "Complete", deleting: true });
  await shops[1]!.connect();
  await waitUntil(() => assert.rejects(hub.call("getPlacement", { name }), { reason: "NotFound" }));
  assert.deepEqual(shops[1]!.versions, ["v1", "removed"]);

  assert.equal((await hub.apply(app(scripted("again"), {})))[0]?.action, "created");
  await hub.target("shop-2", name, { state: "Ready", deliveredRevision: 5 });
});

Deno.test("a removal orphans the objects even on a cluster that skipped the revision that said so", async () => {
  await using fleet = await startFleet(undefined, 0);
  const { hub, canary, offline } = fleet;
  await offline(canary);
  await hub.apply(placementOf(name, { resources: scripted("v1"), deletionPolicy: "Orphan" }));
  await hub.call("deletePlacement", { name });
  await canary.connect();
  await waitUntil(() => assert.deepEqual(canary.versions, ["v1", "removed"]));
  assert.equal(Object(canary.received[1]).deletionPolicy, "Orphan");
});

Deno.test("a delivery that was damaged on the cluster is sent again", async () => {
  await using fleet = await startFleet(undefined, 0);
  const { canary } = fleet;
  canary.held.set(name, { ...canary.held.get(name)!, damaged: true });
  canary.setHealth(name, "Ready");
  await waitUntil(() => assert.deepEqual(canary.versions, ["v1", "v1"]));
});

Deno.test("a restart of the hub in mid-rollout neither passes over nor fails the clusters", async () => {
  await using fleet = await startFleet({ stages: [{ maxConcurrent: 1 }] });
  const { hub, canary, shops, app } = fleet;
  shops[0]!.fate = "Reconciling";
  await hub.apply(app(scripted("v2")));
  await hub.target("shop-1", name, { deliveredRevision: 3 });
  await hub.kill();
  await hub.start();
  const { state, lastDrop } = await hub.call("getCluster", { name: "shop-1" });
  assert.deepEqual([state, lastDrop?.reason.split(":")[0]], ["Offline", "HubStopped"]);
  for (const agent of [shops[1]!, canary, shops[0]!]) {
    await agent.connect();
    await agent.flush();
  }
  await hub.target("shop-2", name, { reason: "Queued" });
  shops[0]!.setHealth(name, "Ready");
  await hub.rollout(name, { phase: "Complete" });
  for (const agent of [canary, ...shops]) assert.deepEqual(agent.versions, ["v1", "v2"]);
});
