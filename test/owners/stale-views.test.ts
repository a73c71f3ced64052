/** Two inputs are watched apart, so a pass may see a new one beside an old one: a state that never was. */
import assert from "node:assert/strict";
import { refOf } from "../../src/api/object.ts";
import { computeMark, formatStamp } from "../../src/apply/ownership.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  bundle,
  clusterFanout,
  configMap,
  eventsAbout,
  manifests,
  notReady,
  secret,
  serviceAccount,
} from "../support/objects.ts";
import { type LiveObject, namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: false });
const proxy = await startFaultProxy(site.plane, { http2: false });
await site.startAgent(["--watch-timeout=1h"], { kubeconfigPath: proxy.kubeconfigPath });
Deno.test.afterAll(() => proxy.stop().then(site.stop));

/** By its Event: the status may say so for only a moment, since writing it shows the agent the new spec. */
async function wasHeldBack({ metadata: { name } }: LiveObject) {
  return (await eventsAbout(site, name)).some(({ reason }) => reason === "WatchFailed");
}

/** Makes `changes` while a watch is dead. `kept` is wanted before, between and after them. */
async function survives(kept: LiveObject, owner: LiveObject, watch: RegExp, ...changes: LiveObject[]) {
  const { metadata: { uid } } = await site.appears(kept);
  await site.ready(owner);
  await waitUntil(() => proxy.swallowWatches(watch) > 0);
  await site.apply(...changes);
  await waitUntil(async () => !await site.find(kept) || await wasHeldBack(owner));
  proxy.endWatches(watch);
  await site.ready(owner);
  assert.equal((await site.appears(kept)).metadata.uid, uid);
}

const selecting = (name: string, ...values: string[]) =>
  clusterFanout(name, {
    namespaceSelectors: values.map((value) => ({ matchLabels: { [name]: value } })),
    resources: manifests(configMap("copy")),
  });

Deno.test("an old selector beside new labels prunes nothing", async () => {
  const owner = selecting("first", "old");
  await site.apply(namespace("first", { first: "old" }), owner);
  const changes = [selecting("first", "old", "new"), namespace("first", { first: "new" })];
  await survives(configMap("first/copy"), owner, /clusterfanouts/, ...changes);
});

Deno.test("a new selector beside old labels prunes nothing", async () => {
  const owner = selecting("second", "old", "new");
  await site.apply(namespace("second", { second: "old" }), owner);
  const changes = [namespace("second", { second: "new" }), selecting("second", "new")];
  await survives(configMap("second/copy"), owner, /\/namespaces\?/, ...changes);
});

Deno.test("an object that moves from a Bundle's Secret into its spec is not pruned on the way", async () => {
  const [moved, other] = [configMap("default/moved"), configMap("default/other")];
  const holding = (...objects: LiveObject[]) =>
    secret("farspoke-system/third", {
      "all.yaml": objects.map((one) => JSON.stringify(one)).join("\n---\n"),
    });
  const owner = bundle("third", { secretRefs: [{ name: "third" }] });
  await site.apply(holding(moved, other), owner);
  const changes = [
    bundle("third", { secretRefs: [{ name: "third" }], resources: manifests(moved) }),
    holding(other),
  ];
  await survives(moved, owner, /bundles/, ...changes);
});

const LEDGER_WATCH = /farspoke-system\/configmaps\?/;
const NEWER_LEDGER = { data: { "ledger.json": '{"version":2}' } };

/** A Ready Bundle of one ConfigMap. */
async function withLedger(name: string, spec = {}) {
  const owner = bundle(name, { resources: manifests(configMap(`default/${name}`)), ...spec });
  await site.apply(owner);
  await site.ready(owner);
  const id = (await site.get(configMap(`default/${name}`))).metadata.labels!["farspoke.io/owner"];
  await waitUntil(() => proxy.openWatches(LEDGER_WATCH).length > 0);
  return { owner, id, ledger: await site.get(configMap(`farspoke-system/ledger-${id}`)) };
}

/** The agent hears nothing more of the ledger. */
async function withUnwatchedLedger(name: string) {
  const made = await withLedger(name);
  await waitUntil(() => proxy.swallowWatches(LEDGER_WATCH) > 0);
  return { ...made, [Symbol.dispose]: () => void proxy.endWatches(LEDGER_WATCH) };
}

