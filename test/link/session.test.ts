import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { WebSocket } from "ws";
import type { AgentMessage, HubMessage } from "../../src/api/wire.ts";
import { linkUrl } from "../../src/link/dial.ts";
import {
  DEFAULT_HEARTBEAT_MS,
  FRAME_BURST,
  MAX_FRAME_BYTES,
  MAX_MESSAGE_BYTES,
} from "../../src/link/limits.ts";
import { redialDelay, refusedDelay } from "../../src/link/redial.ts";
import type { AgentSession } from "../../src/link/session.ts";
import { Wants } from "../../src/link/wants.ts";
import { waitUntil } from "../support/wait-until.ts";
import { type Frame, startInspectingProxy } from "../support/inspecting-proxy.ts";
import { startRelay } from "../support/relay.ts";
import { newKeys, ScriptedHub } from "../support/scripted-hub.ts";

const said = (agentVersion: string): AgentMessage => ({
  type: "agent",
  facts: { agentVersion },
  problems: [],
});
const ack = (sequence: number): HubMessage => ({ type: "ack", epoch: "an-epoch", sequence });

function inboxOf(session: AgentSession) {
  const inbox: unknown[] = [];
  session.listen((message) => void inbox.push(message));
  return inbox;
}

Deno.test("messages arrive whole and in order, however many frames they take", async () => {
  using hub = await ScriptedHub.start();
  const inbox = inboxOf(await hub.dial());
  const sent = [0, 1, MAX_FRAME_BYTES - 150, MAX_FRAME_BYTES, 3_000_000].map((size, serial): HubMessage => ({
    type: "chunks",
    placement: "app",
    serial,
    chunks: [{ id: "a".repeat(43), data: randomBytes(size) }, { id: "b".repeat(43), data: randomBytes(7) }],
  }));
  for (const message of sent) hub.session.send(message);
  await waitUntil(() => inbox.length === sent.length);
  assert.deepEqual(inbox, sent);
});

Deno.test("an agent says nothing to a hub with other keys, and dials only with TLS", async () => {
  using hub = await ScriptedHub.start();
  await assert.rejects(hub.dial({ hub: (await newKeys()).public }), { reason: "UnknownHub" });
  await assert.rejects(hub.dial({ ca: undefined }), { reason: "ConnectionFailed" });
  await assert.rejects(hub.dial({ url: hub.url.replace("https", "ws") }), { reason: "InvalidHubUrl" });
  assert.deepEqual(hub.applicants, []);
  assert.equal(linkUrl("https://hub.example.com/edge/").href, "wss://hub.example.com/edge/link");
});

/** Each is given the frames from the second of a session on. The first always passes. */
const MEDDLINGS: Record<string, (frame: Frame, earlier: Frame[]) => Buffer[]> = {
  "alters": ({ data }) => [Buffer.concat([data.subarray(0, -1), Buffer.of(data.at(-1)! ^ 1)])],
  "shortens": ({ data }) => [data.subarray(0, 20)],
  "repeats": (
    { data, way },
    earlier,
  ) => [earlier.find((frame) => frame.way === way && frame.index === 2)!.data, data],
  "drops": ({ data, index }) => index === 3 ? [] : [data],
  "reorders": ({ data, index, way }, earlier) =>
    index === 3 ? [] : [data, earlier.find((frame) => frame.way === way && frame.index === 3)!.data],
  "reflects": (
    { way, index },
    earlier,
  ) => [earlier.find((frame) => frame.way !== way && frame.index === index)!.data],
};

for (const [name, meddle] of Object.entries(MEDDLINGS)) {
  for (const way of ["up", "down"] as const) {
    Deno.test(`a proxy that ${name} a frame going ${way} ends the session, and nothing more is acted on (case 35)`, async () => {
      using hub = await ScriptedHub.start();
      using proxy = await startInspectingProxy(hub);
      // The handshake is one frame up and two down.
      const aligned = (frame: Frame): Frame => ({
        ...frame,
        index: frame.index + Number(frame.way === "up"),
      });
      proxy.meddle = (frame) =>
        frame.way === way && aligned(frame).index > 2
          ? meddle(aligned(frame), proxy.frames.map(aligned))
          : [frame.data];
      const agent = await hub.dial({ url: proxy.url, ca: proxy.ca });
      const inbox = inboxOf(agent);
      const ends = {
        up: { send: (n: number) => agent.send(said(`${n}`)), got: hub.received, receiver: hub.session },
        down: { send: (n: number) => hub.session.send(ack(n)), got: inbox, receiver: agent },
      };
      const [meddled, other] = [ends[way], ends[way === "up" ? "down" : "up"]];
      [1, 2, 3].forEach(other.send);
      await waitUntil(() => other.got.length === 3);
      [1, 2, 3].forEach(meddled.send);
      assert.equal((await meddled.receiver.closed).reason, "Tampered");
      assert.equal(meddled.got.length, 1);
    });
  }
}

