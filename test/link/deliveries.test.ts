/** What the agent does with each thing that a hub can say. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { secretRef } from "../../src/agent/link/locations.ts";
import { putSecret } from "../../src/agent/link/stored.ts";
import { MAX_TOMBSTONES } from "../../src/agent/link/tombstones.ts";
import { API_VERSION } from "../../src/api/names.ts";
import type { HubMessage } from "../../src/api/wire.ts";
import { loadKeys } from "../../src/link/keys.ts";
import { waitUntil } from "../support/wait-until.ts";
import { runFarspoke } from "../support/farspoke.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { ScriptedHub } from "../support/scripted-hub.ts";
import type { AgentOptions } from "../support/site.ts";
import { Edge, sharedSite } from "./edge.ts";

const site = await sharedSite();

async function join(
  hub: ScriptedHub,
  name: string,
  flags: string[] = [],
  options?: AgentOptions,
): Promise<Edge> {
  const edge = new Edge(site, name);
  await edge.start(["--join", hub.token(), ...flags], options);
  await hub.synced();
  return edge;
}

/** Returns once the agent has dealt with all that was sent before. */
async function settle(hub: ScriptedHub): Promise<void> {
  const serial = (hub.states?.get("marker")?.delivered?.serial ?? 0) + 1;
  await hub.deliver("marker", serial, []);
  await hub.ready("marker", serial);
}

const remove = (removes: number, more = {}): HubMessage => ({
  type: "remove",
  placement: "app",
  removes,
  ...more,
});
const cluster = (values = {}) => ({ name: "edge", labels: {}, values });
const shut = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, duration: "1h" };

Deno.test("a delivery is switched in one write, and its old Secrets go only afterwards", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "switch");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  const first = await edge.secrets();
  assert.deepEqual(first.map(({ immutable }) => immutable), [true, true]);

  // By the audit log, which can lag behind the cluster.
  const tidied = () =>
    waitUntil(async () => {
      const done = (await site.writes({ namespace: edge.name, resource: "secrets" }))
        .filter(({ name, code }) => name?.startsWith("app.") && code < 300);
      const count = (wanted: string) => done.filter(({ verb }) => verb === wanted).length;
      assert.deepEqual([count("create") - count("delete"), (await edge.secrets()).length], [2, 2]);
    });

  const before = (await site.writes()).length;
  await hub.deliver("app", 2, edge.resources("${{ cluster.values.v }}"), { cluster: cluster({ v: "2" }) });
  await hub.ready("app", 2);
  await tidied();
  assert.equal(await edge.version(), "2");
  const writes = (await site.writes()).slice(before)
    .filter(({ name, subresource }) => /^app($|\.)/.test(name ?? "") && !subresource)
    .filter(({ resource }) => resource !== "events");
  assert.deepEqual(writes.map(({ verb, resource }) => `${verb} ${resource}`), [
    "create secrets",
    "create secrets",
    "patch bundles",
    "delete secrets",
    "delete secrets",
  ]);

  await hub.deliver("app", 3, edge.resources("${{ cluster.values.v }}"), { cluster: cluster({ v: "3" }) });
  await hub.ready("app", 3);
  assert.equal(await edge.version(), "3", "Ready was reported before a change of values alone was applied");

  await hub.deliver("app", 4, edge.resources("${{ cluster.values.absent }}"));
  const state = await hub.reports("app", ({ health }) => health?.state === "Stalled");
  assert.deepEqual([state.delivered?.serial, state.applied?.serial], [4, 3]);

  await tidied();
  await edge.agent.kill();
  const settled = (await site.writes()).length;
  await edge.restart();
  await hub.synced(2);
  assert.equal((await hub.reports("app", ({ health }) => health?.state === "Stalled")).applied?.serial, 3);
  assert.deepEqual((await site.writes()).slice(settled).filter(({ resource }) => resource === "secrets"), []);
});

Deno.test("nothing older than what the agent holds changes it, and a tombstone outlasts a restart", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "order");
  await hub.deliver("app", 5, edge.resources("5"));
  await hub.ready("app", 5);
  for (const serial of [4, 5]) await hub.deliver("app", serial, edge.resources("old"));
  await settle(hub);
  hub.session.send(remove(4));
  await settle(hub);
  assert.equal(await edge.version(), "5");

  hub.session.send(remove(6));
  await hub.reports("app", ({ removed, delivered }) => removed === 6 && !delivered);
  await edge.runs(undefined);
  await waitUntil(async () => assert.deepEqual(await edge.secrets(), []));
  await edge.restart([], { stateDir: undefined });
  await hub.synced(2);
  await hub.deliver("app", 6, edge.resources("6"));
  await settle(hub);
  assert.equal(await site.find(edge.bundle()), undefined);
  await hub.deliver("app", 7, edge.resources("7"));
  await edge.runs("7");
});

