/** A fleet on the last release is upgraded to this source: first the hub, then the agent. */
import assert from "node:assert/strict";
import { API_VERSION, DEFAULT_AGENT_NAMESPACE } from "../../src/api/names.ts";
import { describeRef, refOf } from "../../src/api/object.ts";
import { HubClient } from "../../src/cli/fleet/client.ts";
import { VERSION } from "../../src/version.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, type TestHub } from "../support/hub.ts";
import { type NodeSite, startNodeSite } from "../support/node/mod.ts";
import { base64, forcePass, holds, secret } from "../support/objects.ts";
import { scratchDirectory } from "../support/process.ts";
import { buildReleasedBinary, RELEASED_VERSION } from "../support/released.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";
import {
  CLUSTER_FANOUT,
  CLUSTER_VALUES,
  createChartPlacement,
  createPlatformPlacement,
  createShopPlacement,
  FANOUT_SOURCE,
  HUB_SECRET,
  MANAGED_NAMESPACES,
  VERSION_SECRET,
  WEB_DEPLOYMENT,
} from "./upgrade-placements.ts";
import {
  listManagedWrites,
  readHubState,
  readLedgers,
  readObjectVersions,
  readPodStates,
} from "./upgrade-state.ts";

const CLUSTER_NAME = "shop-412";
const PLACEMENT_NAMES = ["shop", "chart", "platform"];
const FANOUT_COPIES = [secret("team-a/regcred"), secret("team-b/regcred")];

interface Fleet {
  site: NodeSite;
  /** Is replaced when the hub is upgraded. */
  hub: TestHub;
}

/** Waits until the agent of `agentVersion` is online, and has reconciled every owner once more. */
async function waitForReconciliation({ site, hub }: Fleet, agentVersion: string): Promise<void> {
  await waitUntil(async () =>
    assert.partialDeepStrictEqual(await hub.call("getCluster", { name: CLUSTER_NAME }), {
      state: "Online",
      agentVersion,
    })
  );
  for (const name of PLACEMENT_NAMES) await hub.target(CLUSTER_NAME, name, { state: "Ready" });
  const bundles = await site.client.list({ apiVersion: API_VERSION, kind: "Bundle" });
  assert.equal(bundles.length, PLACEMENT_NAMES.length);
  for (const owner of [...bundles, CLUSTER_FANOUT]) {
    await forcePass(site, owner);
    await site.ready(owner);
  }
  for (const name of PLACEMENT_NAMES) {
    await hub.target(CLUSTER_NAME, name, { state: "Ready" });
    await hub.rollout(name, { phase: "Complete" });
  }
}

/** Runs `upgrade`, and asserts that it loses no stored state, writes no managed object and starts no pod. */
async function assertUpgradePreservesState(fleet: Fleet, upgrade: () => Promise<void>): Promise<void> {
  const readClusterState = async () => ({
    writes: await listManagedWrites(fleet.site),
    objectVersions: await readObjectVersions(fleet.site),
    pods: await readPodStates(fleet.site, MANAGED_NAMESPACES),
    ledgers: await readLedgers(fleet.site),
  });
  const expectedHubState = await readHubState(fleet.hub, CLUSTER_NAME);
  const expectedClusterState = await readClusterState();

  await upgrade();

  assert.partialDeepStrictEqual(await readHubState(fleet.hub, CLUSTER_NAME), expectedHubState);
  assert.deepEqual(await readClusterState(), expectedClusterState);
}

/**
 * Runs `deliver`, which must start a revision of the Placement `shop` with `version`. Asserts that the revision is
 * rendered with the hub secret and the cluster's values, and that it writes only `VERSION_SECRET`.
 */
async function assertDelivery(
  { site, hub }: Fleet,
  version: string,
  deliver: () => Promise<unknown>,
): Promise<void> {
  const readUnrelatedState = async () => ({
    objectVersions: { ...await readObjectVersions(site), [describeRef(refOf(VERSION_SECRET))]: undefined },
    pods: await readPodStates(site, [...MANAGED_NAMESPACES, DEFAULT_AGENT_NAMESPACE]),
  });
  const expectedState = await readUnrelatedState();
  const previousWriteCount = (await listManagedWrites(site)).length;
  const revision = (await hub.call("getPlacement", { name: "shop" })).revision + 1;

  await deliver();

  await hub.target(CLUSTER_NAME, "shop", { state: "Ready", appliedRevision: revision });
  await hub.rollout("shop", { revision, phase: "Complete" });
  assert.deepEqual((await site.get(VERSION_SECRET)).data, {
    version: base64(version),
    key: base64(HUB_SECRET.value),
    tillCount: base64(String(CLUSTER_VALUES.tillCount)),
  });
  const writes = (await listManagedWrites(site)).slice(previousWriteCount);
  assert.deepEqual([...new Set(writes)], ["patch secrets shop/version"]);
  assert.deepEqual(await readUnrelatedState(), expectedState);
}

