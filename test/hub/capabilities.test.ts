/** Which fields an agent gets, depending on its capabilities. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import type { ResourceItem } from "../../src/api/owner.ts";
import { CAPABILITIES, type DeliverMessage } from "../../src/api/wire.ts";
import { openHubFile, sealAgentFile } from "../../src/link/sync-file.ts";
import { type PlacementInput, startTestHub } from "../support/hub.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";
import { createItem, createPlacement, KEEP, ORPHAN, startSingleClusterFleet } from "./handover-fixtures.ts";

function createHook(name: string): ResourceItem {
  return createItem(name, { "helm.sh/hook": "pre-upgrade" });
}

Deno.test("the welcome lists the capabilities that both ends have", async () => {
  await using fleet = await startSingleClusterFleet(["handover", "from-a-later-version"]);
  assert.deepEqual(fleet.agent.session.capabilities, ["handover"]);
});

interface MoveScenario {
  title: string;
  item: ResourceItem;
  oldSpec?: Partial<PlacementInput["spec"]>;
  newSpec?: Partial<PlacementInput["spec"]>;
  /** The Placements whose orders must carry `handover`. */
  required: string[];
}

const MOVE_SCENARIOS: MoveScenario[] = [
  { title: "a ConfigMap", item: createItem("moved"), required: ["a", "b"] },
  { title: "a Namespace", item: createItem("moved", undefined, "Namespace"), required: ["b"] },
  {
    title: "a Namespace with the policy Delete",
    item: createItem("moved", { "farspoke.io/deletion-policy": "Delete" }, "Namespace"),
    required: ["a", "b"],
  },
  { title: "an object annotated Orphan", item: createItem("moved", ORPHAN), required: ["b"] },
  { title: "an object with Helm's keep policy", item: createItem("moved", KEEP), required: ["a", "b"] },
  {
    title: "an object from prune: false to adopt: Own",
    item: createItem("moved"),
    oldSpec: { prune: false },
    newSpec: { adopt: "Own" },
    required: [],
  },
];

for (const { title, item, oldSpec, newSpec, required } of MOVE_SCENARIOS) {
  Deno.test(`an agent without capabilities gets handover only where required to move ${title}`, async () => {
    await using fleet = await startSingleClusterFleet([]);
    await fleet.applyAndWait(createPlacement("a", [item], oldSpec));
    fleet.agent.fate = "Window";
    await fleet.applyAndWait(createPlacement("a", [], oldSpec), createPlacement("b", [item], newSpec));
    const orders = fleet.agent.received.filter((order) => "handover" in order);
    assert.deepEqual(orders.map(({ placement }) => placement).sort(), required);
  });
}

for (const deletionPolicy of ["Delete", "Orphan"] as const) {
  Deno.test(`a tombstone under deletionPolicy ${deletionPolicy} requires handover only to prevent a deletion`, async () => {
    await using fleet = await startSingleClusterFleet([]);
    await fleet.applyAndWait(createPlacement("a", [createItem("data", KEEP)], { deletionPolicy }));
    await fleet.hub.call("deletePlacement", { name: "a" });
    const expected = deletionPolicy === "Delete" ? { orphan: ["ConfigMap/default/data"] } : undefined;
    assert.deepEqual((await fleet.waitForTombstone("a")).handover, expected);
  });
}

Deno.test("hooks are required only when they differ from those that the cluster holds, and never in an undo", async () => {
  await using fleet = await startSingleClusterFleet();
  const { hub, agent } = fleet;
  await fleet.applyAndWait(createPlacement("a", [createHook("migrate-1")]));
  await agent.disconnect();
  agent.capabilities = [];
  await agent.connect();
  await fleet.applyAndWait(createPlacement("a", [createHook("migrate-1"), "added"]));
  await fleet.applyAndWait(createPlacement("a", [createHook("migrate-2")]));
  await hub.target("shop", "a", { state: "Failed", reason: "AgentTooOld", deliveredRevision: 2 });
  await fleet.applyAndWait(createPlacement("a", [createItem("check", { "helm.sh/hook": "test" })]));
  await hub.call("undoRollout", { name: "a", toRevision: 1 });
  await hub.target("shop", "a", { state: "Ready", deliveredRevision: 5 });
  assert.deepEqual(
    (agent.received as DeliverMessage[]).map(({ hooks }) => hooks),
    [true, undefined, true, undefined, undefined],
  );
});