Deno.test("removals leave one Secret between them, which keeps the latest", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "tombstones");
  await edge.agent.kill();
  const items = Array.from(
    { length: MAX_TOMBSTONES },
    (_, n) => ({ placement: `old-${n}`, hub: hub.keys.id, removed: 1 }),
  );
  const ref = secretRef(edge.name, "farspoke-tombstones");
  await putSecret(site.client, ref, { data: { "tombstones.json": { version: 1, items } } });
  await edge.restart();
  await hub.synced(2);
  for (const placement of ["a", "b", "c"]) {
    await hub.deliver(placement, 1, []);
    await hub.ready(placement, 1);
  }
  for (const placement of ["a", "b", "c"]) hub.session.send(remove(1, { placement }));
  await waitUntil(async () =>
    assert.deepEqual(await site.client.list({ ...ref, labelSelector: "farspoke.io/placement" }), [])
  );

  await edge.restart();
  await hub.synced(3);
  const removed = ["a", "b", "c", "old-2", "old-3"].map((name) => hub.states?.get(name)?.removed);
  assert.deepEqual([removed, hub.states?.size], [[1, 1, 1, undefined, 1], MAX_TOMBSTONES]);
});

Deno.test("a tombstone that says Orphan keeps the objects of a cluster that skipped that revision", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "orphan");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  hub.session.send(remove(2, { deletionPolicy: "Orphan" }));
  await hub.reports("app", ({ removed }) => removed === 2);
  await edge.agent.until(async () => !(await site.get(edge.configMap)).metadata.labels);
  assert.equal(await edge.version(), "1");
});

Deno.test("a Bundle or Secret that no delivery made is never changed, even with a delivery's metadata", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "foreign");
  await hub.deliver("model", 1, []);
  await hub.ready("model", 1);
  const { labels, annotations } = (await site.get(edge.bundle("model"))).metadata;
  const [model] = await edge.secrets("model");
  const namespace = edge.name;
  const foreign = await site.apply(
    {
      apiVersion: API_VERSION,
      kind: "Bundle",
      metadata: { namespace, name: "app", labels, annotations },
      spec: {},
    },
    ...["copied", "farspoke-cluster"].map((name) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name, labels, annotations: model!.metadata.annotations },
      data: { "scope.json": btoa('{"version":1,"cluster":{"name":"mine"}}') },
    })),
  );

  hub.session.send({ type: "cluster", serial: 1, cluster: cluster() });
  hub.session.send({ type: "remove", placement: "model", removes: 1 });
  hub.session.send(remove(1));
  await hub.reports("app", ({ removed }) => removed === 1);
  await hub.deliver("app", 2, edge.resources("2"));
  await hub.reports("app", ({ rejected }) => rejected?.reason === "AlreadyExists");
  await waitUntil(() =>
    hub.received.some((said) => said.type === "agent" && said.problems[0]?.reason === "AlreadyExists")
  );
  await waitUntil(async () => (await edge.secrets("model")).length === 2);
  for (const object of foreign) {
    const { metadata: { uid }, spec, data } = await site.get(object);
    assert.deepEqual([uid, spec, data], [object.metadata.uid, object.spec, object.data]);
  }

  await site.delete(edge.bundle());
  await hub.ready("app", 2);
});

Deno.test("a field that the agent does not know is reported, and nothing of that delivery is applied", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "too-old");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  const refuses = async (serial: number, more: object, field: string) => {
    await hub.deliver("app", serial, edge.resources("new"), more);
    const { rejected } = await hub.reports("app", ({ rejected }) => rejected?.serial === serial);
    assert.equal(rejected!.reason, "AgentTooOld");
    assert.ok(rejected!.message.includes(`the field ${field}:`), rejected!.message);
  };
  await refuses(2, { spec: { future: true } }, "spec.future");
  await refuses(3, { spec: { commonMetadata: { future: {} } } }, "spec.commonMetadata.future");
  await refuses(4, { future: true }, "future");
  hub.session.send({ type: "cluster", serial: 1, cluster: cluster(), freeze: true } as HubMessage);
  await refuses(5, {}, "freeze");
  assert.equal(await edge.version(), "1");
  hub.session.send({ type: "cluster", serial: 2, cluster: cluster() });
  await hub.deliver("app", 6, edge.resources("6"));
  await hub.reports("app", ({ applied, rejected }) => applied?.serial === 6 && !rejected);
});

