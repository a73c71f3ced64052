/** Hooks and Jobs on a real node. */
import assert from "node:assert/strict";
import { waitUntil } from "../support/wait-until.ts";
import { createDeployment, createJob, startNodeSite } from "../support/node/mod.ts";
import {
  annotated,
  configMap,
  forcePass,
  notReady,
  readyMessage,
  serviceAccount,
} from "../support/objects.ts";
import {
  applyBundle,
  createGreeter,
  createHook,
  deployBundle,
  listStarts,
  readOutputs,
  waitForMessage,
} from "./revisions.ts";

const site = await startNodeSite({ agent: [] });
Deno.test.afterAll(() => site.stop());

const createApp = (name, value) =>
  createDeployment(`default/${name}`, { container: createGreeter({ env: [{ name: "GREETING", value }] }) });
/** A script that runs until `finishJob` is called. */
const WAIT_SCRIPT = "until test -e /tmp/done; do sleep 0.1; done";
const finishJob = (name) =>
  waitUntil(() =>
    site.plane.kubectl([
      "exec",
      `job/${name}`,
      "--",
      "sh",
      "-c",
      "(sleep 0.5; touch /tmp/done) >/dev/null 2>&1 &",
    ])
  );

async function restartAgent(whileDown = () => {}) {
  await site.agent.kill();
  await whileDown();
  await site.startAgent([], { stateDir: site.agent.stateDir });
}

Deno.test("hooks run in Helm's order: install hooks once, and upgrade hooks at each later revision", async () => {
  const account = annotated(serviceAccount("default/order-account"), {
    "helm.sh/hook": "pre-install",
    "helm.sh/hook-delete-policy": "hook-succeeded",
    "helm.sh/hook-weight": "-10",
  });
  const hooks = [
    createHook("order-a-heavy", "pre-install", "true", {
      weight: "10",
      podSpec: { serviceAccountName: "order-account" },
    }),
    createHook("order-c", "pre-install", "true", { weight: "2", policy: "hook-succeeded" }),
    createHook("order-b", "pre-install", "true", { weight: "2" }),
    createHook("order-installed", "post-install"),
    createHook("order-migrate", "pre-upgrade"),
    createHook("order-upgraded", "post-upgrade", "true", { spec: { ttlSecondsAfterFinished: 0 } }),
    createHook("order-never", "test, pre-delete"),
    createHook("order-rollback", "pre-rollback"),
    account,
  ];
  const owner = await deployBundle(site, "order", [createApp("order-app", "1"), ...hooks]);
  const installed = ["order-b", "order-c", "order-a-heavy", "order-app", "order-installed"];
  assert.deepEqual(await listStarts(site, "order-"), installed);
  assert.match(readyMessage(owner), /left out: Job\/default\/order-never/);
  assert.deepEqual(
    await Promise.all([account, hooks[1], hooks[2]].map(async (hook) => !!await site.find(hook))),
    [false, false, true],
  );

  for (const version of ["2", "3"]) {
    await deployBundle(site, "order", [createApp("order-app", version), ...hooks]);
  }
  await restartAgent();
  await forcePass(site, owner);
  const upgraded = ["order-migrate", "order-app", "order-upgraded"];
  assert.deepEqual(await listStarts(site, "order-"), [...installed, ...upgraded, ...upgraded]);
});

Deno.test("post hooks wait for healthy pods, and post-install is still due after a broken first revision", async () => {
  const hooks = [createHook("late-install", "post-install"), createHook("late-upgrade", "post-upgrade")];
  const owner = await applyBundle(site, "late", [createApp("late-app", "broken"), ...hooks]);
  await notReady(site, owner, "Progressing");
  await deployBundle(site, "late", [createApp("late-app", "2"), ...hooks]);
  assert.deepEqual(await listStarts(site, "late-"), ["late-app", "late-app", "late-install"]);
});

Deno.test("a failed pre hook leaves the running revision serving and repaired, and going back runs no hook", async () => {
  const settings = configMap("default/failing-settings");
  const createRevision = (
    version,
    script,
  ) => [createApp("failing-app", version), settings, createHook("failing-migrate", "pre-upgrade", script)];
  await deployBundle(site, "failing", createRevision("1", "true"));
  const owner = await applyBundle(
    site,
    "failing",
    createRevision("2", "echo no such table > /dev/termination-log; exit 42"),
  );
  const failed = await site.condition(owner, "Stalled", { reason: "HookFailed" });
  assert.match(
    readyMessage(failed),
    /Job\/default\/failing-migrate: the pre-upgrade hook failed: .*42.*no such table/,
  );
  await site.delete(settings);
  await site.appears(settings);
  await restartAgent();
  await forcePass(site, owner);
  assert.deepEqual(await readOutputs(site, "failing-app"), ["1"]);

  await deployBundle(site, "failing", createRevision("1", "true"));
  assert.deepEqual(await listStarts(site, "failing-"), ["failing-app", "failing-migrate"]);
});

Deno.test("a failed hook runs again once it is deleted by hand, but not after its own delete policy", async () => {
  const kept = createHook("retry-kept", "pre-install", "false");
  const deleted = createHook("retry-deleted", "pre-install", "false", { policy: "hook-failed" });
  const owners = [
    await applyBundle(site, "retry-kept", [kept]),
    await applyBundle(site, "retry-deleted", [deleted]),
  ];
  for (const owner of owners) await notReady(site, owner, "HookFailed");
  await site.gone(deleted);
  await site.delete(kept);
  await waitUntil(async () => assert.equal((await listStarts(site, "retry-kept")).length, 2));
  await forcePass(site, owners[1]);
  assert.deepEqual(await listStarts(site, "retry-deleted"), ["retry-deleted"]);
});

