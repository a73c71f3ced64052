/** Reports of the fields that other managers add to a managed object. */
import assert from "node:assert/strict";
import { ANNOTATION } from "../../src/api/names.ts";
import { waitUntil } from "../support/wait-until.ts";
import { placementOf, startTestHub } from "../support/hub.ts";
import { annotated, bundle, forcePass, readyMessage } from "../support/objects.ts";
import { type LiveObject, startSite } from "../support/site.ts";
import {
  createContainerPatch,
  createWorkload,
  deployBundle,
  getContainer,
  patchWithKubectl,
} from "./fixtures.ts";

const hub = await startTestHub();
const testCluster = await startSite({
  audit: false,
  agent: ["--name", "shop", "--join", await hub.joinToken()],
});
Deno.test.afterAll(async () => {
  await testCluster.stop();
  await hub.stop();
});

const COMMAND = ["sleep", "infinity"];

/** Deploys the Deployment `name` with a Bundle of the same name. */
async function deployWorkload(name: string): Promise<{ owner: LiveObject; deployment: LiveObject }> {
  const deployment = createWorkload(name);
  return { owner: await deployBundle(testCluster, name, [deployment]), deployment };
}

function addCommand(deployment: LiveObject): Promise<void> {
  return patchWithKubectl(testCluster, deployment, createContainerPatch({ command: COMMAND }));
}

/** Waits until `owner` is Ready and reports only the added `command`. Returns the message of Ready. */
function waitForCommandReport(owner: LiveObject, deployment: LiveObject): Promise<string> {
  return waitUntil(async () => {
    const live = await testCluster.ready(owner);
    const { foreignFields } = live.status;
    const fields: string[] = foreignFields?.[0]?.fields ?? [];
    const object = `Deployment/default/${deployment.metadata.name}`;
    assert.deepEqual(foreignFields, [{ object, manager: "kubectl-patch", fields }]);
    assert.ok(fields.length > 0 && fields.every((path) => path.includes("command")), `fields is ${fields}`);
    assert.match(readyMessage(live), /command/);
    assert.match(readyMessage(live), /kubectl-patch/);
    return readyMessage(live);
  });
}

Deno.test("a command that kubectl patch adds survives an update of the manifest", async () => {
  const { deployment } = await deployWorkload("kept");
  await addCommand(deployment);
  await deployBundle(testCluster, "kept", [
    createWorkload("kept", { container: { image: "example.com/app:2" } }),
  ]);
  const { image, command } = getContainer(await testCluster.get(deployment));
  assert.deepEqual([image, command], ["example.com/app:2", COMMAND]);
});

Deno.test("a command that kubectl patch adds is reported until it is removed", async () => {
  const { owner, deployment } = await deployWorkload("reported");
  const initialMessage = readyMessage(await testCluster.ready(owner));
  await addCommand(deployment);
  await waitForCommandReport(owner, deployment);
  assert.deepEqual(getContainer(await testCluster.get(deployment)).command, COMMAND);

  await patchWithKubectl(testCluster, deployment, createContainerPatch({ command: null }));
  await waitUntil(async () => {
    const live = await testCluster.ready(owner);
    assert.deepEqual([live.status.foreignFields, readyMessage(live)], [undefined, initialMessage]);
  });
});

Deno.test("the hub's target view has the Bundle's message about a foreign field", async () => {
  const deployment = annotated(createWorkload("placed"), { [ANNOTATION.skipHealthCheck]: "true" });
  await hub.apply(
    placementOf("placed", {
      resources: [{ manifest: { ...deployment, metadata: { ...deployment.metadata } } }],
    }),
  );
  await hub.target("shop", "placed", { state: "Ready" });
  await addCommand(deployment);
  const message = await waitForCommandReport(bundle("placed", {}), deployment);
  await hub.target("shop", "placed", { state: "Ready", message });
});

/** Creates the kubectl arguments of each routine change to `target`. */
const UNREPORTED_CHANGES: Record<string, (target: string) => string[]> = {
  scale: (target) => ["scale", target, "--replicas=7"],
  restart: (target) => ["rollout", "restart", target],
  label: (target) => ["label", target, "team=shop"],
  annotate: (target) => ["annotate", target, "team=shop"],
  patch: (target) => ["patch", target, '--patch={"metadata":{"labels":{"a":"1"},"annotations":{"b":"2"}}}'],
};

for (const [name, createArguments] of Object.entries(UNREPORTED_CHANGES)) {
  const args = createArguments(`deployment/${name}`);
  Deno.test(`kubectl ${args.join(" ")} is not reported`, async () => {
    const { owner } = await deployWorkload(name);
    const initialMessage = readyMessage(await testCluster.ready(owner));
    await testCluster.plane.kubectl(args);
    const live = await forcePass(testCluster, owner);
    assert.deepEqual([live.status.foreignFields, readyMessage(live)], [undefined, initialMessage]);
  });
}

Deno.test("a report omits the routine changes to the same object", async () => {
  const { owner, deployment } = await deployWorkload("mixed");
  for (const createArguments of Object.values(UNREPORTED_CHANGES)) {
    await testCluster.plane.kubectl(createArguments("deployment/mixed"));
  }
  await addCommand(deployment);
  await waitForCommandReport(owner, deployment);
});
