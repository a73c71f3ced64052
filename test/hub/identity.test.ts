import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startTestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const hub = await startTestHub();
Deno.test.afterAll(() => hub.stop());

async function enrol(name: string, token: string): Promise<ScriptedAgent> {
  const agent = await ScriptedAgent.create(name, token);
  await agent.connect();
  return agent;
}
const describe = (name: string) => hub.call("getCluster", { name });
const reasonsOf = async (cluster: string) =>
  (await hub.list("listEvents", { cluster })).map(({ reason }) => reason).reverse();

Deno.test("a join token gives its labels, and works as many times as it says even in a race", async () => {
  const token = await hub.joinToken({ uses: 2, labels: { region: "eu" } });
  const results = await Promise.allSettled([1, 2, 3, 4, 5].map((n) => enrol(`race-${n}`, token)));
  const admitted = results.flatMap((result) => result.status === "fulfilled" ? result.value : []);
  assert.equal(admitted.length, 2);
  for (const result of results) {
    if (result.status === "rejected") assert.equal(result.reason.reason, "InvalidToken");
  }
  for (const agent of admitted) {
    assert.deepEqual((await describe(agent.name)).labels, { region: "eu" });
    await agent.disconnect();
    await agent.connect();
    await agent.disconnect();
  }
});

Deno.test("an expired or revoked join token, or an API token, enrols nobody", async () => {
  const expired = await hub.joinToken({ ttl: "1ms" });
  const revoked = await hub.call("createJoinToken", {});
  await hub.call("revokeToken", { id: revoked.id });
  await assert.rejects(enrol("late", expired), /expired/);
  await assert.rejects(enrol("late", revoked.token), /revoked/);
  const agent = await ScriptedAgent.create("late", expired);
  agent.token.secret = hub.admin.token;
  await assert.rejects(agent.connect(), { reason: "InvalidToken" });
  await assert.rejects(describe("late"), { reason: "NotFound" });
});

Deno.test("a name that has a Cluster record takes a token bound to it, and a refusal spends no use", async () => {
  await hub.apply(clusterOf("declared", { ring: "canary" }));
  assert.equal((await describe("declared")).state, "Pending");
  const unbound = await hub.joinToken();
  await assert.rejects(enrol("declared", unbound), { reason: "NameTaken" });
  await using _other = await enrol("undeclared", unbound);
  const bound = await hub.joinToken({ cluster: "declared", labels: { ring: "other", site: "a" } });
  await assert.rejects(enrol("another", bound), { reason: "InvalidToken" });
  await using _agent = await enrol("declared", bound);
  assert.deepEqual((await describe("declared")).labels, { ring: "canary", site: "a" });
});

Deno.test("a replacement takes the name and the deliveries, and the old key is dead", async () => {
  await using old = await ScriptedAgent.join(hub, "box", { app: "box" });
  await hub.apply(
    placementOf("box", { clusterSelectors: [{ matchLabels: { app: "box" } }], resources: scripted("v1") }),
  );
  await hub.target("box", "box", { state: "Ready" });
  await assert.rejects(hub.joinToken({ cluster: "box" }), /--replace/);
  await using fresh = await enrol("box", await hub.joinToken({ cluster: "box", replace: true }));
  await old.session.closed;
  await assert.rejects(old.connect(), { reason: "Revoked" });
  await waitUntil(() => assert.deepEqual(fresh.versions, ["v1"]));
});

Deno.test("revoking drops the socket, keeps the record and the list of Secrets sent, and Git cannot undo it", async () => {
  await using agent = await ScriptedAgent.join(hub, "stolen", { app: "stolen" });
  await hub.call("setSecret", { name: "till-key", cluster: "stolen", value: "hush" });
  const secret = (name: string) => ({
    manifest: { apiVersion: "v1", kind: "Secret", metadata: { name, namespace: "shop" } },
  });
  const spec = { clusterSelectors: [{ matchLabels: { app: "stolen" } }] };
  await hub.apply(placementOf("stolen", { ...spec, secrets: ["till-key"], resources: [secret("first")] }));
  await hub.target("stolen", "stolen", { state: "Ready" });
  await hub.apply(placementOf("stolen", { ...spec, resources: [secret("second")] }));
  await hub.target("stolen", "stolen", { state: "Ready", deliveredRevision: 2 });

  await hub.call("revokeCluster", { name: "stolen" });
  await agent.session.closed;
  await hub.apply(
    clusterOf("stolen", {}, { revoked: false }),
    placementOf("stolen", { ...spec, resources: [secret("third")] }),
  );
  await assert.rejects(agent.connect(), { reason: "Revoked" });
  assert.equal((await describe("stolen")).state, "Revoked");
  const sent = await hub.list("listSentSecrets", { name: "stolen" });
  assert.deepEqual(sent.map(({ secret }) => secret), ["Secret/shop/first", "Secret/shop/second", "till-key"]);

  await hub.call("deleteCluster", { name: "stolen" });
  await assert.rejects(
    new ScriptedAgent("stolen", (await ScriptedAgent.create("", await hub.joinToken())).token, agent.keys)
      .connect(),
    {
      reason: "Revoked",
    },
  );
  assert.equal((await hub.list("listSentSecrets", { name: "stolen" })).length, 3);
});

