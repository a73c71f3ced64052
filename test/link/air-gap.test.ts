/** A real agent and a real hub that share nothing but files. */
import assert from "node:assert/strict";
import { cp, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isAgentFileName, isHubFileName } from "../../src/link/sync-file.ts";
import { decodeJoinToken } from "../../src/link/token.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess, type TestHub } from "../support/hub.ts";
import { scratchDirectory } from "../support/process.ts";
import { Edge, sharedSite } from "./edge.ts";

const site = await sharedSite();

async function cli(hub: TestHub, ...args: string[]) {
  const { code, stdout, stderr } = await hub.cli([...args, "-o", "json"]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout).items;
}

/** Carries the agent's file to the hub until `check` passes. */
function carryUp(hub: TestHub, directory: string, check: () => Promise<unknown>) {
  return waitUntil(async () => {
    await cli(hub, "sync", "import", directory);
    await check();
  });
}

function shows(hub: TestHub, name: string, fields: object) {
  return async () => {
    const [target] = (await hub.call("getCluster", { name })).targets;
    assert.deepEqual(target, { ...target, ...fields });
  };
}

Deno.test("enrolment, deliveries and status go by file, and files lost, repeated or late do no harm", async () => {
  await using hub = await startHubProcess();
  await using scratch = await scratchDirectory();
  await using edge = new Edge(site, "gap");
  const at = (...names: string[]) => join(scratch.path, ...names);
  const [stick, down] = [at("stick"), "gap.to-agent.farspoke"];
  const token = await hub.joinToken();
  const flags = ["--join", token, "--sync-dir", stick];
  await edge.start(flags);
  await carryUp(hub, stick, () => hub.call("getCluster", { name: "gap" }));
  // The agent's drafts come and go beside its file.
  await cp(stick, at("up-0"), { recursive: true, filter: (path) => !path.endsWith(".tmp") });
  await hub.apply(clusterOf("gap", {}, { offlineAfter: "720h" }));

  for (const version of ["canary-1", "canary-2", "canary-3"]) {
    await hub.apply(placementOf("app", { resources: edge.resources(version) }));
    await cli(hub, "sync", "export", "--out", at(version));
  }
  assert.doesNotMatch(await readFile(at("canary-3", down), "utf8"), /canary/);
  // The first is lost, the second comes late, and the third comes twice, once cut short.
  await writeFile(at("stick", down), (await readFile(at("canary-3", down))).subarray(0, -20));
  await edge.logged("cut short");
  await cp(at("canary-3", down), at("stick", down));
  await edge.runs("canary-3");
  await cp(at("canary-2", down), at("stick", down));
  await cp(at("canary-3", down), at("stick", "gap.to-agent (1).farspoke"));
  await cp(
    new URL("fixtures/shop-412.to-agent.farspoke", import.meta.url),
    at("stick", "shop-412.to-agent.farspoke"),
  );
  await carryUp(hub, stick, shows(hub, "gap", { state: "Ready", appliedRevision: 3 }));
  assert.ok(
    !(await readFile(join(edge.agent.stateDir, "identity.json"), "utf8")).includes(
      decodeJoinToken(token).secret,
    ),
  );

  assert.equal((await cli(hub, "sync", "import", at("up-0")))[0].outcome, "AlreadySeen");
  await shows(hub, "gap", { state: "Ready", appliedRevision: 3 })();

  await hub.call("deletePlacement", { name: "app" });
  await cli(hub, "sync", "export", "--out", stick);
  await edge.runs(undefined);
  await cp(at("canary-3", down), at("stick", down));
  await edge.restart(flags);
  await carryUp(hub, stick, async () => {
    const events = await edge.events(hub);
    assert.equal(events.filter(({ reason }) => reason === "AgentStarted").length, 2);
    const told = events.filter(({ reason }) => ["Delivered", "Removed", "JournalGap"].includes(reason));
    assert.deepEqual(told.map(({ reason }) => reason), ["Delivered", "Removed"]);
    await assert.rejects(hub.call("getPlacement", { name: "app" }), { reason: "NotFound" });
  });
  assert.equal(await site.find(edge.bundle()), undefined);
  await waitUntil(async () => {
    const names = await readdir(stick);
    const counts = [names.filter(isAgentFileName).length, names.filter(isHubFileName).length, names.length];
    assert.deepEqual(counts, [1, 3, 4]);
  });

  await rename(stick, at("pulled"));
  await waitUntil(async () => (await readdir(stick)).some(isAgentFileName));
});

Deno.test("with --once, one run takes in a file, applies it and writes the answer", async () => {
  await using hub = await startHubProcess();
  await using scratch = await scratchDirectory();
  await using edge = new Edge(site, "visit");
  const [stick, stateDir] = [join(scratch.path, "stick"), join(scratch.path, "state")];
  const visit = async (...flags: string[]) => {
    const { code, stderr } =
      await (await edge.start(["--once", "--sync-dir", stick, ...flags], { stateDir, ready: false })).exited;
    assert.equal(code, 0, stderr);
    return await cli(hub, "sync", "import", stick);
  };
  assert.equal((await visit("--join", await hub.joinToken()))[0].outcome, "Enrolled");
  await hub.apply(placementOf("app", { resources: edge.resources("1") }));
  await cli(hub, "sync", "export", "--out", stick);
  await visit();
  assert.equal(await edge.version(), "1");
  await shows(hub, "visit", { state: "Ready", appliedRevision: 1 })();
});
