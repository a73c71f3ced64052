/** What becomes of deliveries that were decided on, and had not taken effect when their rollout changed. */
import assert from "node:assert/strict";
import { openHubFile, sealAgentFile } from "../../src/link/sync-file.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess, type TestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { CANARY, type Rollout, startFleet } from "./scripted-fleet.ts";

const name = "app";
const stages = [CANARY, {}];
const fleetOf = (rollout: Rollout) => startFleet(rollout, 2, {}, startHubProcess);

/** One trip of a stick, to the hub and back. */
async function syncByFile(hub: TestHub, agent: ScriptedAgent): Promise<string[]> {
  const { keys, token } = agent;
  const file = await sealAgentFile({ counter: Date.now(), messages: agent.status }, keys, token.hub);
  await hub.call("importSync", { content: file.toString("base64") });
  const { content } = await hub.call("exportSync", { name: agent.name });
  const { messages } = await openHubFile(Buffer.from(content, "base64"), keys, token.hub);
  return messages.map(({ type }) => type).filter((type) => type !== "ack" && type !== "cluster");
}

function waits(agent: ScriptedAgent, waiting: boolean): Promise<void> {
  return waitUntil(() => assert.equal(agent.held.get(name)?.waiting !== undefined, waiting));
}

Deno.test("a revision that has failed goes into no sync file, before or after the next is applied", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, canary, app } = fleet;
  const [shop, site] = fleet.shops as [ScriptedAgent, ScriptedAgent];
  await fleet.offline(site);
  await syncByFile(hub, site);
  shop.fate = "Stalled";
  await hub.apply(app(scripted("bad")));
  await hub.rollout(name, { phase: "Failed" });
  assert.deepEqual(await syncByFile(hub, site), ["recall"]);
  await hub.target(site.name, name, { state: "Waiting", reason: "RolloutFailed" });

  [canary.fate, shop.fate] = ["Reconciling", undefined];
  await hub.apply(app(scripted("mended")));
  assert.deepEqual(await syncByFile(hub, site), ["recall"]);
  await waitUntil(() => canary.versions.includes("mended"));
  canary.setHealth(name, "Ready");
  await hub.rollout(name, { phase: "Complete" });
  assert.deepEqual(await syncByFile(hub, site), ["deliver"]);
});

Deno.test("a delivery that waits for a window is taken back by a pause, a failure or an undo", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, canary, app } = fleet;
  const [shop, closed] = fleet.shops as [ScriptedAgent, ScriptedAgent];
  closed.fate = "Window";
  await hub.apply(app(scripted("v2")));
  await waits(closed, true);

  await hub.call("pauseRollout", { name });
  await waits(closed, false);
  await hub.target(closed.name, name, { state: "Waiting", reason: "RolloutPaused" });
  await hub.call("resumeRollout", { name });
  await waits(closed, true);

  shop.setHealth(name, "Stalled");
  await waits(closed, false);
  await hub.call("resumeRollout", { name });
  await waits(closed, true);

  canary.fate = "Reconciling";
  await hub.call("undoRollout", { name });
  await waits(closed, false);
});

Deno.test("a delivery that waits for a window is taken back while its cluster is suspended", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, app, shops: [closed] } = fleet;
  closed!.fate = "Window";
  await hub.apply(app(scripted("v2")));
  await waits(closed!, true);
  for (const suspend of [true, false]) {
    await hub.apply(clusterOf(closed!.name, {}, { suspend }));
    await waits(closed!, !suspend);
  }
});

Deno.test("a sound delivery keeps its place in the window while the next revision is at the canary", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, canary, app, shops: [closed] } = fleet;
  closed!.fate = "Window";
  await hub.apply(app(scripted("v2")));
  await waits(closed!, true);
  canary.fate = "Reconciling";
  await hub.apply(app(scripted("v3"), { stages, ignoreWindows: true }));
  await waitUntil(() => canary.versions.includes("v3"));
  await closed!.flush();
  assert.deepEqual([closed!.versions, closed!.held.get(name)?.waiting?.reason], [["v1", "v2"], "Window"]);
});

Deno.test("setting ignoreWindows releases a delivery that already waits", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, app, shops: [closed] } = fleet;
  closed!.fate = "Window";
  await hub.apply(app(scripted("urgent")));
  await hub.target(closed!.name, name, { reason: "Window" });
  await hub.apply(app(scripted("urgent"), { stages, ignoreWindows: true }));
  await hub.target(closed!.name, name, { state: "Ready" });
  await hub.rollout(name, { phase: "Complete" });
});

