import { join } from "node:path";
import { ROOT } from "../support/checkout.ts";
import {
  base64,
  bundle,
  clusterFanout,
  configMap,
  fanout,
  holds,
  object,
  secret,
} from "../support/objects.ts";
import { namespace, startSite } from "../support/site.ts";

const site = await startSite({ agent: ["--name", "shop-1"] });
Deno.test.afterAll(() => site.stop());

const applyExample = (name) => site.plane.kubectl(["apply", "-f", join(ROOT, "examples", `${name}.yaml`)]);

Deno.test("the ClusterFanout example works", async () => {
  await applyExample("cluster-fanout");
  await site.ready(clusterFanout("app-defaults", {}));
  await holds(site, secret("shop/regcred"), { data: (await site.get(secret("platform/regcred"))).data });
  await holds(site, object("v1", "ResourceQuota", "shop/small"), { spec: { hard: { pods: "10" } } });
  await holds(site, configMap("shop/site"), { data: { where: "shop@shop-1" } });
});

Deno.test("the Fanout example works, also for a namespace that joins", async () => {
  await applyExample("fanout");
  await site.ready(fanout("blue/api-key", {}));
  await site.apply(namespace("blue-test", { "farspoke.io/tenant": "blue" }));
  for (const name of ["blue-staging", "blue-test"]) {
    await holds(site, secret(`${name}/api-key`), { data: { key: base64("change-me") } });
  }
});

Deno.test("the Bundle example works", async () => {
  await applyExample("bundle");
  await site.ready(bundle("till", {}));
  await holds(site, secret("till/payment"), { data: { key: base64("change-me") } });
  await holds(site, configMap("till/settings"), { data: { shop: "shop-1" } });
});