Deno.test("a hook and a Job that end and expire while the agent is down do not run again", async () => {
  const spec = { ttlSecondsAfterFinished: 0 };
  const [hook, job] = [
    createHook("down-hook", "pre-install", WAIT_SCRIPT, { spec }),
    createJob("default/down-job", WAIT_SCRIPT, { spec }),
  ];
  const owners = [
    await applyBundle(site, "down-hook", [hook, configMap("default/down")]),
    await applyBundle(site, "down-job", [job]),
  ];
  await notReady(site, owners[0], "HookRunning");
  await notReady(site, owners[1], "Progressing");
  assert.equal((await site.get(job)).spec.ttlSecondsAfterFinished, 0);
  assert.equal(await site.find(configMap("default/down")), undefined);
  await restartAgent(async () => {
    for (const running of [hook, job]) await finishJob(running.metadata.name);
    for (const running of [hook, job]) await site.gone(running);
  });
  for (const owner of owners) await site.ready(owner);
  assert.deepEqual((await listStarts(site, "down-")).sort(), ["down-hook", "down-job"]);
});

Deno.test("a Job runs once for each distinct spec, with or without a time to live", async () => {
  const createJobs = (version, annotations) => [
    createJob("default/once-expiring", `echo ${version}`, {
      annotations,
      spec: { ttlSecondsAfterFinished: 0 },
    }),
    createJob("default/once-staying", `echo ${version}`, { annotations }),
  ];
  const countRuns = async () =>
    (await site.writes({ resource: "jobs", code: 201 })).filter(({ name }) => name.startsWith("once-"))
      .length;
  await deployBundle(site, "once", createJobs(1));
  await site.gone(createJobs(1)[0]);
  await deployBundle(site, "once", createJobs(1, { note: "only metadata differs" }));
  assert.equal(await countRuns(), 2);
  await deployBundle(site, "once", createJobs(2));
  assert.equal(await countRuns(), 4);
  await deployBundle(site, "once", createJobs(1));
  assert.equal(await countRuns(), 4);
});

Deno.test("a changed Job is replaced once the old one has ended", async () => {
  const owner = await applyBundle(site, "busy", [createJob("default/busy", WAIT_SCRIPT)]);
  const { uid } = (await site.appears(createJob("default/busy", ""))).metadata;
  await applyBundle(site, "busy", [createJob("default/busy", "echo new")]);
  await notReady(site, owner, "WaitingForJob");
  assert.equal((await site.get(createJob("default/busy", ""))).metadata.uid, uid);
  await finishJob("busy");
  await site.ready(owner);
  await waitUntil(async () => assert.deepEqual(await readOutputs(site, "busy"), ["new"]));
});

Deno.test("a Job or hook whose image cannot be pulled does not hold up its correction", async () => {
  const typo = { container: { image: "localhost/mistyped:v1" } };
  const owners = [
    await applyBundle(site, "stuck-job", [createJob("default/stuck-job", "true", typo)]),
    await applyBundle(site, "stuck-hook", [createHook("stuck-hook", "pre-install", "true", typo)]),
  ];
  for (const owner of owners) await waitForMessage(site, owner, /ImagePullBackOff/);
  await deployBundle(site, "stuck-job", [createJob("default/stuck-job", "true")]);
  await deployBundle(site, "stuck-hook", [createHook("stuck-hook", "pre-install")]);
  assert.equal((await listStarts(site, "stuck-hook")).length, 2);
});

Deno.test("a failed Job runs again when the configuration that it reads changes, and not otherwise", async () => {
  const job = createJob("default/configured", "exit $CODE", {
    container: { envFrom: [{ configMapRef: { name: "code" } }] },
  });
  const owner = await applyBundle(site, "configured", [job, configMap("default/code", { CODE: "3" })]);
  await site.condition(owner, "Stalled", { reason: "Unhealthy" });
  await applyBundle(site, "configured", [
    job,
    configMap("default/code", { CODE: "3" }),
    configMap("default/unrelated"),
  ]);
  await site.condition(owner, "Stalled", { reason: "Unhealthy" });
  assert.equal((await listStarts(site, "configured")).length, 1);
  await deployBundle(site, "configured", [job, configMap("default/code", { CODE: "0" })]);
});

Deno.test("adopting a running release is an upgrade, and a release that is not adopted gets no hook", async () => {
  const hooks = [createHook("found-install", "pre-install"), createHook("found-upgrade", "pre-upgrade")];
  await site.apply(createApp("found-app", "1"), hooks[1]);
  const owner = await applyBundle(site, "found", [createApp("found-app", "1"), ...hooks]);
  await notReady(site, owner, "AlreadyExists");
  assert.deepEqual(await listStarts(site, "found-"), []);
  await deployBundle(site, "found", [createApp("found-app", "1"), ...hooks], { adopt: "Own" });
  assert.deepEqual(
    (await site.writes({ resource: "jobs", code: 201 })).map(({ name }) => name).filter((name) =>
      name.startsWith("found-")
    ),
    ["found-upgrade"],
  );
});
