/** An identity belongs to the cluster on which it enrolled. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { placementOf, startHubProcess } from "../support/hub.ts";
import { Edge, sharedSite } from "./edge.ts";

const [home, other] = await Promise.all([sharedSite(), sharedSite()]);

Deno.test("a state directory brings nothing to another cluster, until a new token gives it a new key", async () => {
  await using hub = await startHubProcess();
  await using edge = new Edge(home, "shop");
  await using stranger = new Edge(other, "shop");
  const token = await hub.joinToken();
  const { stateDir } = await edge.start(["--join", token]);
  await hub.apply(placementOf("app", { resources: edge.resources("1") }));
  await edge.runs("1");
  await edge.agent.kill();
  const identity = () => readFile(join(stateDir, "identity.json"), "utf8");
  const [before, { keyId }] = [await identity(), await hub.call("getCluster", { name: "shop" })];

  await stranger.start(["--join", token], { stateDir });
  await stranger.logged(/connected to the hub|belongs to another cluster/);
  assert.match(stranger.agent.logs, /belongs to another cluster/);
  assert.deepEqual([await stranger.secrets(), await identity()], [[], before]);
  await stranger.agent.kill();

  await edge.start([], { stateDir });
  await hub.target("shop", "app", { state: "Ready" });
  await edge.agent.kill();

  // As when an agent starts before its reinstalled cluster: the token must not be spent on the old key.
  const flags = ["--join", await hub.joinToken({ cluster: "shop", replace: true })];
  await stranger.start(flags, { stateDir, kubeconfigPath: join(stateDir, "absent"), ready: false });
  await stranger.logged("connected to the hub");
  await stranger.restart(flags);
  await stranger.runs("1");
  assert.notEqual((await hub.call("getCluster", { name: "shop" })).keyId, keyId);
});
