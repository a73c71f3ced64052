/** Every message that an agent can send, against a real hub, from each sender that must not speak for a cluster. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { WebSocket } from "ws";
import { type AgentMessage, agentMessage } from "../../src/api/wire.ts";
import { dialHub, linkUrl } from "../../src/link/dial.ts";
import type { KeyRing } from "../../src/link/keys.ts";
import { encodeMessage } from "../../src/link/message-bytes.ts";
import { sealAgentFile } from "../../src/link/sync-file.ts";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startTestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { newKeys } from "../support/scripted-hub.ts";

const hub = await startTestHub();
const victim = await ScriptedAgent.join(hub, "victim", { gets: "payroll" });
await hub.apply(
  placementOf("payroll", {
    clusterSelectors: [{ matchLabels: { gets: "payroll" } }],
    resources: scripted("1"),
  }),
);
await hub.target("victim", "payroll", { state: "Ready" });
await victim.flush();
Deno.test.afterAll(async () => {
  await victim.disconnect();
  await hub.stop();
});

const { serial, content } = victim.lastDelivery!;
const stalled = { state: "Stalled", reason: "Forged", message: "" } as const;
const MESSAGES: { [Type in AgentMessage["type"]]: Extract<AgentMessage, { type: Type }> } = {
  agent: { type: "agent", facts: { agentVersion: "forged" }, problems: [stalled] },
  placements: {
    type: "placements",
    whole: true,
    items: [{ placement: "payroll", damaged: true, health: stalled }],
  },
  resources: { type: "resources", whole: true, items: [{ kind: "Bundle", name: "forged", ...stalled }] },
  journal: {
    type: "journal",
    epoch: "a-forgery",
    sequence: 1,
    entries: [{ at: 0, type: "Warning", ...stalled }],
  },
  want: { type: "want", placement: "payroll", serial, ids: content },
};

async function viewOf(name: string) {
  const { lastSeen: _, ...cluster } = await hub.call("getCluster", { name });
  return { cluster, events: await hub.list("listEvents", { cluster: name }) };
}

const dialAs = (keys: KeyRing) => dialHub({ ...victim.token, keys, instance: "intruder" });

async function importAs(keys: KeyRing, message: AgentMessage) {
  const file = await sealAgentFile({ counter: Date.now(), messages: [message] }, keys, victim.token.hub);
  return await hub.call("importSync", { content: file.toString("base64") });
}

Deno.test("the table has every type of message", () => {
  assert.deepEqual(Object.keys(MESSAGES), agentMessage.options.map(({ entries }) => entries.type.literal));
});

for (const [type, plain] of Object.entries(MESSAGES)) {
  const message = { ...plain, cluster: "victim" };

  Deno.test(`"${type}" with no key, or an unknown one, changes nothing`, async () => {
    const before = await viewOf("victim");
    const socket = new WebSocket(linkUrl(hub.url), { ca: victim.token.ca }).on("error", () => {});
    await once(socket, "message");
    socket.on("message", () => assert.fail("The hub answered")).send(encodeMessage(message));
    await new Promise((resolve) => socket.on("close", resolve));
    const stranger = await newKeys();
    await assert.rejects(dialAs(stranger), { reason: "UnknownKey" });
    await assert.rejects(importAs(stranger, message), { reason: "UnknownKey" });
    assert.deepEqual(await viewOf("victim"), before);
  });

  Deno.test(`"${type}" with a revoked key changes nothing`, async () => {
    await using stolen = await ScriptedAgent.join(hub, `stolen-${type}`);
    await hub.call("revokeCluster", { name: stolen.name });
    stolen.session.send(message);
    await stolen.session.closed;
    await assert.rejects(dialAs(stolen.keys), { reason: "Revoked" });
    await assert.rejects(importAs(stolen.keys, message), { reason: "Revoked" });
    assert.doesNotMatch(JSON.stringify(await viewOf(stolen.name)), /forged/i);
  });

  Deno.test(`"${type}" with another cluster's key touches only that cluster, and gets no content`, async () => {
    const before = await viewOf("victim");
    await using other = await ScriptedAgent.join(hub, `other-${type}`);
    const answers: string[] = [];
    other.session.listen((answer) => void answers.push(JSON.stringify(answer)));
    other.session.send(message);
    other.session.send({ ...MESSAGES.journal, epoch: "last-word" });
    await waitUntil(() => answers.some((answer) => answer.includes("last-word")));
    assert.equal((await importAs(other.keys, message)).cluster, other.name);
    assert.ok(!answers.join().includes(content[0]!));
    assert.deepEqual(await viewOf("victim"), before);
  });
}
