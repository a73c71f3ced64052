/** Kept connections to the API server, which each runtime handles in its own way. */
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { KubeClient } from "../../src/kube/client.ts";
import { startConnectProxy } from "../support/connect-proxy.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { bundle, configMap, manifests } from "../support/objects.ts";
import { AGENT, startSite } from "../support/site.ts";

const site = await startSite({ agent: false });
Deno.test.afterAll(() => site.stop());
const serverPort = Number(new URL(site.plane.server).port);

Deno.test("under Deno, a write is sent again when its kept connection is cut", async () => {
  await using proxy = await startFaultProxy(site.plane, { http2: false });
  using resources = new DisposableStack();
  const client = resources.adopt(new KubeClient(proxy.endpoint), (client) => client.close());
  await client.apply(configMap("default/cut", { turn: "first" }));
  const cut = proxy.inject(/^PATCH /, { type: "drop" }, { times: 1 });
  await client.apply(configMap("default/cut", { turn: "second" }));
  assert.equal(cut.hits, 1);
  assert.deepEqual((await site.get(configMap("default/cut"))).data, { turn: "second" });
});

Deno.test("under Deno, requests in turn share one tunnel of a proxy", async () => {
  using proxy = await startConnectProxy(serverPort);
  using resources = new DisposableStack();
  const endpoint = { ...site.plane.endpoint, proxyUrl: proxy.url };
  const client = resources.adopt(new KubeClient(endpoint), (client) => client.close());
  for (let turn = 0; turn < 20; turn++) await client.request("GET", "/version");
  assert.equal(proxy.tunnels.length, 1);
});

async function startAgentBehind(proxyUrl: string) {
  const kubeconfigPath = await site.plane.kubeconfigFor(AGENT);
  const kubeconfig = JSON.parse(await readFile(kubeconfigPath, "utf8"));
  kubeconfig.clusters[0].cluster["proxy-url"] = proxyUrl;
  await writeFile(kubeconfigPath, JSON.stringify(kubeconfig));
  return await site.startAgent([], { kubeconfigPath });
}

Deno.test("an agent closes a tunnel that its proxy never grants, and reuses those that it does", async () => {
  using proxy = await startConnectProxy(serverPort, { ignoring: 1 });
  await startAgentBehind(proxy.url);
  await waitUntil(() => proxy.tunnels[0].client.readableEnded || proxy.tunnels[0].client.destroyed);

  const objects = Array.from({ length: 300 }, (_, index) => configMap(`default/tunnelled-${index}`));
  const owner = bundle("tunnelled", { resources: manifests(...objects) });
  await site.apply(owner);
  await site.ready(owner);
  assert(proxy.tunnels.length < 100, `${proxy.tunnels.length} tunnels`);
});