Deno.test("revoked: true in a Cluster revokes its key and bars enrolment", async () => {
  await using agent = await ScriptedAgent.join(hub, "barred");
  await hub.apply(clusterOf("barred", {}, { revoked: true }));
  await agent.session.closed;
  await assert.rejects(ScriptedAgent.join(hub, "barred"), { reason: "Revoked" });
  await hub.apply(clusterOf("barred"));
  await using _fresh = await ScriptedAgent.join(hub, "barred");
});

Deno.test("a deleted cluster loses nothing that it runs, and can enrol again with its key", async () => {
  await using agent = await ScriptedAgent.join(hub, "slip", { app: "slip" });
  await hub.apply(
    placementOf("slip", { clusterSelectors: [{ matchLabels: { app: "slip" } }], resources: scripted("v1") }),
  );
  await hub.target("slip", "slip", { state: "Ready" });
  await hub.call("deleteCluster", { name: "slip" });
  await agent.session.closed;
  agent.token.secret =
    (await ScriptedAgent.create("", await hub.joinToken({ labels: { app: "slip" } }))).token.secret;
  await agent.connect();
  await hub.target("slip", "slip", { state: "Ready" });
  assert.deepEqual(agent.versions, ["v1"]);
});

Deno.test("a cloned disk is refused and shown, while a restarted agent is let in", async () => {
  await using agent = await ScriptedAgent.join(hub, "cloned");
  await using clone = new ScriptedAgent("cloned", agent.token, agent.keys);
  await assert.rejects(clone.connect(), { reason: "DuplicateIdentity" });
  await assert.rejects(clone.connect(), { reason: "DuplicateIdentity" });
  const { state, warnings } = await describe("cloned");
  assert.deepEqual([state, warnings[0]?.reason], ["Online", "DuplicateIdentity"]);
  await agent.flush();
  await agent.disconnect();
  await clone.connect();
  assert.deepEqual(await reasonsOf("cloned"), [
    "Enrolled",
    "Connected",
    "Flush",
    "DuplicateIdentity",
    "Disconnected",
    "Connected",
  ]);
});

Deno.test("what an agent says touches only its own cluster, and cannot derail numbering", async () => {
  await using honest = await ScriptedAgent.join(hub, "honest", { app: "shared" });
  await using odd = await ScriptedAgent.join(hub, "odd");
  const spec = { clusterSelectors: [{ matchLabels: { app: "shared" } }] };
  await hub.apply(placementOf("shared", { ...spec, resources: scripted("v1") }));
  await hub.target("honest", "shared", { state: "Ready" });
  const { serial, content } = honest.lastDelivery!;
  const chunks: unknown[] = [];
  odd.session.listen((message) =>
    message.type === "chunks" ? void chunks.push(message.chunks) : odd.take(message as never)
  );
  odd.session.send({ type: "want", placement: "shared", serial, ids: content });
  const delivered = { serial: Number.MAX_SAFE_INTEGER, revision: Number.MAX_SAFE_INTEGER };
  odd.held.set("shared", { placement: "shared", delivered });
  odd.setHealth("shared", "Stalled");
  await odd.flush();
  assert.deepEqual(chunks, [[]]);

  await hub.apply(placementOf("shared", { ...spec, resources: scripted("v2") }));
  assert.equal((await hub.rollout("shared", { phase: "Complete", revision: 2 })).clusters.total, 1);
  assert.deepEqual([honest.versions, odd.versions], [["v1", "v2"], []]);
  assert.equal(
    (await hub.apply(placementOf("shared", { ...spec, resources: scripted("v2") })))[0]?.action,
    "unchanged",
  );
});
