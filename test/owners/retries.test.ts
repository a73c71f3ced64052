/** What an owner that keeps failing costs the API server. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { bundle, configMap, manifests, notReady, object } from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: false });
const proxy = await startFaultProxy(site.plane);
await site.startAgent([], { kubeconfigPath: proxy.kubeconfigPath });
Deno.test.afterAll(() => proxy.stop().then(site.stop));

Deno.test("a missing namespace is not tried with each of its objects, and all of them follow it", async () => {
  const objects = Array.from({ length: 200 }, (_, index) => configMap(`later/item-${index}`));
  const owner = bundle("homeless", { resources: manifests(...objects, configMap("default/at-home")) });
  await site.apply(owner);
  const { status } = await notReady(site, owner, "NamespaceNotFound");
  assert.deepEqual(status.summary, { desired: 201, applied: 1, failed: 200 });
  assert(new Set(proxy.requests(/^PATCH .*\/later\//).map(({ path }) => path)).size < 100);
  await site.apply(namespace("later"));
  await site.ready(owner);
  await site.get(objects.at(-1));
});

Deno.test("an unhealthy object, which is looked at every 10 s, does not cut short the backoff of a refused one", async () => {
  const unbound = object("v1", "PersistentVolumeClaim", "default/unbound", {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  const owner = bundle("mixed", { resources: manifests(unbound, configMap("never/refused")) });
  await site.apply(owner);
  await waitUntil(() => {
    const times = proxy.requests(/^PATCH .*\/never\//).map(({ at }) => at);
    return times.some((at, index) => at - times[index - 1] > 11_000);
  });
  assert.equal((await site.get(owner)).status.unhealthy.length, 1);
});