/** Does what another agent would, had the Bundle gained a ServiceAccount. */
async function addAccount({ owner, id, ledger }: Awaited<ReturnType<typeof withLedger>>) {
  const { name } = owner.metadata;
  const account = serviceAccount(`default/${name}`);
  const stored = JSON.parse(ledger.data["ledger.json"]);
  const kinds = [...stored.kinds, { apiVersion: "v1", kind: "ServiceAccount" }];
  await site.patch(ledger, { data: { "ledger.json": JSON.stringify({ ...stored, kinds }) } });
  const stamp = formatStamp({
    owner: `Bundle/farspoke-system/${name}`,
    mark: computeMark(id, refOf(account)),
  });
  const ownership = { labels: { "farspoke.io/owner": id }, annotations: { "farspoke.io/owned-by": stamp } };
  await site.apply({ ...account, metadata: { ...account.metadata, ...ownership } });
  return account;
}

Deno.test("a ledger that a newer agent wrote is not overwritten before its watch shows it", async () => {
  using made = await withUnwatchedLedger("fourth");
  const newer = await site.patch(made.ledger, NEWER_LEDGER);
  await site.patch(made.owner, { spec: { deletionPolicy: "Orphan" } });
  await notReady(site, made.owner, "LedgerUnreadable");
  assert.deepEqual(await site.get(made.ledger), newer);
});

Deno.test("a ledger that a newer agent wrote is not deleted before its watch shows it", async () => {
  using made = await withUnwatchedLedger("fifth");
  const newer = await site.patch(made.ledger, NEWER_LEDGER);
  await site.delete(made.owner);
  const deletion = new RegExp(`^DELETE .*/ledger-${made.id}`);
  await waitUntil(() => proxy.requests(deletion).some(({ status }) => status !== undefined));
  assert.deepEqual(await site.get(made.ledger), newer);
});

Deno.test("a kind that another agent added to a ledger is kept, and its objects pruned", async () => {
  using made = await withUnwatchedLedger("sixth");
  const account = await addAccount(made);
  await site.patch(made.owner, { spec: { deletionPolicy: "Orphan" } });
  await site.gone(account);
});

Deno.test("a kind that another agent added to a ledger is cleaned up before the ledger goes", async () => {
  using made = await withUnwatchedLedger("seventh");
  const account = await addAccount(made);
  await site.delete(made.owner);
  await site.gone(made.ledger);
  assert.equal(await site.find(account), undefined);
});

Deno.test("a kind that another agent adds to a ledger during a pass outlasts that pass's write", async () => {
  const made = await withLedger("eighth");
  const write = proxy.inject(/^PATCH .*\/configmaps\/eighth/, { type: "hold" });
  const reshaped = configMap("default/eighth", { unheardOf: "which the ledger records" });
  await site.patch(made.owner, { spec: { resources: manifests(reshaped) } });
  await waitUntil(() => write.hits > 0);
  const account = await addAccount({ ...made, ledger: await site.get(made.ledger) });
  write.lift();
  await site.ready(made.owner);
  await site.delete(made.owner);
  await site.gone(made.ledger);
  assert.equal(await site.find(account), undefined);
});

Deno.test("a kind that another agent adds to a ledger while its owner's objects are orphaned is released too", async () => {
  const made = await withLedger("ninth", { deletionPolicy: "Orphan" });
  const lastLook = proxy.inject(/^GET .*\/bundles\/ninth$/, { type: "hold" });
  await site.delete(made.owner);
  await waitUntil(() => lastLook.hits > 0);
  const account = await addAccount(made);
  lastLook.lift();
  await site.gone(made.ledger);
  assert.equal((await site.get(account)).metadata.labels?.["farspoke.io/owner"], undefined);
});

Deno.test("a conflict over a ledger that has not changed is reported as a failure", async () => {
  const { owner, id, ledger } = await withLedger("tenth");
  const refusal = proxy.inject(new RegExp(`^DELETE .*/ledger-${id}`), { type: "fail", status: 409 });
  await site.delete(owner);
  await waitUntil(async () => (await eventsAbout(site, "tenth")).some(({ type }) => type === "Warning"));
  refusal.lift();
  await site.gone(ledger);
});

Deno.test("a spec that changes under a status write, and then cannot be read, costs no Event", async () => {
  const status = proxy.inject(/^PATCH .*\/bundles\/eleventh\/status/, { type: "hold" }, { times: 1 });
  using reads = proxy.inject(/^GET .*\/bundles\/eleventh$/, { type: "fail", status: 500 });
  const [first, second] = [configMap("default/eleventh"), configMap("default/twelfth")];
  const owner = bundle("eleventh", { resources: manifests(first) });
  await site.apply(owner);
  await waitUntil(() => status.hits > 0);
  await site.patch(owner, { spec: { resources: manifests(first, second) } });
  status.lift();
  await site.appears(second);
  assert(reads.hits > 0);
  await waitUntil(async () =>
    (await eventsAbout(site, "eleventh")).some(({ reason }) => reason === "Applied")
  );
});
