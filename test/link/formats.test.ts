/** Join tokens, envelopes, sync files and the identity file. The keys in fixtures/ were made for these tests. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { IdentityStore } from "../../src/agent/link/identity-store.ts";
import { Identity } from "../../src/agent/link/identity.ts";
import { Problems } from "../../src/agent/link/problems.ts";
import { silentLogger as log } from "../../src/api/logger.ts";
import { unpackContent } from "../../src/link/chunks.ts";
import { open, seal } from "../../src/link/envelope.ts";
import { LinkError } from "../../src/link/error.ts";
import { loadKeys } from "../../src/link/keys.ts";
import { decodeMessage } from "../../src/link/message-bytes.ts";
import {
  isAgentFileName,
  isHubFileName,
  openAgentFile,
  openHubFile,
  sealHubFile,
} from "../../src/link/sync-file.ts";
import { decodeJoinToken, encodeJoinToken } from "../../src/link/token.ts";
import { nextOpening } from "../../src/link/window.ts";
import { createAuthority } from "../support/authority.ts";
import { scratchDirectory } from "../support/process.ts";
import { newKeys } from "../support/scripted-hub.ts";

const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));
const hub = await loadKeys(JSON.parse(fixture("hub-keys.json").toString()));
const agent = await loadKeys(JSON.parse(fixture("identity.json").toString()).enrolled.keys);
const hubFile = fixture("shop-412.to-agent.farspoke");

async function itemsIn(bytes: Uint8Array) {
  const file = await openHubFile(bytes, agent, hub.public);
  const ids = file.messages.flatMap((message) => message.type === "deliver" ? message.content : []);
  return unpackContent(await Promise.all(ids.map(file.chunk)));
}

function identityIn(stateDir: string, join?: string): Promise<Identity> {
  const options = { stateDir, namespace: "farspoke-system", join, log };
  return Identity.open(new IdentityStore(options, undefined, new Problems(log, () => {})), options, () => {});
}

Deno.test("a join token survives line wrapping, and any other damage gets an error that does not quote it", async () => {
  const token = {
    url: "https://hub.example.com:8443",
    hub: hub.public,
    secret: "s3cret",
    ca: (await createAuthority()).cert,
  };
  const text = encodeJoinToken(token);
  assert.match(text, /^[\w.-]+$/);
  assert.deepEqual(decodeJoinToken(`\uFEFF ${text.replace(/.{70}/g, "$&\r\n")}\n`), token);
  await fc.assert(
    fc.property(fc.nat(text.length - 1), fc.nat(text.length), (at, length) => {
      const damaged = text.slice(0, at) + text.slice(at + 1 + length);
      assert.throws(
        () => decodeJoinToken(damaged),
        ({ message }: Error) => /^Cannot read the join token: it [ -~]{0,90}$/.test(message),
      );
    }),
    { seed: 1 },
  );
  assert.throws(() => decodeJoinToken(text.replace("fsjoin1", "fsjoin2")), /a newer Farspoke made it/);
});

Deno.test("an envelope opens only for its recipient and its purpose, and names who signed it", async () => {
  const envelope = Buffer.from(await seal("hello", { a: 1 }, agent, hub.public.encrypt));
  assert.deepEqual(await open("hello", envelope, hub.recipient), {
    keys: agent.public,
    keyId: agent.id,
    body: { a: 1 },
  });
  await assert.rejects(open("agent-file", envelope, hub.recipient), { reason: "BadEnvelope" });
  await assert.rejects(open("hello", envelope, agent.recipient), { reason: "BadEnvelope" });
  const impostor = { ...await newKeys(), public: agent.public };
  const forged = Buffer.from(await seal("hello", {}, impostor, hub.public.encrypt));
  await assert.rejects(open("hello", forged, hub.recipient), { reason: "BadEnvelope" });
});

Deno.test("sync files of the first format are read whole, also after a text-mode copy", async () => {
  for (const copy of [(text: string) => text, (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`]) {
    const down = Buffer.from(copy(hubFile.toString()));
    const { cluster, seen, messages } = await openHubFile(down, agent, hub.public);
    assert.deepEqual([cluster, seen, messages.map(({ type }) => type)], ["shop-412", 7, [
      "ack",
      "cluster",
      "deliver",
      "remove",
    ]]);
    assert.deepEqual((await itemsIn(down))[0]!.manifest!.stringData, { pin: "fixture" });

    const up = await openAgentFile(Buffer.from(copy(fixture("shop-412.to-hub.farspoke").toString())), hub);
    assert.deepEqual([up.keyId, up.counter, up.messages.map(({ type }) => type)], [agent.id, 7, [
      "agent",
      "placements",
      "resources",
      "journal",
    ]]);
  }
});

Deno.test("a sync file from a newer version, for others or from another hub is refused with the cause", async () => {
  await assert.rejects(
    itemsIn(Buffer.from(hubFile.toString().replace("sync 1", "sync 2"))),
    /format 2, from a newer/,
  );
  await assert.rejects(itemsIn(Buffer.from("apiVersion: v1\n")), /not a Farspoke sync file/);
  await assert.rejects(itemsIn(hubFile.subarray(0, -10)), /cut short/);
  await assert.rejects(openHubFile(hubFile, await newKeys(), hub.public), { reason: "OtherRecipient" });
  const options = { keys: await newKeys(), to: agent.public, loadChunk: () => Promise.resolve(undefined) };
  await assert.rejects(itemsIn(await sealHubFile({ cluster: "shop-412", seen: 0, messages: [] }, options)), {
    reason: "UnknownHub",
  });
});

Deno.test("a sync file with any byte changed gives an error or the same content, never another", async () => {
  const items = await itemsIn(hubFile);
  await fc.assert(
    fc.asyncProperty(fc.nat(hubFile.length - 1), fc.nat(255), async (at, byte) => {
      const result = await itemsIn(Buffer.from(hubFile).fill(byte, at, at + 1)).catch((error) => error);
      if (!(result instanceof LinkError)) assert.deepEqual(result, items);
    }),
    { seed: 2, numRuns: 300 },
  );
});

Deno.test("any bytes give a message or a protocol error", async () => {
  const framed = fc.oneof(fc.json(), fc.jsonValue().map((size) => JSON.stringify({ chunks: [{ size }] })))
    .map((json) =>
      Buffer.concat([
        Buffer.of(0, 0, Buffer.byteLength(json) >> 8, Buffer.byteLength(json)),
        Buffer.from(json),
      ])
    );
  await fc.assert(
    fc.property(fc.oneof(fc.uint8Array(), framed), (bytes) => {
      try {
        decodeMessage(Buffer.from(bytes));
      } catch (error) {
        assert.ok(error instanceof LinkError, String(error));
      }
    }),
    { seed: 3, numRuns: 500 },
  );
});

Deno.test("copies that a file manager renamed are sync files, and its side files and drafts are not", () => {
  const names = [
    "a.to-agent.farspoke",
    "a.to-agent (1).farspoke",
    "A.TO-AGENT.FARSPOKE",
    "._a.to-agent.farspoke",
    "a.to-agent.farspoke.tmp",
  ];
  assert.deepEqual(names.map(isHubFileName), [true, true, true, false, false]);
  assert.ok(!names.some(isAgentFileName));
});

Deno.test("an identity of the first format is read whole, and a newer one is left untouched", async () => {
  await using scratch = await scratchDirectory();
  const path = join(scratch.path, "identity.json");
  writeFileSync(path, fixture("identity.json"));
  const { keys, name, url, enrolment } = await (await identityIn(scratch.path)).membership();
  assert.deepEqual([keys.id, name, url, enrolment], [
    agent.id,
    "shop-412",
    "https://hub.example.com",
    undefined,
  ]);

  writeFileSync(path, '{"version":2}');
  const token = encodeJoinToken({ url: "https://hub.example.com", hub: hub.public, secret: "s" });
  await assert.rejects(identityIn(scratch.path, token), /has format 2, from a newer Farspoke/);
  assert.equal(readFileSync(path, "utf8"), '{"version":2}');
});

Deno.test("a token that no hub confirms costs the agent nothing", async () => {
  await using scratch = await scratchDirectory();
  writeFileSync(join(scratch.path, "identity.json"), fixture("identity.json"));
  const other = await newKeys();
  const token = encodeJoinToken({ url: "https://other.example.com", hub: other.public, secret: "s" });
  assert.equal((await identityIn(scratch.path, token)).hubId, other.id);
  assert.equal((await identityIn(scratch.path)).hubId, hub.id);
});

Deno.test("a window is open from its start until just before its end, in its own time zone", () => {
  const opening = (time: string, cron = "0 2 * * *") =>
    new Date(nextOpening({ cron, duration: "3h", timeZone: "Europe/Berlin" }, Date.parse(time))).toISOString()
      .slice(0, 19);
  assert.equal(opening("2026-01-10T00:59:59Z"), "2026-01-10T01:00:00");
  assert.equal(opening("2026-01-10T01:00:00Z"), "2026-01-10T01:00:00");
  assert.equal(opening("2026-01-10T03:59:59Z"), "2026-01-10T03:59:59");
  assert.equal(opening("2026-01-10T04:00:00Z"), "2026-01-11T01:00:00");
  assert.equal(opening("2026-07-10T12:00:00Z"), "2026-07-11T00:00:00");
  // That night has no 02:00, and still has a window.
  assert.match(opening("2026-03-28T12:00:00Z"), /^2026-03-29T0[01]:00/);
  assert.throws(() => opening("2026-01-10T00:00:00Z", "0 2 30 2 *"), /never comes round/);
});
