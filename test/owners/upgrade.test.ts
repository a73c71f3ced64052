/** States that the last release left, in which upgrading the agent must change nothing. */
import assert from "node:assert/strict";
import {
  annotated,
  base64,
  bundle,
  configMap,
  crd,
  forcePass,
  manifests,
  notReady,
  object,
  secret,
} from "../support/objects.ts";
import { buildReleasedBinary } from "../support/released.ts";
import { startSite } from "../support/site.ts";

const site = await startSite({ agent: false });
Deno.test.afterAll(() => site.stop());
await site.startAgent([], { from: [await buildReleasedBinary()] });
const SKIP = { "farspoke.io/skip-health-check": "true" };
const createDeployment = (name, envFrom) =>
  annotated(
    object("apps/v1", "Deployment", `default/${name}`, {
      spec: {
        selector: { matchLabels: { app: name } },
        template: {
          metadata: { labels: { app: name } },
          spec: { containers: [{ name: "main", image: "app:1", envFrom }] },
        },
      },
    }),
    SKIP,
  );
const createHook = (name) => annotated(configMap(`default/${name}`), { "helm.sh/hook": "pre-upgrade" });

const wrapped = object("v1", "Secret", "default/wrapped", { data: { password: base64("value") + "\n" } });
const wrappedReader = createDeployment("wrapped", [{ secretRef: { name: "wrapped" } }]);
await site.apply(
  secret("farspoke-system/wrapped-source", {
    "all.yaml": [wrapped, wrappedReader].map((item) => JSON.stringify(item)).join("\n---\n"),
  }),
);
const [wrappedOwner] = await site.apply(bundle("wrapped", { secretRefs: [{ name: "wrapped-source" }] }));
const monitor = annotated(object("test.example.com/v1", "Monitor", "default/unserved"), SKIP);
const [unservedOwner] = await site.apply(
  bundle("unserved", {
    resources: manifests(createHook("unserved-hook"), createDeployment("unserved"), monitor),
  }),
);
const editedReader = createDeployment("edited", [{ configMapRef: { name: "edited" } }]);
const createEditedBundle = (value) =>
  bundle("edited", {
    resources: manifests(createHook("edited-hook"), configMap("default/edited", { value }), editedReader),
  });
const [editedOwner] = await site.apply(createEditedBundle("1"));
await site.ready(editedOwner);
await site.patch(configMap("default/edited"), {
  metadata: { annotations: { "farspoke.io/mode": "CreateOnly" } },
  data: { value: "local" },
});
await site.apply(createEditedBundle("2"));
await Promise.all([
  site.ready(wrappedOwner),
  notReady(site, unservedOwner, "KindNotFound"),
  site.ready(editedOwner),
]);
const getUid = async (name) => (await site.get(createHook(name))).metadata.uid;
const expectedUids = [await getUid("unserved-hook"), await getUid("edited-hook")];
await site.agent.kill();
await site.startAgent();
for (const owner of [wrappedOwner, unservedOwner, editedOwner]) await forcePass(site, owner);

Deno.test("after an upgrade, base64 with a newline restarts no workload", async () => {
  assert.equal((await site.get(wrappedReader)).metadata.generation, 1);
});
Deno.test("after an upgrade, a kind that is served late runs no hook", async () => {
  await site.apply(crd("Monitor"));
  await site.appears(monitor);
  assert.equal(await getUid("unserved-hook"), expectedUids[0]);
});
Deno.test("after an upgrade, a live CreateOnly annotation causes no restart and no hook", async () => {
  assert.deepEqual([(await site.get(editedReader)).metadata.generation, await getUid("edited-hook")], [
    1,
    expectedUids[1],
  ]);
});