Deno.test("deliveries and tombstones wait for the window, unless they ignore it", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "window");
  hub.session.send({ type: "cluster", serial: 1, cluster: cluster(), window: shut });
  await hub.deliver("app", 1, edge.resources("1"), { ignoreWindow: true });
  await hub.ready("app", 1);
  await hub.deliver("app", 2, edge.resources("2"));
  const { waiting } = await hub.reports("app", ({ waiting }) => waiting?.reason === "Window");
  assert.ok(waiting!.until! > Date.now() + 10 * 3_600_000);
  hub.session.send(remove(2));
  await hub.reports("app", ({ waiting }) => waiting?.reason === "Window" && waiting.revision === undefined);
  await hub.deliver("app", 3, edge.resources("3"));
  await hub.reports("app", ({ waiting }) => waiting?.serial === 3);
  assert.equal(await edge.version(), "1");

  hub.session.send({ type: "cluster", serial: 2, cluster: cluster({ a: 1 }) });
  await hub.reports("app", ({ applied, waiting }) => applied?.serial === 3 && !waiting);
  await waitUntil(async () => (await edge.secrets()).length === 2);
  await waitUntil(async () => {
    const { data } = await site.get(secretRef(edge.name, "farspoke-cluster"));
    assert.deepEqual(
      JSON.parse(Buffer.from(data["scope.json"], "base64").toString()).cluster,
      cluster({ a: 1 }),
    );
  });
});

Deno.test("a recalled order is not carried out when the window opens, and can be sent again", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "recall");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  let record = 0;
  for (const order of [() => hub.session.send(remove(1)), () => hub.deliver("app", 2, edge.resources("2"))]) {
    hub.session.send({ type: "cluster", serial: ++record, cluster: cluster(), window: shut });
    await order();
    const { waiting } = await hub.reports("app", ({ waiting }) => waiting?.reason === "Window");
    hub.session.send({ type: "recall", placement: "app", serial: waiting!.serial });
    hub.session.send({ type: "cluster", serial: ++record, cluster: cluster() });
    await hub.reports("app", ({ waiting }) => !waiting);
    await settle(hub);
    assert.equal(hub.states?.get("app")?.delivered?.serial, 1);
  }

  hub.session.send({ type: "cluster", serial: ++record, cluster: cluster(), window: shut });
  await hub.deliver("app", 2, edge.resources("2"));
  await hub.reports("app", ({ waiting }) => waiting?.reason === "Window");
  await hub.deliver("app", 2, edge.resources("2"), { ignoreWindow: true });
  await edge.runs("2");
});

Deno.test("a delivery that waits is carried out when the window opens, by a new pod and with no hub", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "window-alone");
  hub.session.send({ type: "cluster", serial: 1, cluster: cluster(), window: shut });
  await hub.deliver("app", 1, edge.resources("1"));
  const { waiting } = await hub.reports("app", ({ waiting }) => waiting?.until);
  hub[Symbol.dispose]();
  await edge.agent.kill();
  assert.equal(await site.find(edge.bundle()), undefined);
  await edge.restart([], {
    stateDir: undefined,
    ...await edge.clock(waiting!.until! - Date.now() - 3000),
  });
  await edge.runs("1");
});

Deno.test("a deleted Bundle or part is reported, and the same delivery mends it", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "damage");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  hub.session.send({ type: "cluster", serial: 1, cluster: cluster(), window: shut });
  for (const victim of [(await edge.secrets()).find(({ type }) => type !== "Opaque")!, edge.bundle()]) {
    await site.delete(victim);
    await hub.reports("app", ({ damaged }) => damaged);
    await hub.deliver("app", 1, edge.resources("1"));
    await hub.reports("app", ({ damaged, health }) => !damaged && health?.state === "Ready");
    await edge.runs("1");
  }
});

Deno.test("a write that fails, or whose answer is lost, is reported and retried", async () => {
  await using proxy = await startFaultProxy(site.plane);
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "retry", [], { kubeconfigPath: proxy.kubeconfigPath });
  const failing = proxy.inject(/^POST .*\/secrets/, { type: "fail", status: 500 });
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.reports("app", ({ waiting, delivered }) => waiting?.reason === "WriteFailed" && !delivered);
  proxy.inject(/^POST .*\/secrets/, { type: "drop-answer" }, { times: 2 });
  proxy.inject(/^POST .*\/bundles/, { type: "drop-answer" }, { times: 1 });
  failing.lift();
  await hub.reports("app", ({ waiting, health }) => !waiting && health?.state === "Ready");
  await waitUntil(async () => (await edge.secrets()).length === 2);
});