Deno.test("an undo names the revision that it restores, until the cluster has received it", async () => {
  await using fleet = await startSingleClusterFleet();
  const { hub, agent } = fleet;
  await hub.call("setSecret", { name: "key", value: "1" });
  for (const name of ["v1", "v2"]) {
    await fleet.applyAndWait(createPlacement("a", [name], { secrets: ["key"] }));
  }
  await agent.disconnect();
  await hub.call("undoRollout", { name: "a" });
  await hub.call("setSecret", { name: "key", value: "2" });
  await agent.connect();
  assert.equal((await fleet.waitForDelivery("a", 4)).restores, 1);
  await agent.flush();
  await hub.call("setSecret", { name: "key", value: "3" });
  assert.equal((await fleet.waitForDelivery("a", 5)).restores, undefined);
});

Deno.test("an automatic rollback names the revision that it restores", async () => {
  await using fleet = await startSingleClusterFleet();
  const spec = { rollout: { onFailure: "Rollback" as const } };
  await fleet.applyAndWait(createPlacement("a", ["v1"], spec));
  await fleet.hub.rollout("a", { phase: "Complete" });
  fleet.agent.fate = "Stalled";
  await fleet.hub.apply(createPlacement("a", ["v2"], spec));
  assert.equal((await fleet.waitForDelivery("a", 3)).restores, 1);
});

Deno.test("a sync file has the optional fields that the agent's last file allows", async () => {
  await using hub = await startTestHub();
  const { keys, token, status } = await ScriptedAgent.create(
    "shop",
    await hub.joinToken({ cluster: "shop" }),
  );
  let counter = 0;

  async function exchangeFiles(capabilities: string[] | undefined): Promise<DeliverMessage | undefined> {
    const enrolment = { secret: token.secret, defaultName: "shop" };
    const file = await sealAgentFile(
      { counter: ++counter, enrolment, capabilities, messages: status },
      keys,
      token.hub,
    );
    await hub.call("importSync", { content: file.toString("base64") });
    const { content } = await hub.call("exportSync", { name: "shop" });
    const { messages } = await openHubFile(Buffer.from(content, "base64"), keys, token.hub);
    return messages.find((message) => message.type === "deliver");
  }

  await exchangeFiles(undefined);
  await hub.apply(createPlacement("a", [createItem("data", KEEP)]));
  await exchangeFiles(undefined);
  await hub.apply(createPlacement("a", []));
  const { revision, handover } = (await exchangeFiles(undefined))!;
  assert.deepEqual([revision, handover], [2, undefined]);
  assert.deepEqual((await exchangeFiles([...CAPABILITIES]))?.handover, {
    orphan: ["ConfigMap/default/data"],
  });
});

Deno.test("the hub refuses a mistyped hook annotation, and accepts one with an expression", async () => {
  await using hub = await startTestHub();
  await assert.rejects(
    hub.apply(createPlacement("a", [createItem("job", { "helm.sh/hook": "pre-instal" })])),
    {
      status: 400,
      message: /spec\.resources\[0\]\.manifest\.metadata\.annotations\["helm\.sh\/hook"\]: must be/,
    },
  );
  const { manifest: template } = createItem("job", { "helm.sh/hook": "${{ cluster.values.event }}" });
  assert.equal((await hub.apply(createPlacement("a", [{ template }])))[0]?.action, "created");
});