Deno.test("a recorded hello or welcome is of no use in another handshake (case 35)", async () => {
  using hub = await ScriptedHub.start();
  using proxy = await startInspectingProxy(hub);
  const through = { url: proxy.url, ca: proxy.ca, keys: await newKeys() };
  await hub.dial(through);
  const [, hello, welcome] = proxy.frames;

  proxy.meddle = ({ way, data }) => [way === "up" ? hello!.data : data];
  await assert.rejects(hub.dial(through));
  assert.deepEqual([hub.failures, hub.applicants.length], [["The hello answers another challenge"], 1]);

  proxy.meddle = ({ way, index, data }) => [way === "down" && index === 1 ? welcome!.data : data];
  await assert.rejects(hub.dial(through), { reason: "BadEnvelope" });
});

Deno.test("both ends find a silent link dead within three heartbeats (case 27)", async () => {
  using hub = await ScriptedHub.start();
  using proxy = await startInspectingProxy(hub);
  const agent = await hub.dial({ url: proxy.url, ca: proxy.ca, heartbeatMs: 400 });
  await waitUntil(() => proxy.frames.length > 10);
  assert.ok(agent.open && hub.session.open);

  const lost = { up: 0, down: 0 };
  proxy.meddle = ({ way }) => (lost[way]++, []);
  const reasons = (await Promise.all([agent.closed, hub.session.closed])).map(({ reason }) => reason);
  assert.ok(reasons.includes("HeartbeatTimeout"));
  assert.ok(lost.up <= 3 && lost.down <= 3, JSON.stringify(lost));
});

Deno.test("a handler that is stuck starves no heartbeat, and a probe tells a live peer from a dead one", async () => {
  using hub = await ScriptedHub.start();
  using relay = await startRelay(hub.port);
  const agent = await hub.dial({ url: relay.url });
  const stuck = Promise.withResolvers<void>();
  agent.listen(() => stuck.promise);
  hub.session.send(ack(1));
  assert.equal(await hub.session.probe(30_000), true);
  relay.swallow.down = true;
  assert.equal(await hub.session.probe(100), false);
  stuck.resolve();
});

Deno.test("a day of heartbeats is under 400 KB at the socket", async () => {
  using hub = await ScriptedHub.start();
  using relay = await startRelay(hub.port);
  const agent = await hub.dial({ url: relay.url });
  await agent.probe(30_000);
  const before = relay.bytes.up + relay.bytes.down;
  // A probe and its answer are one heartbeat's frames.
  for (let count = 0; count < 10; count++) await agent.probe(30_000);
  const perDay = (relay.bytes.up + relay.bytes.down - before) / 10 * 86_400_000 / DEFAULT_HEARTBEAT_MS;
  assert.ok(perDay > 0 && perDay < 400_000, `${perDay}`);
});

Deno.test("a stranger's rubbish or oversized frame ends its connection before any lookup", async () => {
  using hub = await ScriptedHub.start();
  for (
    const frame of ["", "{}", JSON.stringify(said("1")), randomBytes(500), Buffer.alloc(MAX_FRAME_BYTES + 1)]
  ) {
    const socket = new WebSocket(linkUrl(hub.url), { ca: hub.ca }).on("error", () => {});
    await once(socket, "message");
    socket.send(frame);
    await new Promise((resolve) => socket.on("close", resolve));
  }
  assert.deepEqual([hub.failures.length, hub.applicants], [5, []]);
});