Deno.test("--hub-service-account bounds every delivery, those from before it too", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "ceiling");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  await site.plane.kubectl(["create", "serviceaccount", "hub", "-n", edge.name]);
  await site.plane.kubectl(["create", "role", "hub", "-n", "default", "--verb=*", "--resource=configmaps"]);
  await site.plane.kubectl([
    "create",
    "rolebinding",
    "hub",
    "-n",
    "default",
    "--role=hub",
    `--serviceaccount=${edge.name}:hub`,
  ]);
  await edge.restart(["--hub-service-account", "hub"]);
  await hub.synced(2);
  await waitUntil(async () => (await site.get(edge.bundle())).spec.serviceAccount?.name === "hub");

  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace: "kube-system", name: "beyond" } };
  await hub.deliver("app", 2, [...edge.resources("2"), { manifest: secret }]);
  await hub.reports("app", ({ health }) => health?.failures?.[0]?.object === "Secret/kube-system/beyond");
  assert.deepEqual([await edge.version(), await site.find(secret)], ["2", undefined]);
  await hub.deliver("app", 3, [], {
    spec: { serviceAccount: { name: "default", namespace: "kube-system" } },
  });
  await hub.reports("app", ({ rejected }) => rejected?.reason === "ServiceAccountNotAllowed");
});

Deno.test("deliveries stored in the first format are read whole, and newer ones are left untouched", async () => {
  const fixture = (name: string) =>
    JSON.parse(readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8"));
  using hub = await ScriptedHub.start(await loadKeys(fixture("hub-keys.json")));
  await using edge = await join(hub, "fixture");
  await edge.agent.kill();
  await site.apply(...fixture("cluster-state.json"));
  await edge.restart();
  await hub.synced(2);
  assert.equal((await hub.ready("app", 3)).waiting?.serial, 4);
  assert.deepEqual([await edge.version(), hub.states?.get("old")?.removed], ["three", 2]);
  assert.equal(hub.received.findLast((said) => said.type === "agent")?.clusterSerial, 5);
  hub.session.send({ type: "cluster", serial: 6, cluster: cluster() });
  await edge.runs("four");

  await edge.agent.kill();
  await site.patch(edge.bundle(), { metadata: { annotations: { "farspoke.io/delivery": '{"version":2}' } } });
  await edge.restart();
  await edge.logged("StateFromNewerVersion");
  await waitUntil(() => hub.sessions.length === 3);
  hub.session.send(remove(9));
  await hub.session.probe(30_000);
  await site.delete(edge.configMap);
  await edge.runs("four");
  assert.equal(hub.states, undefined);
});

Deno.test("a Bundle that a finalizer holds is removed once that lets go, with no spinning meanwhile", async () => {
  using hub = await ScriptedHub.start();
  await using edge = await join(hub, "finalizer");
  await hub.deliver("app", 1, edge.resources("1"));
  await hub.ready("app", 1);
  await site.patch(edge.bundle(), { metadata: { finalizers: ["example.com/hold"] } });
  hub.session.send(remove(1));
  await waitUntil(async () => (await site.get(edge.bundle())).metadata.deletionTimestamp !== undefined);
  await settle(hub);
  await settle(hub);
  assert.equal(hub.states?.get("app")?.removed, undefined);
  assert.ok((await site.writes({ namespace: edge.name, resource: "bundles", verb: "delete" })).length < 6);
  await site.patch(edge.bundle(), { metadata: { finalizers: null } });
  await hub.reports("app", ({ removed }) => removed === 1);
});

Deno.test("a mistake in the link's flags stops the agent with its cause", async () => {
  const mistakes: [string[], RegExp][] = [
    [["--join", "fsjoin1.cut"], /cut short or mistyped/],
    [["--hub-url", "http://127.0.0.1:1"], /must start with https:\/\/ or wss:\/\//],
    [["--ca-file", import.meta.filename!], /must hold certificates/],
    [["--hub-service-account", "a/b/c"], /NAME or NAMESPACE\/NAME/],
    [["--sync-dir", "d", "--hub-url", "https://127.0.0.1:1"], /never dials/],
  ];
  for (const [flags, cause] of mistakes) {
    const { code, stderr } = await runFarspoke([
      "agent",
      "--kubeconfig",
      site.plane.kubeconfigPath,
      ...flags,
    ]);
    assert.match(stderr, cause);
    assert.equal(code, 2);
  }
});
