/** How the agent writes an order's `handover` and `restores` to the Bundle. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { secretRef } from "../../src/agent/link/locations.ts";
import { CAPABILITIES } from "../../src/api/wire.ts";
import { waitUntil } from "../support/wait-until.ts";
import { ScriptedHub } from "../support/scripted-hub.ts";
import { Edge, sharedSite } from "./edge.ts";

const site = await sharedSite();
const MOVED = ["ConfigMap/default/moved"];
const ORPHANED = ["ConfigMap/default/orphaned"];

async function startEdge(hub: ScriptedHub, name: string): Promise<Edge> {
  const edge = new Edge(site, name);
  await edge.start(["--join", hub.token()]);
  await hub.synced();
  return edge;
}

/** Delivers an empty revision, and returns the Bundle's spec once it is Ready. */
async function deliverAndGetSpec(
  hub: ScriptedHub,
  edge: Edge,
  serial: number,
  fields: object = {},
): Promise<Record<string, unknown>> {
  await hub.deliver("app", serial, [], fields);
  await hub.ready("app", serial);
  return (await site.find(edge.bundle()))!.spec;
}

function closeWindow(hub: ScriptedHub): void {
  const window = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, duration: "1h", timeZone: "UTC" };
  hub.session.send({ type: "cluster", serial: 1, cluster: { name: "edge", labels: {}, values: {} }, window });
}

function openWindow(hub: ScriptedHub): void {
  hub.session.send({ type: "cluster", serial: 2, cluster: { name: "edge", labels: {}, values: {} } });
}

Deno.test("each delivery replaces spec.handover", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await startEdge(hub, "replace");
  assert.deepEqual(hub.applicants[0]?.capabilities, CAPABILITIES);
  const handover = { release: MOVED, orphan: ORPHANED };
  assert.deepEqual((await deliverAndGetSpec(hub, edge, 1, { handover, hooks: true })).handover, handover);
  assert.equal((await deliverAndGetSpec(hub, edge, 2)).handover, undefined);
});

Deno.test("rollbackId is set only past the restored revision, and a repair keeps it", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await startEdge(hub, "rollback");
  assert.equal((await deliverAndGetSpec(hub, edge, 2, { restores: 1 })).rollbackId, undefined);
  assert.equal((await deliverAndGetSpec(hub, edge, 5, { restores: 3 })).rollbackId, undefined);
  assert.equal((await deliverAndGetSpec(hub, edge, 6, { restores: 3 })).rollbackId, "6");
  await site.client.delete(edge.bundle());
  await hub.reports("app", ({ damaged }) => damaged);
  assert.equal((await deliverAndGetSpec(hub, edge, 6)).rollbackId, "6");
  assert.equal((await deliverAndGetSpec(hub, edge, 7)).rollbackId, undefined);
});

Deno.test("a held tombstone survives a restart, and deletes the Bundle once its handover is observed", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await startEdge(hub, "tombstone");
  await deliverAndGetSpec(hub, edge, 1);
  // The finalizer keeps the Bundle readable in the state in which it was deleted.
  await site.client.patch(edge.bundle(), { metadata: { finalizers: ["example.com/test"] } });
  closeWindow(hub);
  hub.session.send({ type: "remove", placement: "app", removes: 1, handover: { orphan: ORPHANED } });
  await hub.reports("app", ({ waiting }) => waiting?.reason === "Window");
  const { data } = (await site.find(secretRef(edge.name, "app.delivery")))!;
  const firstReleaseNote = JSON.parse(Buffer.from(data["note.json"], "base64").toString());
  assert.deepEqual(firstReleaseNote, { version: 1, hub: hub.keys.id });

  await edge.restart();
  await hub.synced(2);
  openWindow(hub);
  await waitUntil(async () => (await site.find(edge.bundle()))?.metadata.deletionTimestamp !== undefined);
  await edge.restart();
  await hub.synced(3);
  const { spec, status } = (await site.find(edge.bundle()))!;
  assert.deepEqual(spec.handover, { orphan: ORPHANED });
  assert.ok(status.observedGeneration >= 2);
  await site.client.patch(edge.bundle(), { metadata: { finalizers: null } });
  await hub.reports("app", ({ removed }) => removed === 1);
});

Deno.test("a held order releases what other Placements' held and last orders take", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await startEdge(hub, "stale");
  await deliverAndGetSpec(hub, edge, 1);
  closeWindow(hub);
  await hub.deliver("app", 2, []);
  await hub.deliver("held", 1, [], { handover: { take: [{ bundle: "app", objects: MOVED }] } });
  const take = [{ bundle: "app", objects: ORPHANED }, { bundle: "other", objects: ["Secret/default/other"] }];
  await hub.deliver("last", 1, [], { handover: { take }, ignoreWindow: true });
  await hub.reports("held", ({ waiting }) => waiting?.reason === "Window");
  await hub.reports("last", ({ delivered }) => delivered);
  await edge.restart();
  await hub.synced(2);
  openWindow(hub);
  await hub.ready("app", 2);
  assert.deepEqual((await site.find(edge.bundle()))!.spec.handover, { release: [...MOVED, ...ORPHANED] });
});
