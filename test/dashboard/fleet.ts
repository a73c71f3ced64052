/** A small fleet of shops in every state, on a real hub. */
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, type TestHub } from "../support/hub.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const REGIONS = ["eu", "eu", "eu", "uk", "eu", "eu", "us"];
const CANARY = { name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } };
const EUROPE = { name: "europe", clusterSelector: { matchLabels: { region: "eu" } } };

export async function openShops(hub: TestHub): Promise<Map<string, ScriptedAgent>> {
  const shops = Array.from({ length: 60 }, (_, index) =>
    clusterOf(
      `shop-${410 + index}`,
      { region: REGIONS[index % REGIONS.length]!, ring: index % 15 === 0 ? "canary" : "stable" },
      { values: { tills: 2 + index % 5, currency: "EUR" } },
    ));
  await hub.apply(...shops);
  const agents = new Map(
    await Promise.all(
      shops.map(async ({ metadata: { name } }) => [name, await ScriptedAgent.join(hub, name)] as const),
    ),
  );
  const agent = (name: string) => agents.get(name)!;

  const pos = (version: string) =>
    placementOf("point-of-sale", {
      resources: scripted(version),
      rollout: { stages: [CANARY, EUROPE, { name: "everywhere", manual: true }] },
    });
  await hub.apply(
    ...["baseline", "registry"].map((name) => placementOf(name, { resources: scripted("1") })),
    pos("1"),
  );
  await hub.rollout("point-of-sale", { phase: "AwaitingPromotion" });
  await hub.call("promoteRollout", { name: "point-of-sale" });
  for (const name of ["point-of-sale", "baseline", "registry"]) {
    await hub.rollout(name, { phase: "Complete" });
  }

  for (const name of ["shop-416", "shop-433", "shop-461"]) await goOffline(hub, agent(name));
  await hub.apply(pos("2"));
  await hub.rollout("point-of-sale", { phase: "AwaitingPromotion" });

  const slow = ["shop-413", "shop-451", "shop-459", "shop-463"];
  for (const name of slow) agent(name).fate = "Reconciling";
  const stages = [CANARY, { name: "fleet", maxConcurrent: 4 }];
  await hub.apply(placementOf("monitoring", { resources: scripted("1"), rollout: { stages } }));
  for (const name of slow) {
    await hub.target(name, "monitoring", { deliveredRevision: 1 });
    agent(name).fate = undefined;
  }

  await breakDown(hub, agent("shop-412"));
  return agents;
}

/** Waits until the hub knows: a cluster that it sends a revision meanwhile would hold up the rollout. */
async function goOffline(hub: TestHub, agent: ScriptedAgent): Promise<void> {
  await agent.disconnect();
  await waitUntil(async () => (await hub.call("getCluster", { name: agent.name })).state === "Offline");
}

/** Goes offline, comes back with what it journalled meanwhile, and reports a failure. */
async function breakDown(hub: TestHub, agent: ScriptedAgent): Promise<void> {
  await goOffline(hub, agent);
  const fanout = { kind: "ClusterFanout", name: "regcred" };
  const bundle = { kind: "Bundle", namespace: "farspoke-system", name: "baseline" };
  const at = Date.now();
  const entries = [
    {
      at,
      resource: fanout,
      type: "Normal" as const,
      reason: "DriftRepaired",
      message: "Secret/checkout/regcred was deleted, and is back",
    },
    {
      at,
      resource: bundle,
      type: "Warning" as const,
      reason: "Unhealthy",
      message: "Deployment/edge/proxy: 0 of 1 replicas are available",
    },
  ];
  const unhealthy = [{
    object: "Deployment/edge/proxy",
    reason: "CrashLoopBackOff",
    message: "container proxy exited with 137 (OOMKilled)",
  }];
  const summary = { desired: 12, applied: 12, failed: 0 };
  agent.held.get("baseline")!.health = {
    state: "Stalled",
    reason: "Unhealthy",
    message: "1 of 12 objects is not healthy",
    summary,
    unhealthy,
  };
  await agent.connect();
  agent.session.send({ type: "journal", epoch: "flushing", sequence: 2, entries });
  agent.session.send({
    type: "resources",
    whole: true,
    items: [{ ...fanout, state: "Ready", reason: "Applied", message: "", summary }],
  });
  await agent.flush();
}
