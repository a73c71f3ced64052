import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { MAX_JOURNAL_BATCH } from "../../src/api/wire.ts";
import { redialDelay } from "../../src/link/redial.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startHubProcess } from "../support/hub.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";

const AGENTS = 40;
const BACKLOG = 2 * MAX_JOURNAL_BATCH;

Deno.test("a hub that restarts under a fleet with backlogs takes every entry and drops no link (case 29)", async () => {
  await using hub = await startHubProcess(["--heartbeat", "2s"]);
  await using stack = new AsyncDisposableStack();
  const token = await hub.joinToken({ uses: AGENTS });
  const agents = await Promise.all(Array.from({ length: AGENTS }, async (_, n) => {
    const agent = stack.use(await ScriptedAgent.create(`shop-${n}`, token));
    await agent.connect();
    return agent;
  }));
  await hub.kill();

  const entries = Array(MAX_JOURNAL_BATCH).fill({
    at: 0,
    type: "Normal",
    reason: "Did",
    message: "Something",
  });
  const returns = agents.map(async (agent) => {
    await agent.session.closed;
    for (let failures = 0; !agent.session.open; failures++) {
      assert.ok(failures < 10, "the hub lets the agent back in");
      await setTimeout(redialDelay(failures));
      await agent.connect().catch(() => {});
    }
    for (let sequence = 1; sequence < BACKLOG; sequence += MAX_JOURNAL_BATCH) {
      agent.session.send({ type: "journal", epoch: "backlog-epoch", sequence, entries });
    }
    await waitUntil(() => agent.acks.at(-1)?.sequence === BACKLOG);
  });
  await Promise.all([hub.start(), ...returns]);

  assert.ok(agents.every(({ session }) => session.open));
  for (const { name } of agents) {
    const { state, offline } = await hub.call("getCluster", { name });
    assert.deepEqual([state, offline.map(({ reason }) => reason.split(":")[0])], ["Online", ["HubStopped"]]);
  }
  const [newest] = await hub.list("listEvents", {}, 1);
  const ownNotes = ["Enrolled", "Connected", "Disconnected", "Connected"].length;
  assert.equal(newest?.id, AGENTS * (BACKLOG + ownNotes), "each entry was stored once");
});