Deno.test("a message that is invalid ends the session with the field's name, and one too large is not sent", async () => {
  using hub = await ScriptedHub.start();
  const agent = await hub.dial();
  assert.throws(() => agent.send(said("x".repeat(MAX_MESSAGE_BYTES))), /exceeds the limit/);
  agent.send(said("canary".repeat(100)));
  assert.deepEqual(await hub.session.closed, {
    reason: "ProtocolError",
    message: "Cannot read an agent's message: the field facts.agentVersion is not valid",
  });
});

Deno.test("a flood of frames ends the session", async () => {
  using hub = await ScriptedHub.start();
  using proxy = await startInspectingProxy(hub);
  const agent = await hub.dial({ url: proxy.url, ca: proxy.ca });
  const held: Buffer[] = [];
  const count = FRAME_BURST * 1.8;
  proxy.meddle = ({ data }) => held.push(data) === count ? held : [];
  for (let sent = 0; sent < count; sent++) agent.send(said("1"));
  assert.equal((await hub.session.closed).reason, "RateLimited");
});

Deno.test("a message from a newer hub arrives as unreadable, and the session goes on", async () => {
  using hub = await ScriptedHub.start();
  const inbox = inboxOf(await hub.dial());
  for (
    const message of [
      { type: "remove", placement: "app", removes: 3, unless: true },
      { type: "reboot" },
      ack(1),
    ]
  ) {
    hub.session.send(message as HubMessage);
  }
  await waitUntil(() => inbox.length === 3);
  assert.deepEqual(inbox, [
    { type: "unreadable", of: "remove", field: "unless", delivery: { placement: "app", serial: 3 } },
    { type: "unreadable", of: "reboot", field: "type", delivery: undefined },
    ack(1),
  ]);
});

Deno.test("a session is served only the chunks of what it is offered now", async () => {
  using hub = await ScriptedHub.start();
  const agent = await hub.dial();
  const wants = new Wants(agent);
  agent.listen((message) => message.type === "chunks" ? wants.receive(message) : undefined);
  const items = (name: string) => [{ manifest: { apiVersion: "v1", kind: "Secret", metadata: { name } } }];
  const [first, second] = [await hub.deliver("app", 1, items("a")), await hub.deliver("app", 2, items("b"))];
  assert.equal((await wants.fetcherFor(second)(second.content[0]!)).id, second.content[0]);
  await assert.rejects(wants.fetcherFor(first)(first.content[0]!), { reason: "Withdrawn" });
  await assert.rejects(wants.fetcherFor(second)(first.content[0]!), { reason: "Withdrawn" });
});

Deno.test("chunks that are wanted all at once are asked for a few at a time", async () => {
  using hub = await ScriptedHub.start();
  const agent = await hub.dial();
  const wants = new Wants(agent);
  let [answered, mostUnanswered] = [0, 0];
  agent.listen((message) => {
    if (message.type !== "chunks") return;
    mostUnanswered = Math.max(mostUnanswered, hub.received.length - answered++);
    wants.receive(message);
  });
  const data = { text: randomBytes(2_000_000).toString("hex") };
  const delivery = await hub.deliver("app", 1, [{
    manifest: { apiVersion: "v1", kind: "ConfigMap", metadata: {}, data },
  }]);
  const chunks = await Promise.all(delivery.content.map(wants.fetcherFor(delivery)));
  assert.deepEqual(chunks.map(({ id }) => id), delivery.content);
  assert.ok(chunks.length > 32 && mostUnanswered <= 16, `${mostUnanswered} of ${chunks.length}`);
});

Deno.test("redials spread over the whole of a ceiling that doubles up to 30 s", () => {
  const delays = (draw: number) =>
    [0, 1, 2, 5, Infinity].map((failures) => redialDelay(failures, () => draw));
  assert.deepEqual(delays(0), [0, 0, 0, 0, 0]);
  assert.deepEqual(delays(1), [1000, 2000, 4000, 30_000, 30_000]);
});

Deno.test("after a refusal the ceiling is a tenth of its age, from 30 s to 30 minutes", () => {
  const ceilings = [0, 5, 60, 300, 10_000].map((minutes) => refusedDelay(minutes * 60_000, () => 1) / 60_000);
  assert.deepEqual(ceilings, [0.5, 0.5, 6, 30, 30]);
});
