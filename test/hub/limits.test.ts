import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { once } from "node:events";
import { request } from "node:https";
import { WebSocket } from "ws";
import { MAX_BODY_BYTES, MAX_LARGE_BODY_BYTES, MAX_SECRET_BYTES } from "../../src/api/hub-api.ts";
import { MAX_CONTENT_BYTES, MAX_PLACEMENTS } from "../../src/api/wire.ts";
import { send } from "../../src/cli/fleet/transport.ts";
import { MAX_FAILED_ENROLMENTS } from "../../src/hub/gateway/attempts.ts";
import { MAX_HANDSHAKES } from "../../src/hub/gateway/gateway.ts";
import { KEPT_REVISIONS } from "../../src/hub/rollout/retention.ts";
import { linkUrl } from "../../src/link/dial.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const hub = await startHubProcess();
const bystander = await ScriptedAgent.join(hub, "bystander");
Deno.test.afterAll(async () => {
  await bystander.flush();
  await bystander.disconnect();
  await hub.stop();
});

/** Sends `bytes` of a body that never ends, and gives the status of the answer. */
async function statusOfUnfinished(path: string, headers: object, bytes: number): Promise<number | undefined> {
  const { url, ca, token } = hub.admin;
  const sending = request(url + path, {
    method: "POST",
    ca,
    headers: { authorization: `Bearer ${token}`, ...headers },
  });
  sending.write(Buffer.alloc(bytes, " "));
  const [response] = await once(sending, "response");
  sending.on("error", () => {}).destroy();
  return response.statusCode;
}

Deno.test("a body is refused once it passes its limit, and a stranger's is not read at all", async () => {
  assert.equal(
    await statusOfUnfinished("/api/v1/apply", { "content-length": MAX_LARGE_BODY_BYTES + 1 }, 1),
    413,
  );
  assert.equal(await statusOfUnfinished("/api/v1/tokens/join", {}, MAX_BODY_BYTES + 1), 413);
  assert.equal(await statusOfUnfinished("/api/v1/apply", { authorization: "Bearer nobody" }, 1), 401);
});

Deno.test("content, values, secrets and nesting past their limits are refused with the limit", async () => {
  const configMap = (data: unknown) => ({
    manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, data },
  });
  const huge = placementOf("huge", { resources: [configMap({ a: "x".repeat(MAX_CONTENT_BYTES) })] });
  await assert.rejects(hub.apply(huge), /"huge".*above the limit of 33554432/);
  await assert.rejects(
    hub.apply(clusterOf("huge", {}, { values: { a: "x".repeat(300_000) } })),
    /at most 262144 bytes/,
  );
  const put = {
    method: "PUT",
    path: "/api/v1/secrets/huge",
    body: JSON.stringify({ value: "x".repeat(300_000) }),
  } as const;
  assert.match((await send(hub.admin, put)).text, /at most 262144/);

  const template = { ...configMap("HERE").manifest };
  const bodies = [
    { placements: [placementOf("deep", { resources: [configMap("HERE")] })] },
    { placements: [placementOf("deep", { resources: [{ template }] })] },
    { clusters: [clusterOf("deep", {}, { values: { a: "HERE" } })] },
  ];
  for (const depth of [300, 200_000]) {
    for (const body of bodies) {
      const nested = JSON.stringify(body).replace('"HERE"', "[".repeat(depth) + "]".repeat(depth));
      const { status, text } = await send(hub.admin, { method: "POST", path: "/api/v1/apply", body: nested });
      assert.deepEqual([status, /nested/.test(text)], [400, true], text);
    }
  }
});

Deno.test("a delivery too large to send fails alone, and its cluster keeps its link", async () => {
  const secrets = Array.from({ length: 33 }, (_, n) => `large-${n}`);
  for (const name of secrets) await hub.call("setSecret", { name, value: "x".repeat(MAX_SECRET_BYTES) });
  await hub.apply(placementOf("large", { secrets }));
  await hub.target("bystander", "large", { state: "Failed", reason: "InvalidDelivery" });
  await bystander.flush();
});

Deno.test("history is bounded, and keeps the last complete revision for undo", async () => {
  const app = (version: string, fate?: "Stalled") =>
    placementOf("history", { resources: scripted(version, fate), rollout: {} });
  await hub.apply(app("good"));
  await hub.rollout("history", { phase: "Complete" });
  for (let n = 0; n < KEPT_REVISIONS + 5; n++) await hub.apply(app(`bad-${n}`, "Stalled"));
  const { items } = await hub.call("listRevisions", { name: "history" });
  assert.deepEqual([items.length, items[0]?.revision], [KEPT_REVISIONS + 1, 1]);
  await hub.call("undoRollout", { name: "history" });
  await hub.rollout("history", { phase: "Complete" });
  assert.equal(bystander.versions.at(-1), "good");
});

