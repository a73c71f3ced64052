/** What agents report, over the socket and by file. */
import assert from "node:assert/strict";
import type { HubMessage, JournalMessage, ResourceStatus } from "../../src/api/wire.ts";
import { openHubFile, sealAgentFile } from "../../src/link/sync-file.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess, startTestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const hub = await startTestHub({ eventsPerCluster: 300 });
Deno.test.afterAll(() => hub.stop());

function journal(first: number, count: number, at = Date.now()): JournalMessage {
  const entries = Array.from(
    { length: count },
    (_, n) => ({ at, type: "Normal" as const, reason: "Did", message: `${first + n}` }),
  );
  return { type: "journal", epoch: "epoch-one", sequence: first, entries };
}
const eventsOf = async (cluster: string) => (await hub.list("listEvents", { cluster })).reverse();
const entriesOf = async (cluster: string) =>
  (await eventsOf(cluster)).filter(({ reason }) => reason === "Did");
const only = (app: string) => ({ clusterSelectors: [{ matchLabels: { app } }] });

Deno.test("journal entries are kept once and in order, whatever their clock says, and a gap shows", async () => {
  await using agent = await ScriptedAgent.join(hub, "journal");
  for (const message of [journal(1, 2, Number.MAX_SAFE_INTEGER), journal(1, 3, 0), journal(6, 1)]) {
    agent.session.send(message);
  }
  await waitUntil(() => agent.acks.at(-1)?.sequence === 6);
  assert.deepEqual((await entriesOf("journal")).map(({ message }) => message), ["1", "2", "3", "6"]);
  assert.match((await eventsOf("journal")).at(-2)!.message, /2 entries were lost/);
});

Deno.test("an offline stretch shows with its reason, and entries from it are marked late", async () => {
  await using agent = await ScriptedAgent.join(hub, "away");
  await agent.disconnect();
  const { lastSeen, offline } = await waitUntil(async () => {
    const cluster = await hub.call("getCluster", { name: "away" });
    return assert.deepEqual([cluster.state, cluster.health], ["Offline", "Stale"]), cluster;
  });
  assert.deepEqual([offline.length, offline[0]?.from, offline[0]?.to], [1, lastSeen, undefined]);
  await agent.connect();
  agent.session.send(journal(1, 1, Date.parse(lastSeen!) - 1));
  agent.session.send(journal(2, 1));
  await waitUntil(async () =>
    assert.deepEqual((await entriesOf("away")).map(({ late }) => late), [true, false])
  );
  assert.ok((await hub.call("getCluster", { name: "away" })).offline[0]?.to);
});

Deno.test("a cluster's history is bounded, and pushes out no other cluster's", async () => {
  await using quiet = await ScriptedAgent.join(hub, "quiet");
  await using noisy = await ScriptedAgent.join(hub, "noisy");
  noisy.session.send(journal(1, 1000));
  await waitUntil(async () => {
    const events = await eventsOf("noisy");
    assert.deepEqual([events.length, events.at(-1)?.message], [300, "1000"]);
  });
  assert.equal((await eventsOf(quiet.name)).length, 3);
  const first = await hub.call("listEvents", { limit: 2 });
  const second = await hub.call("listEvents", { limit: 2, after: first.next });
  assert.deepEqual([...first.items, ...second.items].map(({ message }) => message), [
    "1000",
    "999",
    "998",
    "997",
  ]);
});