Deno.test("a cluster that leaves suspension gets nothing of a Placement that was deleted meanwhile", async () => {
  await using fleet = await fleetOf({ maxFailed: 1 });
  const { hub, app, shops: [shop] } = fleet;
  await fleet.offline(shop!);
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Complete" });
  await hub.apply(clusterOf(shop!.name, {}, { suspend: true }));
  await shop!.connect();
  await hub.call("deletePlacement", { name });
  await hub.rollout(name, { phase: "Complete" });
  await hub.apply(clusterOf(shop!.name, {}, { suspend: false }));
  await waitUntil(() => shop!.versions.includes("removed"));
  assert.deepEqual(shop!.versions, ["v1", "removed"]);
});

Deno.test("a box that replaces one on which a revision failed gets the last complete revision", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, app } = fleet;
  await hub.apply(app(scripted("bad", "Stalled")));
  await hub.rollout(name, { phase: "Failed" });
  await using box = await ScriptedAgent.create(
    "canary",
    await hub.joinToken({ cluster: "canary", replace: true }),
  );
  await box.connect();
  await waitUntil(() => box.versions.length > 0);
  assert.deepEqual(box.versions, ["v1"]);
});

Deno.test("a canary whose agent is back but cannot read its cluster does not pass its soak", async () => {
  await using fleet = await fleetOf({ stages: [{ ...CANARY, soak: "1h" }, {}] });
  const { hub, canary, app } = fleet;
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Soaking" });
  await canary.disconnect();
  Object.defineProperty(canary, "status", { value: canary.status.slice(0, 1) });
  // The soak is over while the canary is away.
  await hub.apply(app(scripted("v2"), { stages: [{ ...CANARY, soak: "1ms" }, {}] }));
  await canary.connect();
  await canary.flush();
  assert.match((await hub.call("getPlacement", { name })).message, /waits for canary/);
});

Deno.test("a Placement that is made again cannot be undone to content that went with its deletion", async () => {
  await using hub = await startHubProcess();
  await using shop = await ScriptedAgent.join(hub, "shop");
  await hub.apply(placementOf(name, { resources: scripted("old") }));
  await hub.rollout(name, { phase: "Complete" });
  await hub.call("deletePlacement", { name });
  await waitUntil(() => assert.rejects(hub.call("getPlacement", { name }), { reason: "NotFound" }));
  // A start sweeps the database.
  await hub.kill();
  await hub.start();
  await shop.connect();
  await hub.apply(placementOf(name, { resources: scripted("new") }));
  await hub.target("shop", name, { state: "Ready" });
  const undo = await hub.cli(["rollout", "undo", name]);
  assert.match(undo.stderr, /has no earlier revision/, undo.stdout + hub.logs);
  await shop.flush();
  assert.deepEqual(shop.versions, ["old", "removed", "new"]);
});

Deno.test("a stopped rollout stays stopped when other clusters' values change, and a failed one's may mend it", async () => {
  await using fleet = await fleetOf({ stages });
  const { hub, canary, app, shops: [shop] } = fleet;
  await hub.apply(app(scripted("v2", "Stalled")));
  await hub.rollout(name, { phase: "Failed" });
  canary.setHealth(name, "Ready");
  await canary.flush();
  await hub.apply(clusterOf(shop!.name, {}, { values: { tills: 4 } }));
  assert.equal((await hub.call("getPlacement", { name })).phase, "Failed");
  assert.deepEqual(shop!.versions, ["v1"]);

  canary.setHealth(name, "Stalled");
  await canary.flush();
  for (const agent of [canary, ...fleet.shops]) agent.fate = "Ready";
  await hub.apply(clusterOf(canary.name, {}, { values: { tills: 1 } }));
  await hub.rollout(name, { phase: "Complete" });
});

Deno.test("a canary that keeps falling out of its soak fails", async () => {
  await using fleet = await fleetOf({ stages: [{ ...CANARY, soak: "5s" }, {}], progressDeadline: "1s" });
  const { hub, canary, app } = fleet;
  await hub.apply(app(scripted("v2")));
  await hub.rollout(name, { phase: "Soaking" });
  await waitUntil(async () => {
    canary.setHealth(name, "Ready");
    canary.setHealth(name, "Reconciling");
    await canary.flush();
    assert.equal((await hub.call("getPlacement", { name })).phase, "Failed");
  });
});