Deno.test("an agent that reports ever more Placements loses its session", async () => {
  await using agent = await ScriptedAgent.join(hub, "boaster");
  for (const batch of ["a", "b"]) {
    const items = Array.from(
      { length: MAX_PLACEMENTS },
      (_, n) => ({ placement: `${batch}${n}`, delivered: { serial: 1, revision: 1 } }),
    );
    agent.session.send({ type: "placements", whole: false, items });
  }
  await agent.session.closed;
  await waitUntil(async () =>
    assert.match((await hub.call("getCluster", { name: "boaster" })).lastDrop!.reason, /LimitExceeded/)
  );
});

Deno.test("the details that one agent's resources keep at the hub are bounded, and each is still named", async () => {
  await using agent = await ScriptedAgent.join(hub, "wordy");
  const message = "x".repeat(2000);
  const failures = Array.from({ length: 20 }, () => ({ object: message, reason: "Failed", message }));
  for (let batch = 0; batch < 10; batch++) {
    const items = Array.from(
      { length: 20 },
      (_, n) => ({
        kind: "Bundle",
        name: `b${batch}-${n}`,
        state: "Stalled" as const,
        reason: "Failed",
        message,
        failures,
      }),
    );
    agent.session.send({ type: "resources", whole: false, items });
    await agent.flush();
  }
  const { resources } = await hub.call("getCluster", { name: "wordy" });
  assert.equal(resources.filter(({ name }) => /^b\d/.test(name)).length, 200);
  assert.ok(JSON.stringify(resources).length < 5 * 1024 * 1024, `${JSON.stringify(resources).length} bytes`);
});

Deno.test("silent sockets are bounded, and cannot keep an agent out", async () => {
  let open = 0;
  const sockets: WebSocket[] = [];
  const dial = () =>
    new Promise<string>((resolve) => {
      const socket = new WebSocket(linkUrl(hub.url), { ca: hub.admin.ca });
      sockets.push(socket);
      socket.on("error", (error) => resolve(error.message)).on("open", () => {
        open++;
        socket.on("close", () => open--);
        resolve("open");
      });
    });
  try {
    for (let dialled = 0; dialled < MAX_HANDSHAKES + 64; dialled += 32) {
      for (const outcome of await Promise.all(Array.from({ length: 32 }, dial))) {
        assert.match(outcome, /open|503/);
      }
    }
    await waitUntil(() => open <= MAX_HANDSHAKES, { timeoutMs: 5000 });
    await using _agent = await waitUntil(() => ScriptedAgent.join(hub, "latecomer"), { timeoutMs: 20_000 });
  } finally {
    for (const socket of sockets) socket.terminate();
  }
});

Deno.test("after many failed enrolments an address must wait, though its enrolled agents need not", async () => {
  await using enrolled = await ScriptedAgent.join(hub, "enrolled");
  const guesser = await ScriptedAgent.create("guesser", await hub.joinToken());
  guesser.token.secret = "wrong";
  const reasons: string[] = [];
  while (reasons.at(-1) !== "RateLimited" && reasons.length <= 2 * MAX_FAILED_ENROLMENTS) {
    reasons.push(await guesser.connect().catch((error) => error.reason));
  }
  assert.deepEqual([...new Set(reasons)], ["InvalidToken", "RateLimited"]);
  assert.ok(reasons.length > MAX_FAILED_ENROLMENTS);
  await enrolled.disconnect();
  await enrolled.connect();
});

Deno.test("a Placement that is gone leaves no record for each cluster, though agents still report it", async () => {
  await using own = await startHubProcess();
  await using agent = await ScriptedAgent.join(own, "shop");
  await own.apply(placementOf("brief"));
  await own.rollout("brief", { phase: "Complete" });
  await own.call("deletePlacement", { name: "brief" });
  await waitUntil(() => assert.rejects(own.call("getPlacement", { name: "brief" }), { reason: "NotFound" }));
  using database = new DatabaseSync(join(own.stateDir, "hub.db"), { readOnly: true });
  const targets = database.prepare("select name from records where kind = 'targets'");
  assert.deepEqual(targets.all(), []);
  await agent.disconnect();
  await agent.connect();
  await agent.flush();
  assert.deepEqual(targets.all(), []);
  await own.apply(placementOf("brief"));
  await own.target("shop", "brief", { state: "Ready" });
});
