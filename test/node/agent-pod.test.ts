import assert from "node:assert/strict";
import { placementOf } from "../support/hub.ts";
import { AGENT_POD_USER, createDeployment, isReady, startNodeSite } from "../support/node/mod.ts";
import { manifests } from "../support/objects.ts";
import { namespace } from "../support/site.ts";

Deno.test("the agent's pod joins a hub, and a Placement becomes Ready with a running pod", async () => {
  await using site = await startNodeSite();
  await using hub = await site.startHub();
  const agentPod = await site.installAgent({ name: "shop-1", joinToken: await hub.joinToken() });

  const deployment = createDeployment("shop/web");
  await hub.apply(placementOf("web", { resources: manifests(namespace("shop"), deployment) }));
  await hub.target("shop-1", "web", { state: "Ready", appliedRevision: 1 });

  const pods = await site.listPods("shop", "app=web");
  assert.deepEqual(pods.map((pod) => [pod.status.phase, isReady(pod)]), [["Running", true]]);
  const deploymentWrites = await site.writes({ resource: "deployments", namespace: "shop" });
  assert.deepEqual([...new Set(deploymentWrites.map(({ user }) => user))], [AGENT_POD_USER]);
  assert.equal((await site.get(agentPod)).status.containerStatuses[0].restartCount, 0);
  assert.notEqual(await site.getAgentLogs(), "");
});
