/** Objects that change owner, with a real hub and agent. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startTestHub } from "../support/hub.ts";
import {
  annotated,
  bundle,
  configMap,
  crd,
  forcePass,
  grant,
  holds,
  manifests,
  notReady,
  object,
  readyMessage,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const CLUSTER = "shop-1";
const [site, hub] = await Promise.all([startSite({ agent: false }), startTestHub()]);
Deno.test.afterAll(() => Promise.all([hub.stop(), site.stop()]));
await site.startAgent(["--name", CLUSTER, "--join", await hub.joinToken()]);
await waitUntil(() => hub.call("getCluster", { name: CLUSTER }));

const createPlacement = (name, objects, spec = {}) =>
  placementOf(name, { resources: manifests(...objects), ...spec });
const MANUAL = { rollout: { stages: [{ manual: true }] } };
const getOwner = async (target) =>
  (await site.get(target)).metadata.annotations?.["farspoke.io/owned-by"]?.split(" ")[0].split("/").at(-1);
const readUids = async (objects) =>
  (await Promise.all(objects.map(site.get))).map(({ metadata }) => metadata.uid);

async function waitUntilComplete(name) {
  const { revision } = await hub.rollout(name, { phase: "Complete" });
  return await hub.target(CLUSTER, name, { state: "Ready", appliedRevision: revision });
}

async function deliverPlacements(...placements) {
  await hub.apply(...placements);
  for (const { metadata } of placements) await waitUntilComplete(metadata.name);
}

function createMovable(name, password) {
  return [
    annotated(secret(`default/${name}`, { password }), { "farspoke.io/mode": "CreateOnly" }),
    object("v1", "Service", `default/${name}`, { spec: { ports: [{ port: 80 }] } }),
    configMap(`default/${name}`, { [password]: "1" }),
  ];
}

for (
  const [order, late] of [["together", undefined], ["with the new owner late", "to"], [
    "with the old owner late",
    "from",
  ]]
) {
  Deno.test(`objects move between Placements in place, delivered ${order}`, async () => {
    const name = `move-${late ?? "both"}`;
    const [from, to] = [`${name}-from`, `${name}-to`];
    const [before, after] = [createMovable(name, "first"), createMovable(name, "second")];
    const dropped = configMap(`default/${name}-dropped`);
    await deliverPlacements(createPlacement(from, [...before, dropped]));
    const expectedUids = await readUids(before);

    await hub.apply(
      createPlacement(from, [], late === "from" ? MANUAL : {}),
      createPlacement(to, after, late === "to" ? MANUAL : {}),
    );
    if (late) {
      await waitUntilComplete(late === "from" ? to : from);
      assert.deepEqual(await readUids(before), expectedUids);
      await forcePass(site, bundle(from, {}));
      await site.ready(bundle(from, {}));
      await hub.call("promoteRollout", { name: `${name}-${late}` });
    }
    for (const placement of [from, to]) await waitUntilComplete(placement);
    assert.deepEqual(await readUids(before), expectedUids);
    assert.deepEqual(await Promise.all(before.map(getOwner)), [to, to, to]);
    await holds(site, before[0], { data: before[0].data });
    await holds(site, after[2], { data: { second: "1" } });
    assert.equal(await site.find(dropped), undefined);

    await deliverPlacements(createPlacement(from, before), createPlacement(to, []));
    assert.deepEqual([await readUids(before), await getOwner(before[1])], [expectedUids, from]);
    await deliverPlacements(createPlacement(from, []));
    for (const moved of before) await site.gone(moved);
  });
}

Deno.test("a relabel moves an object between the Placements that select the cluster", async () => {
  const moved = configMap("default/relabelled");
  const selecting = (ring) => ({ clusterSelectors: [{ matchLabels: { ring } }] });
  await hub.apply(
    clusterOf(CLUSTER, { ring: "a" }),
    createPlacement("ring-a", [moved], selecting("a")),
    createPlacement("ring-b", [moved], selecting("b")),
  );
  await waitUntilComplete("ring-a");
  const expectedUids = await readUids([moved]);
  await hub.apply(clusterOf(CLUSTER, { ring: "b" }));
  await waitUntilComplete("ring-b");
  await site.gone(bundle("ring-a", {}));
  assert.deepEqual([await readUids([moved]), await getOwner(moved)], [expectedUids, "ring-b"]);
});

Deno.test("an object that a second Placement declared first changes owner once the first drops it", async () => {
  const contested = configMap("default/declared-first");
  await deliverPlacements(createPlacement("holder", [contested]));
  const expectedUids = await readUids([contested]);
  await hub.apply(createPlacement("waiter", [contested], { rollout: {} }));
  await hub.rollout("waiter", { phase: "Failed" });
  await deliverPlacements(createPlacement("holder", []));
  await waitUntilComplete("waiter");
  assert.deepEqual([await readUids([contested]), await getOwner(contested)], [expectedUids, "waiter"]);
});

Deno.test("a released object may be taken by a Bundle of the agent's namespace, not by a tenant, and not by a copied mark", async () => {
  const released = annotated(configMap("team/released"), { "helm.sh/resource-policy": "keep" });
  await site.apply(namespace("team"), serviceAccount("team/default"), ...grant("team", "team/default"));
  await deliverPlacements(createPlacement("releaser", [released]));
  await deliverPlacements(createPlacement("releaser", []));
  const { annotations } = (await site.get(released)).metadata;
  const [tenant, , copier] = await site.apply(
    bundle("team/tenant", { resources: manifests(released) }),
    annotated(configMap("team/copy"), annotations),
    bundle("copier", { resources: manifests(configMap("team/copy")) }),
  );
  for (const owner of [tenant, copier]) await notReady(site, owner, "AlreadyExists");
  await deliverPlacements(createPlacement("taker", [released]));
  assert.equal(await getOwner(released), "taker");
});

Deno.test("several Placements share a Namespace unless they disagree on a field", async () => {
  const first = annotated(namespace("shared", { team: "a", first: "1" }), {
    "farspoke.io/deletion-policy": "Delete",
  });
  await deliverPlacements(createPlacement("share-1", [first]));
  await deliverPlacements(
    createPlacement("share-2", [namespace("shared", { team: "a", second: "1" })]),
    createPlacement("share-3", [namespace("shared")]),
  );
  assert.partialDeepStrictEqual((await site.get(first)).metadata.labels, {
    team: "a",
    first: "1",
    second: "1",
  });
  const writeCount = (await site.writes({ name: "shared" })).length;
  for (const name of ["share-1", "share-2", "share-3"]) await forcePass(site, bundle(name, {}));
  assert.equal((await site.writes({ name: "shared" })).length, writeCount);

  const [dissenter] = await site.apply(
    bundle("dissenter", { resources: manifests(namespace("shared", { team: "b" })) }),
  );
  assert.match(readyMessage(await notReady(site, dissenter, "FieldConflict")), /labels\.team/);
  await site.delete(dissenter);

  await hub.call("deletePlacement", { name: "share-1" });
  await waitUntil(async () => assert.match(await getOwner(first), /share-[23]/));
  for (const name of ["share-2", "share-3"]) {
    await forcePass(site, bundle(name, {}));
    await site.ready(bundle(name, {}));
  }
  assert.partialDeepStrictEqual((await site.get(first)).metadata.labels, { team: "a", second: "1" });
  assert.equal((await site.get(first)).metadata.deletionTimestamp, undefined);
});

Deno.test("an operator outlives the finalizers of a Placement that depends on it", async () => {
  const operator = configMap("default/operator");
  const managed = object("test.example.com/v1", "Database", "default/db", {
    metadata: { finalizers: ["example.com/operator"] },
  });
  const applySet = (...placements) => hub.call("apply", { placements, set: "operated", prune: true });
  await applySet(
    createPlacement("a-operator", [crd("Database"), operator]),
    createPlacement("b-dependent", [managed], { dependsOn: [{ name: "a-operator" }] }),
  );
  await waitUntilComplete("b-dependent");
  await applySet(createPlacement("unrelated", []));
  await site.gone(bundle("a-operator", {}));
  await waitUntil(async () => assert.ok((await site.get(managed)).metadata.deletionTimestamp));
  await waitUntil(() => site.agent.logs.includes("WaitingForDependents"));
  assert.ok(await site.find(operator));
  await site.patch(managed, { metadata: { finalizers: null } });
  await site.gone(operator);
});

for (const hasEarlierRevision of [true, false]) {
  Deno.test(`an object that a failed revision adopted is released by ${hasEarlierRevision ? "its rollback" : "its removal"}`, async () => {
    const name = `adopting-${hasEarlierRevision}`;
    const [existing] = await site.apply(configMap(`default/${name}`));
    const spec = { adopt: "Own", rollout: { onFailure: "Rollback" } };
    const [created, invalid] = [
      configMap(`default/${name}-new`),
      configMap("default/invalid", { "not a key": "1" }),
    ];
    if (hasEarlierRevision) await deliverPlacements(createPlacement(name, [], spec));
    await hub.apply(createPlacement(name, [configMap(`default/${name}`), created, invalid], spec));
    await site.appears(created);
    await notReady(site, bundle(name, {}), "Invalid");
    if (!hasEarlierRevision) await hub.call("deletePlacement", { name });
    await site.gone(created);
    await waitUntil(async () => assert.equal(await getOwner(existing), undefined));
    assert.deepEqual(await readUids([existing]), [existing.metadata.uid]);
  });
}

Deno.test("an Orphan annotation holds on a cluster that was offline for its revision", async () => {
  const [kept, dropped] = [configMap("default/skipped-kept"), configMap("default/skipped-dropped")];
  await deliverPlacements(createPlacement("skipped", [kept, dropped]));
  await site.agent.kill();
  await hub.apply(
    createPlacement("skipped", [annotated(kept, { "farspoke.io/deletion-policy": "Orphan" }), dropped]),
  );
  await hub.apply(createPlacement("skipped", []));
  await site.startAgent(["--name", CLUSTER], { stateDir: site.agent.stateDir });
  await waitUntilComplete("skipped");
  await site.gone(dropped);
  assert.equal(await getOwner(kept), undefined);
});
