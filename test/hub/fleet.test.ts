/** The compiled hub, agents and commands, with three real API servers. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess } from "../support/hub.ts";
import { scratchDirectory } from "../support/process.ts";
import { type Site, startSite } from "../support/site.ts";

const CONFIG = { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "site" };
const SECRET = { apiVersion: "v1", kind: "Secret", namespace: "default", name: "payment" };

function baseline(version: string, tills = "${{ string(cluster.values.tills) }}"): string {
  return JSON.stringify(placementOf("baseline", {
    secrets: ["payment-key"],
    resources: [
      {
        template: {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "site" },
          data: { version, tills },
        },
      },
      {
        template: {
          apiVersion: "v1",
          kind: "Secret",
          metadata: { name: "payment" },
          stringData: { key: '${{ secrets["payment-key"] }}' },
        },
      },
    ],
    rollout: {
      stages: [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } }, soak: "1s" }, {
        name: "fleet",
        manual: true,
      }],
    },
  }));
}

Deno.test("a good revision rolls through canary and fleet, a bad one stops and is undone, and a cluster that was offline goes straight to the good one", async (test) => {
  await using stack = new AsyncDisposableStack();
  let hub = stack.use(await startHubProcess());
  const cli = async (args: string, stdin?: string, code = 0) => {
    const output = await hub.cli(args.split(" "), { stdin });
    assert.equal(output.code, code, `farspoke ${args}:\n${output.stdout}${output.stderr}`);
    return output.stdout;
  };
  const clusters = [
    clusterOf("canary", { ring: "canary" }, { values: { tills: 1 } }),
    clusterOf("shop", {}, { values: { tills: 2 } }),
    clusterOf("away", {}, { values: { tills: 3 } }),
  ];
  await cli("apply -f -", clusters.map((cluster) => JSON.stringify(cluster)).join("\n"));
  await cli("secret set payment-key -f -", "hush\n");
  const sites: Site[] = [];
  for (const { metadata: { name } } of clusters) {
    const token = (await cli(`token create --cluster ${name}`)).trim();
    sites.push(stack.use(await startSite({ agent: ["--join", token] })));
    await waitUntil(async () => (await hub.call("getCluster", { name })).health === "Ready");
  }
  const [canary, shop, away] = sites as [Site, Site, Site];
  const dataOf = async (site: Site) => (await site.find(CONFIG))?.data;
  await away.agent.kill();
  await waitUntil(async () => (await hub.call("getCluster", { name: "away" })).state === "Offline");

  await test.step("good revisions pass the canary, wait, and reach the fleet", async () => {
    for (const version of ["first", "good"]) {
      const before = await dataOf(shop);
      await cli("apply -f -", baseline(version));
      await hub.rollout("baseline", { phase: "AwaitingPromotion" });
      assert.deepEqual([await dataOf(canary), await dataOf(shop)], [{ version, tills: "1" }, before]);
      await cli("rollout promote baseline --wait");
      assert.deepEqual(await dataOf(shop), { version, tills: "2" });
    }
    assert.equal(atob((await shop.get(SECRET)).data.key), "hush");
  });

  const file = join(stack.use(await scratchDirectory()).path, "hub.backup");
  await cli(`backup ${file}`);

  await test.step("a bad revision stops at the canary, and is undone", async () => {
    const writes = await shop.writes({ resource: "configmaps", name: "site" });
    await cli("apply -f - --wait", baseline("bad", "${{ cluster.values.tils }}"), 1);
    await hub.rollout("baseline", { phase: "Failed", message: "canary failed" });
    assert.match(await cli("describe cluster canary"), /tils/);
    await cli("rollout undo baseline --wait");
    await hub.target("canary", "baseline", { state: "Ready", appliedRevision: 4 });
    assert.deepEqual(await dataOf(canary), { version: "good", tills: "1" });
    assert.deepEqual(await shop.writes({ resource: "configmaps", name: "site" }), writes);
  });

  await test.step("the cluster that was offline throughout gets only the good revision", async () => {
    await hub.target("away", "baseline", { state: "Stale" });
    await away.startAgent([], { stateDir: away.agent.stateDir });
    await hub.target("away", "baseline", { state: "Ready", appliedRevision: 4 });
    assert.deepEqual(await dataOf(away), { version: "good", tills: "3" });
    assert.equal((await away.writes({ resource: "configmaps", name: "site" })).length, 1);
  });

  await test.step("a hub restored from before all that changes no cluster until the next apply (case 30)", async () => {
    await cli("apply -f -", baseline("later"));
    await hub.rollout("baseline", { phase: "AwaitingPromotion" });
    await hub.kill();
    const stateDir = `${file}.state`;
    await cli(`restore ${file} --state-dir ${stateDir}`);
    hub = stack.use(await startHubProcess([], { stateDir, port: hub.port }));
    await hub.target("canary", "baseline", { state: "Ahead", deliveredRevision: 5 });
    await waitUntil(async () => (await hub.call("getRestore", {})).unheard.length === 0);
    await cli(`restore --confirm --state-dir ${stateDir}`);
    await hub.target("shop", "baseline", { state: "Ready" });
    assert.deepEqual((await Promise.all(sites.map(dataOf))).map(({ version }) => version), [
      "later",
      "good",
      "good",
    ]);

    await cli("apply -f -", baseline("newest"));
    await hub.rollout("baseline", { phase: "AwaitingPromotion", revision: 6 });
    await cli("rollout promote baseline --wait");
    for (const site of sites) assert.equal((await dataOf(site)).version, "newest");
  });
});
