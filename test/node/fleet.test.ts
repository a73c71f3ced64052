/** Revisions that a hub rolls out to an agent that runs as a pod. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf } from "../support/hub.ts";
import { createDeployment, createJob, createWorkload, startNodeSite } from "../support/node/mod.ts";
import { bundle, configMap, manifests, object } from "../support/objects.ts";
import { createGreeter, createHook, listActivePods, listStarts, readOutputs } from "./revisions.ts";

const CLUSTER = "shop-1";
const site = await startNodeSite();
const hub = await site.startHub();
Deno.test.afterAll(() => hub.stop().then(site.stop));
await site.installAgent({ name: CLUSTER, joinToken: await hub.joinToken() });

async function deliverRevision(name, objects, expected = { state: "Ready" }) {
  const [{ revision }] = await hub.apply(placementOf(name, { resources: manifests(...objects) }));
  return await hub.target(CLUSTER, name, { deliveredRevision: revision, ...expected });
}

Deno.test("undoing a revision, failed or not, runs only rollback hooks and no completed Job", async () => {
  const createRevision = (value, migration) => [
    createDeployment("default/undo-app", {
      container: createGreeter({ env: [{ name: "GREETING", value }] }),
    }),
    createHook("undo-migrate", "pre-install,pre-upgrade", migration),
    createHook("undo-rollback", "post-rollback"),
    createJob("default/undo-seed", `echo ${value}`),
  ];
  const undo = async (revision) => {
    const startCount = (await listStarts(site, "undo-")).length;
    await hub.call("undoRollout", { name: "undo", toRevision: 1 });
    await hub.target(CLUSTER, "undo", { state: "Ready", appliedRevision: revision });
    assert.deepEqual(await readOutputs(site, "undo-app"), ["1"]);
    return (await listStarts(site, "undo-")).slice(startCount);
  };
  await deliverRevision("undo", createRevision("1", "true"));
  await deliverRevision("undo", createRevision("2", "false"), { state: "Failed", reason: "HookFailed" });
  assert.deepEqual(await readOutputs(site, "undo-app"), ["1"]);
  assert.deepEqual(await undo(3), ["undo-rollback"]);

  await deliverRevision("undo", createRevision("4", "echo fixed"));
  assert.deepEqual(await undo(5), ["undo-app", "undo-rollback"]);
});

Deno.test("a container's exit code and termination message reach the hub, without secret values", async () => {
  await hub.call("setSecret", { name: "password", value: "canary-8842" });
  const template = createDeployment("default/exiting", {
    container: {
      command: ["sh", "-c", 'echo "bad password ${{ secrets["password"] }}" > /dev/termination-log; exit 42'],
    },
  });
  await hub.apply(placementOf("exiting", { secrets: ["password"], resources: [{ template }] }));
  const cluster = await waitUntil(async () => {
    const view = await hub.call("getCluster", { name: CLUSTER });
    assert.match(view.targets.find(({ placement }) => placement === "exiting").message, /42.*bad password/);
    return view;
  });
  const visible = [
    cluster,
    await hub.list("listEvents", {}),
    (await site.get(bundle("exiting", {}))).status,
    await site.getAgentLogs(),
  ];
  assert.doesNotMatch(JSON.stringify(visible), /canary-8842/);
  await hub.call("deletePlacement", { name: "exiting" });
});

Deno.test("a Placement that is renamed with --prune keeps every UID and pod, and repeats no Job", async () => {
  const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "local" };
  await site.apply(object("v1", "PersistentVolume", "data", {
    spec: {
      ...storage,
      capacity: { storage: "1Mi" },
      hostPath: { path: "/var/lib/data", type: "DirectoryOrCreate" },
    },
  }));
  const database = createWorkload("StatefulSet", "default/moved", {
    container: createGreeter({
      envFrom: [{ configMapRef: { name: "moved" } }],
      volumeMounts: [{ name: "data", mountPath: "/data" }],
    }),
    spec: {
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
      volumeClaimTemplates: [{
        metadata: { name: "data" },
        spec: { ...storage, resources: { requests: { storage: "1Mi" } } },
      }],
    },
  });
  const seed = createJob("default/moved-seed", "true", { spec: { ttlSecondsAfterFinished: 0 } });
  const createObjects = (GREETING) => [configMap("default/moved", { GREETING }), database, seed];
  const readUids = async () => {
    const objects = [
      configMap("default/moved"),
      database,
      object("v1", "PersistentVolumeClaim", "default/data-moved-0"),
    ];
    return [...await Promise.all(objects.map(site.get)), ...await listActivePods(site, "moved")].map((
      { metadata },
    ) => metadata.uid);
  };
  const applyAs = async (name, greeting) => {
    const placement = placementOf(name, { resources: manifests(...createObjects(greeting)) });
    const { items } = await hub.call("apply", { placements: [placement], set: "moved", prune: true });
    await hub.target(CLUSTER, name, {
      state: "Ready",
      appliedRevision: items.find((item) => item.name === name).revision,
    });
  };
  await applyAs("before", "1");
  await applyAs("before", "2");
  await site.gone(seed);
  const expectedUids = await readUids();

  await applyAs("after", "2");
  await site.gone(bundle("before", {}));
  assert.deepEqual(await readUids(), expectedUids);
  assert.deepEqual(await listStarts(site, "moved-"), ["moved-seed"]);
  await waitUntil(async () => {
    const ledgers = await site.client.list({
      apiVersion: "v1",
      kind: "ConfigMap",
      labelSelector: "farspoke.io/ledger",
    });
    assert.doesNotMatch(
      JSON.stringify(ledgers.map(({ data }) => JSON.parse(data["ledger.json"]).owner)),
      /before/,
    );
  });
});

Deno.test("an undo skips revisions that were Ready on no cluster, and can be repeated", async () => {
  const createRevision = (value, migration) => [
    configMap("default/skip", { value }),
    createHook("skip-migrate", "pre-upgrade", migration),
  ];
  await deliverRevision("skip", createRevision("1", "true"));
  await deliverRevision("skip", createRevision("2", "exit 2"), { state: "Failed", reason: "HookFailed" });
  await deliverRevision("skip", createRevision("3", "exit 3"), { state: "Failed", reason: "HookFailed" });
  for (const revision of [4, 5]) {
    await hub.call("undoRollout", { name: "skip" });
    const { items } = await hub.call("listRevisions", { name: "skip" });
    assert.match(items.find((item) => item.revision === revision).cause, /back to 1$/);
    await hub.target(CLUSTER, "skip", { state: "Ready" });
    assert.deepEqual((await site.get(configMap("default/skip", {}))).data, { value: "1" });
  }
});
