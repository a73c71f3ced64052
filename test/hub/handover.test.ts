/** The `handover` that the hub sends in `deliver` and `remove`. */
import assert from "node:assert/strict";
import { KEPT_REVISIONS } from "../../src/hub/rollout/retention.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf } from "../support/hub.ts";
import {
  createItem,
  createPlacement,
  createTemplate,
  KEEP,
  ORPHAN,
  startSingleClusterFleet,
} from "./handover-fixtures.ts";

const MOVED = ["ConfigMap/default/moved"];

Deno.test("a move is a release by the old Placement and a take by the new one", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.applyAndWait(createPlacement("a", ["kept", "moved", "deleted"]), createPlacement("b", []));
  assert.equal((await fleet.waitForDelivery("a", 1)).handover, undefined);
  fleet.agent.fate = "Window";
  await fleet.applyAndWait(createPlacement("a", ["kept"]), createPlacement("b", ["moved", "added"]));
  assert.deepEqual((await fleet.waitForDelivery("a", 2)).handover, { release: MOVED });
  assert.deepEqual((await fleet.waitForDelivery("b", 2)).handover, {
    take: [{ bundle: "a", objects: MOVED }],
  });
});

Deno.test("an object is released to a Placement whose rollout has not reached the cluster", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.applyAndWait(createPlacement("a", ["moved"]));
  await fleet.hub.apply(
    createPlacement("a", []),
    createPlacement("b", ["moved"], { rollout: { stages: [{ manual: true }] } }),
  );
  assert.deepEqual((await fleet.waitForDelivery("a", 2)).handover, { release: MOVED });
});

Deno.test("an object that its Placement still declares is not taken", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.applyAndWait(createPlacement("a", ["contested", "deleted"]));
  fleet.agent.fate = "Window";
  await fleet.applyAndWait(createPlacement("a", ["contested"]), createPlacement("b", ["contested"]));
  assert.equal((await fleet.waitForDelivery("b", 1)).handover, undefined);
});

Deno.test("a rename with prune releases the objects in the tombstone", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.hub.call("apply", { set: "fleet", placements: [createPlacement("a", ["moved"])] });
  await fleet.hub.rollout("a", { phase: "Complete" });
  await fleet.hub.call("apply", { set: "fleet", prune: true, placements: [createPlacement("b", ["moved"])] });
  assert.deepEqual((await fleet.waitForTombstone("a")).handover, { release: MOVED });
});

Deno.test("a relabel hands over objects whose names are rendered for the cluster", async () => {
  await using fleet = await startSingleClusterFleet();
  const items = [createTemplate("${{ cluster.name }}-${{ item }}", "['x', 'y']")];
  const selectLabel = (app: string) => ({
    clusterSelectors: [{ matchLabels: { app } }],
    targetNamespace: "pos",
  });
  await fleet.applyAndWait(createPlacement("a", items, selectLabel("old")));
  await fleet.hub.apply(createPlacement("b", [createTemplate("${{ cluster.name }}-x")], selectLabel("new")));
  await fleet.hub.apply(clusterOf("shop", { app: "new" }));
  assert.deepEqual((await fleet.waitForTombstone("a")).handover, { release: ["ConfigMap/pos/shop-x"] });
});

Deno.test("a name that reads a lookup or a secret becomes a wildcard", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.hub.call("setSecret", { name: "suffix", value: "1" });
  await fleet.applyAndWait(createPlacement("a", ["lookup-1", "secret-1", "deleted"]));
  const items = [
    createTemplate("lookup-${{ item }}", "lookups.all"),
    createTemplate("secret-${{ secrets.suffix }}"),
  ];
  await fleet.applyAndWait(createPlacement("a", []), createPlacement("b", items, { secrets: ["suffix"] }));
  assert.deepEqual((await fleet.waitForDelivery("a", 2)).handover, {
    release: ["ConfigMap/default/lookup-*", "ConfigMap/default/secret-*"],
  });
});