/** Runs a step, and ends the test if it fails, because each step depends on the previous ones. */
async function runStep(test: Deno.TestContext, name: string, step: () => Promise<void>): Promise<void> {
  assert.ok(await test.step(name, step), `The step "${name}" failed`);
}

Deno.test("a fleet on the last release is upgraded without disruption", async (test) => {
  const releasedBinary = await buildReleasedBinary();
  await using site = await startNodeSite();
  await using hubState = await scratchDirectory();
  await using releasedHub = await site.startHub([], { from: [releasedBinary], stateDir: hubState.path });
  await using upgradedResources = new AsyncDisposableStack();
  const fleet: Fleet = { site, hub: releasedHub };
  const unusedJoinToken = await releasedHub.joinToken({ cluster: "shop-413" });
  const viewerToken = await releasedHub.call("createApiToken", { name: "monitoring", role: "viewer" });
  const deliverVersion = (version: string): Promise<void> =>
    assertDelivery(fleet, version, () => fleet.hub.apply(createShopPlacement(version)));

  await runStep(test, "the released hub and agent deliver the Placements", async () => {
    assert.equal((await releasedHub.call("getFleet", {})).version, RELEASED_VERSION);
    await releasedHub.apply(clusterOf(CLUSTER_NAME, { region: "eu" }, { values: CLUSTER_VALUES }));
    await releasedHub.call("setSecret", HUB_SECRET);
    const joinToken = await releasedHub.joinToken({ cluster: CLUSTER_NAME });
    await site.installAgent({ binary: releasedBinary, name: CLUSTER_NAME, joinToken });
    await releasedHub.apply(createShopPlacement("first"), createChartPlacement(), createPlatformPlacement());
    await waitForReconciliation(fleet, RELEASED_VERSION);
    await deliverVersion("second");

    const [webPod] = await site.waitForRollout(WEB_DEPLOYMENT);
    assert.equal(await site.getPodLogs(webPod!), `${CLUSTER_VALUES.tillCount} ${HUB_SECRET.value}\n`);
    const completedPods = (await site.listPods()).filter(({ status }) => status.phase === "Succeeded");
    assert.deepEqual(completedPods.map(({ metadata }) => metadata.labels?.app).sort(), [
      "migrate",
      "notify",
      "seed",
    ]);
    for (const copy of FANOUT_COPIES) await holds(site, copy, { data: FANOUT_SOURCE.data });
    // One for each Bundle, and one for the ClusterFanout.
    assert.equal(Object.keys(await readLedgers(site)).length, PLACEMENT_NAMES.length + 1);
    await waitUntil(async () =>
      (await releasedHub.list("listEvents", {})).some(({ source }) => source === "agent")
    );
  });

  await runStep(test, "upgrading the hub preserves all state, and the agent's pod", async () => {
    const expectedAgentPods = await readPodStates(site, [DEFAULT_AGENT_NAMESPACE]);
    await assertUpgradePreservesState(fleet, async () => {
      assert.equal((await releasedHub.process!.kill("SIGTERM")).code, 0);
      fleet.hub = upgradedResources.use(
        await site.startHub([], { stateDir: hubState.path, port: releasedHub.port }),
      );
      assert.equal((await fleet.hub.call("getFleet", {})).version, VERSION);
      await waitForReconciliation(fleet, RELEASED_VERSION);
    });
    assert.deepEqual(await readPodStates(site, [DEFAULT_AGENT_NAMESPACE]), expectedAgentPods);
  });

  await runStep(test, "the upgraded hub delivers to the released agent", () => deliverVersion("third"));

  await runStep(
    test,
    "upgrading the agent preserves all state",
    () =>
      assertUpgradePreservesState(fleet, async () => {
        await site.installAgent();
        await waitForReconciliation(fleet, VERSION);
      }),
  );

  await runStep(test, "the upgraded hub delivers to the upgraded agent", () => deliverVersion("fourth"));

  await runStep(
    test,
    "a revision that the released hub stored can be rolled out again",
    () =>
      assertDelivery(fleet, "first", () => fleet.hub.call("undoRollout", { name: "shop", toRevision: 1 })),
  );

  await runStep(test, "the upgraded agent deletes the copies that the released agent made", async () => {
    const placement = createPlatformPlacement();
    placement.spec.resources = placement.spec.resources.filter(({ manifest }) =>
      manifest?.kind !== "ClusterFanout"
    );
    await fleet.hub.apply(placement);
    for (const object of [CLUSTER_FANOUT, ...FANOUT_COPIES]) await site.gone(object);
  });

  await runStep(test, "tokens that the released hub issued are accepted", async () => {
    const viewer = new HubClient({ ...fleet.hub.admin, token: viewerToken.token });
    assert.partialDeepStrictEqual(await viewer.call("whoami", {}), { name: "monitoring", role: "viewer" });
    await using agent = await ScriptedAgent.create("shop-413", unusedJoinToken);
    // The token's own URL is valid only inside the node's network namespace.
    await agent.connect({ url: fleet.hub.url });
    await waitUntil(async () =>
      assert.equal((await viewer.call("getCluster", { name: "shop-413" })).state, "Online")
    );
  });
});
