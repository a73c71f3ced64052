import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { request } from "node:https";
import { connect as connectTcp } from "node:net";
import { connect as connectTls } from "node:tls";
import { WebSocket } from "ws";
import { MAX_HTTP_CONNECTIONS } from "../../src/hub/lobby.ts";
import { CIPHER_OVERHEAD } from "../../src/link/cipher.ts";
import { linkUrl } from "../../src/link/dial.ts";
import { FRAME_BURST, MAX_FRAME_BYTES } from "../../src/link/limits.ts";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startHubProcess } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { capped, MIB } from "./capped.ts";

/** A capped hub with one agent, whose first session must last. */
async function startFleet(caps = {}) {
  const stack = new AsyncDisposableStack();
  const hub = stack.use(await startHubProcess([], { from: await capped({ cpuSeconds: 60, ...caps }) }));
  const bystander = stack.use(await ScriptedAgent.join(hub, "bystander"));
  return {
    hub,
    bystander,
    async delivers(version) {
      await waitUntil(() => hub.apply(placementOf("app", { resources: scripted(version) })));
      await waitUntil(() => bystander.versions.at(-1) === version);
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

/** Connections that say nothing. */
function crowd() {
  const open = new Set();
  return {
    open,
    add: (socket, event) =>
      new Promise((resolve) => {
        open.add(socket);
        socket.on("error", () => {}).on(event, resolve).on("close", () => resolve(open.delete(socket)))
          .resume();
      }),
    [Symbol.dispose]: () => open.forEach((socket) => socket.destroy()),
  };
}

const fleet = await startFleet();
const { hub } = fleet;
Deno.test.afterAll(() => fleet[Symbol.asyncDispose]());

Deno.test("a capped hub hangs up on a frame that is too large, whole or in endless fragments", async () => {
  for (const [bytes, count] of [[MAX_FRAME_BYTES + 1, 1], [32 * MIB, 1], [1024, 1024]]) {
    const socket = new WebSocket(linkUrl(hub.url), { ca: hub.admin.ca });
    await once(socket, "message");
    socket.on("error", () => {});
    for (let n = 0; n < count; n++) socket.send(new Uint8Array(bytes), { fin: count === 1 });
    // Well before the handshake's own timeout.
    await waitUntil(() => socket.readyState === WebSocket.CLOSED, { timeoutMs: 20_000 });
  }
  await fleet.delivers("after large frames");
});

Deno.test("a capped hub drops an agent that floods it with frames, and says why", async () => {
  await using flooder = await ScriptedAgent.join(hub, "flooder");
  const message = { type: "placements", whole: false, items: [] };
  // The frames pile up while the hub is stopped, so they arrive at once however slowly they were made.
  Deno.kill(hub.process.pid, "SIGSTOP");
  try {
    for (let n = 0; n < 2 * FRAME_BURST; n++) flooder.session.send(message);
    const bytes = 2 * FRAME_BURST * (JSON.stringify(message).length + CIPHER_OVERHEAD);
    await waitUntil(() => flooder.session.bytesSent >= bytes);
  } finally {
    Deno.kill(hub.process.pid, "SIGCONT");
  }
  await waitUntil(async () =>
    assert.match(
      (await hub.call("getCluster", { name: "flooder" })).lastDrop.reason,
      /RateLimited.*1000 frames/,
    )
  );
  await fleet.delivers("after a flood");
});

Deno.test("idle connections are bounded, and displace no agent, upload or newcomer", async () => {
  const { url, ca, token } = hub.admin;
  const headers = { authorization: `Bearer ${token}` };
  const upload = request(`${url}/api/v1/tokens/join`, { method: "POST", ca, headers, agent: false });
  const answered = once(upload, "response");
  upload.write("{");
  const trickle = setInterval(() => upload.write(" "), 500);
  using idle = crowd();
  try {
    for (let dialled = 0; dialled < MAX_HTTP_CONNECTIONS + 256; dialled += 128) {
      const dial = () => idle.add(connectTls({ host: "127.0.0.1", port: hub.port, ca }), "secureConnect");
      await Promise.all(Array.from({ length: 128 }, dial));
    }
    // The wait is short, since silent connections end by themselves in time. So let the hub catch up first.
    await fleet.bystander.flush();
    await waitUntil(() => idle.open.size <= MAX_HTTP_CONNECTIONS, { timeoutMs: 3000 });
    await using _newcomer = await waitUntil(() => ScriptedAgent.join(hub, "newcomer"));
  } finally {
    clearInterval(trickle);
    upload.end("}");
  }
  assert.equal((await answered)[0].resume().statusCode, 200);
  await fleet.delivers("after a crowd");
});

Deno.test("a hub whose open files are all taken by unfinished TLS handshakes serves its agents, and recovers", async () => {
  const openFiles = 128;
  await using small = await startFleet({ openFiles });
  using stalled = crowd();
  for (let n = 0; n < openFiles; n++) await stalled.add(connectTcp(small.hub.port, "127.0.0.1"), "connect");
  for (const socket of stalled.open) socket.write(Uint8Array.of(0x16));
  await waitUntil(() => readdirSync(`/proc/${small.hub.process.pid}/fd`).length >= openFiles);
  await small.bystander.flush();
  // An attempt can enrol its name and then fail to connect.
  let attemptCount = 0;
  await using _newcomer = await waitUntil(() => ScriptedAgent.join(small.hub, `newcomer-${attemptCount++}`));
  await small.delivers("after running out");
});