Deno.test("namespaces are compared only for a kind that is known to be namespaced", async () => {
  await using fleet = await startSingleClusterFleet();
  const items = ["settings", createItem("shared", undefined, "Widget")];
  await fleet.applyAndWait(createPlacement("a", items));
  fleet.agent.fate = "Window";
  await fleet.applyAndWait(
    createPlacement("a", []),
    createPlacement("b", items, { targetNamespace: "other" }),
  );
  assert.deepEqual((await fleet.waitForDelivery("a", 2)).handover, { release: ["Widget/other/shared"] });
  assert.deepEqual((await fleet.waitForDelivery("b", 1)).handover, {
    take: [{ bundle: "a", objects: ["Widget/default/shared"] }],
  });
});

Deno.test("content that the hub does not store may hold any object of another Placement", async () => {
  await using fleet = await startSingleClusterFleet();
  await fleet.applyAndWait(createPlacement("a", ["kept"]), createPlacement("b", ["moved"]));
  const state = fleet.agent.held.get("a")!;
  fleet.agent.held.set("a", { ...state, applied: { serial: 1, revision: 1, digest: "collected." } });
  fleet.agent.setHealth("a", "Reconciling");
  await fleet.agent.flush();
  await fleet.applyAndWait(createPlacement("a", ["kept", "added"]));
  assert.deepEqual((await fleet.waitForDelivery("a", 2)).handover, { release: MOVED });
});

Deno.test("an object that was orphaned in a skipped revision is listed after any number of revisions", async () => {
  await using fleet = await startSingleClusterFleet();
  const { hub, agent } = fleet;
  const names = ["annotated", "helm", "released", "reverted"];
  await fleet.applyAndWait(createPlacement("a", [...names, "common", "deleted"]));
  await agent.disconnect();
  await hub.apply(createPlacement("a", [
    createItem("annotated", ORPHAN),
    createItem("helm", KEEP),
    createItem("released", { "farspoke.io/mode": "Release" }),
    createItem("reverted", ORPHAN),
  ]));
  await hub.apply(createPlacement("a", ["reverted"]));
  await hub.apply(createPlacement("a", ["common"], { commonMetadata: { annotations: ORPHAN } }));
  for (let index = 0; index < KEPT_REVISIONS + 5; index++) {
    await hub.apply(createPlacement("a", [`v${index}`]));
  }
  await agent.connect();
  assert.deepEqual((await fleet.waitForDelivery("a", KEPT_REVISIONS + 9)).handover, {
    orphan: ["annotated", "common", "helm", "released"].map((name) => `ConfigMap/default/${name}`),
  });

  await agent.flush();
  await hub.apply(createPlacement("a", []));
  assert.equal((await hub.call("listRevisions", { name: "a" })).items.length, KEPT_REVISIONS);
});

Deno.test("a tombstone waits for the dependents that leave the cluster too", async () => {
  await using fleet = await startSingleClusterFleet();
  const spec = { dependsOn: [{ name: "operator" }] };
  const staying = createPlacement("staying", [], spec);
  const placements = [createPlacement("leaving", [], spec), createPlacement("operator", []), staying];
  await fleet.hub.call("apply", { set: "fleet", placements });
  for (const { metadata: { name } } of placements) await fleet.hub.rollout(name, { phase: "Complete" });
  await fleet.hub.call("apply", { set: "fleet", prune: true, placements: [staying] });
  assert.deepEqual((await fleet.waitForTombstone("operator")).handover, { deleteAfter: ["leaving"] });
  assert.equal((await fleet.waitForTombstone("leaving")).handover, undefined);
});

Deno.test("a tombstone waits for a dependent whose Bundle is already deleted", async () => {
  await using fleet = await startSingleClusterFleet();
  const dependent = createPlacement("dependent", [], { dependsOn: [{ name: "operator" }] });
  await fleet.applyAndWait(dependent, createPlacement("operator", []));
  await fleet.hub.call("deletePlacement", { name: "dependent" });
  await waitUntil(async () => (await fleet.hub.list("listPlacements", {})).length === 1);
  await fleet.hub.call("deletePlacement", { name: "operator" });
  assert.deepEqual((await fleet.waitForTombstone("operator")).handover, { deleteAfter: ["dependent"] });
});