Deno.test("resources are shown with their problems, count in health, and go stale with their cluster", async () => {
  await using agent = await ScriptedAgent.join(hub, "resources");
  const resource = (name: string, state: ResourceStatus["state"]): ResourceStatus => (
    { kind: "ClusterFanout", name, state, reason: state, message: "a\u0000b" }
  );
  const failures = [{ object: "Secret/a/b", reason: "AlreadyExists", message: "" }];
  const shown = async () => {
    await agent.flush();
    const { health, resources } = await hub.call("getCluster", { name: "resources" });
    return [health, ...resources.map(({ name, ready, problems }) => `${name} ${ready} ${problems.length}`)];
  };
  const whole = {
    type: "resources" as const,
    whole: true,
    items: [resource("a", "Ready"), { ...resource("b", "Stalled"), failures }],
  };
  agent.session.send(whole);
  assert.deepEqual(await shown(), ["Failed", "a True 0", "b False 1"]);
  agent.session.send({
    type: "resources",
    whole: false,
    items: [resource("b", "Ready")],
    gone: [resource("a", "Ready")],
  });
  assert.deepEqual(await shown(), ["Ready", "b True 0"]);
  agent.session.send(whole);
  assert.deepEqual(await shown(), ["Failed", "a True 0", "b False 1"]);
  await agent.disconnect();
  await waitUntil(async () => {
    const { resources } = await hub.call("getCluster", { name: "resources" });
    assert.deepEqual(resources.map(({ ready }) => ready), ["Stale", "Stale"]);
  });
});

Deno.test("a site enrols, is delivered to and reports by file, and old or repeated files do no harm", async () => {
  await hub.apply(clusterOf("island", { app: "island" }, { offlineAfter: "720h" }));
  await hub.apply(
    placementOf("island", {
      ...only("island"),
      resources: scripted("v1"),
      rollout: { progressDeadline: "1ms" },
    }),
  );
  const agent = await ScriptedAgent.create("island", await hub.joinToken({ cluster: "island" }));
  let counter = 0;
  const write = async (entries: number) => {
    const enrolment = { secret: agent.token.secret, defaultName: "box" };
    const file = { counter: ++counter, enrolment, messages: [...agent.status, journal(1, entries)] };
    return { content: (await sealAgentFile(file, agent.keys, agent.token.hub)).toString("base64") };
  };
  const carry = async () => {
    const { content } = await hub.call("exportSync", { name: "island" });
    const { messages } = await openHubFile(Buffer.from(content, "base64"), agent.keys, agent.token.hub);
    for (const message of messages) agent.take(message as HubMessage);
    return messages.map(({ type }) => type);
  };
  await assert.rejects(carry(), { reason: "NotEnrolled" });
  const first = await write(1);
  assert.deepEqual(await hub.call("importSync", first), {
    cluster: "island",
    outcome: "Enrolled",
    events: 1,
  });
  await hub.target("island", "island", { state: "Waiting", reason: "AwaitingSync" });
  assert.deepEqual(await carry(), ["ack", "cluster", "deliver"]);
  assert.deepEqual(await carry(), ["ack", "cluster", "deliver"]);

  const [second, third] = [await write(2), await write(3)];
  assert.deepEqual(await hub.call("importSync", third), {
    cluster: "island",
    outcome: "Imported",
    events: 2,
  });
  for (const old of [second, first, third]) {
    assert.equal((await hub.call("importSync", old)).outcome, "AlreadySeen");
  }
  await hub.rollout("island", { phase: "Complete" });
  await hub.target("island", "island", { state: "Ready" });
  assert.deepEqual(await carry(), ["ack", "cluster"]);
  assert.deepEqual((await entriesOf("island")).map(({ message }) => message), ["1", "2", "3"]);

  await hub.apply(clusterOf("island", { app: "island" }, { offlineAfter: "1ms" }));
  await hub.target("island", "island", { state: "Stale" });
  await assert.rejects(hub.call("importSync", { content: btoa("not a file") }), { reason: "BadSyncFile" });
  await hub.call("revokeCluster", { name: "island" });
  await assert.rejects(hub.call("importSync", await write(4)), { reason: "Revoked" });
  await assert.rejects(carry(), { reason: "Revoked" });
});

Deno.test("after a crash of the hub, a cluster's drop is dated no earlier than its last entries", async () => {
  await using crashing = await startHubProcess();
  await using agent = await ScriptedAgent.join(crashing, "shop");
  agent.session.send(journal(1, 1));
  await waitUntil(() => agent.acks.at(-1)?.epoch === "epoch-one");
  await crashing.kill();
  await crashing.start();
  const [drop, last] = await crashing.list("listEvents", { cluster: "shop" });
  assert.deepEqual([drop?.reason, last?.reason], ["Disconnected", "Did"]);
  assert.ok(drop!.time >= last!.receivedAt);
});
