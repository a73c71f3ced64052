/** Two hub processes on one PostgreSQL. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startHubProcess, type TestHub } from "../support/hub.ts";
import { startPostgres } from "../support/postgres.ts";
import { scratchDirectory } from "../support/process.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const postgres = await startPostgres();
Deno.test.afterAll(() => postgres.stop());

async function startReplicas() {
  const stack = new AsyncDisposableStack();
  const keyFile = join(stack.use(await scratchDirectory()).path, "key");
  const flags = ["--database", await postgres.newDatabase(), "--key-file", keyFile, "--heartbeat", "2s"];
  const [a, b] = await Promise.all([startHubProcess(flags), startHubProcess(flags)]);
  return { a: stack.use(a), b: stack.use(b), [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

const stateAt = async (hub: TestHub, name: string) => (await hub.call("getCluster", { name })).state;

Deno.test("what is done at one replica reaches an agent on the other", async () => {
  await using replicas = await startReplicas();
  const { a, b } = replicas;
  await using agent = await ScriptedAgent.create("shop", await a.joinToken());
  await agent.connect({ url: b.url });
  await a.apply(placementOf("app", { resources: scripted("v1") }));
  assert.equal((await b.call("getPlacement", { name: "app" })).revision, 1, "a write is seen at once");
  await a.target("shop", "app", { state: "Ready" });

  await using clone = new ScriptedAgent("shop", agent.token, agent.keys);
  await assert.rejects(clone.connect({ url: a.url }), { reason: "DuplicateIdentity" });
  await a.call("revokeCluster", { name: "shop" });
  await agent.session.closed;
  await assert.rejects(agent.connect({ url: b.url }), { reason: "Revoked" });
  assert.deepEqual(agent.versions, ["v1"]);
});

Deno.test("killing either replica in mid-rollout and mid-journal loses and repeats nothing (case 28)", async () => {
  await using replicas = await startReplicas();
  const { a, b } = replicas;
  await using canary = await ScriptedAgent.join(a, "canary", { ring: "canary" });
  await using shop = await ScriptedAgent.join(b, "shop");
  const rollout = { stages: [{ clusterSelector: { matchLabels: { ring: "canary" } } }] };
  const sendJournal = (upTo: number) => {
    const acknowledged = canary.acks.findLast(({ epoch }) => epoch === "replicas")?.sequence ?? 0;
    for (let sequence = acknowledged + 1; sequence <= upTo; sequence += 50) {
      const entries = Array.from(
        { length: 50 },
        (_, n) => ({ at: 0, type: "Normal" as const, reason: "Did", message: `${sequence + n}` }),
      );
      canary.session.send({ type: "journal", epoch: "replicas", sequence, entries });
    }
  };

  for (const [round, [doomed, survivor]] of ([[a, b], [b, a]] as const).entries()) {
    canary.fate = "Reconciling";
    await doomed.apply(placementOf("app", { resources: scripted(`v${round}`), rollout }));
    await doomed.target("canary", "app", { deliveredRevision: round + 1 });
    const acks = canary.acks.length;
    sendJournal(2000 * (round + 1));
    await waitUntil(() => canary.acks.length > acks);
    await doomed.kill();
    await waitUntil(async () => await stateAt(survivor, "canary") === "Offline");

    for (const agent of [canary, shop]) if (!agent.session.open) await agent.connect({ url: survivor.url });
    sendJournal(2000 * (round + 1));
    await waitUntil(() => canary.acks.at(-1)?.sequence === 2000 * (round + 1));
    assert.equal(shop.versions.length, round);
    canary.setHealth("app", "Ready");
    await survivor.rollout("app", { phase: "Complete" });
    await doomed.start();
  }
  for (const agent of [canary, shop]) assert.deepEqual(agent.versions, ["v0", "v1"]);
  const entries = (await b.list("listEvents", { cluster: "canary" })).filter(({ reason }) => reason === "Did")
    .reverse();
  assert.deepEqual(
    entries.map(({ message }) => Number(message)),
    Array.from({ length: 4000 }, (_, n) => n + 1),
  );
});

Deno.test("replicas outlive a restart of PostgreSQL, and acknowledge nothing while it is down", async () => {
  await using replicas = await startReplicas();
  const { a, b } = replicas;
  await using agent = await ScriptedAgent.join(b, "shop");
  await postgres.restart(async () => {
    await assert.rejects(a.apply(placementOf("app")), { reason: "InternalError" });
    const acks = agent.acks.length;
    agent.session.send({
      type: "journal",
      epoch: "replicas",
      sequence: 1,
      entries: [{ at: 0, type: "Normal", reason: "", message: "" }],
    });
    await agent.session.closed;
    assert.equal(agent.acks.length, acks);
  });
  await waitUntil(() => agent.connect());
  await waitUntil(() => a.apply(placementOf("app", { resources: scripted("v1") })));
  await a.target("shop", "app", { state: "Ready" });
});
