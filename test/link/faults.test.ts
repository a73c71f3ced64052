/** A real agent and a real hub, with the link, the processes, the clock and the disk going wrong. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { chmod, cp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { decodeJoinToken } from "../../src/link/token.ts";
import { waitUntil } from "../support/wait-until.ts";
import { BINARY, ensureBinary, runFarspoke } from "../support/farspoke.ts";
import { clusterOf, placementOf, startHubProcess, type TestHub } from "../support/hub.ts";
import { scratchDirectory } from "../support/process.ts";
import { startRelay } from "../support/relay.ts";
import type { AgentOptions } from "../support/site.ts";
import { Edge, sharedSite } from "./edge.ts";

const site = await sharedSite();

async function rollOut(hub: TestHub, edge: Edge, version: string): Promise<void> {
  const [change] = await hub.apply(placementOf("app", { resources: edge.resources(version) }));
  await edge.runs(version);
  await hub.target(edge.name, "app", { state: "Ready" });
  assert.ok(change?.revision);
}

async function joined(
  hub: TestHub,
  name: string,
  flags: string[] = [],
  options?: AgentOptions,
): Promise<Edge> {
  const edge = new Edge(site, name);
  await edge.start(["--join", await hub.joinToken(), ...flags], options);
  await rollOut(hub, edge, "1");
  return edge;
}

/** Makes the agent write an entry to its journal. */
async function causeRepair(edge: Edge): Promise<void> {
  const version = await edge.version();
  await site.delete(edge.configMap);
  await edge.runs(version);
}

async function metric(edge: Edge, name: string): Promise<number> {
  const text = await (await fetch(`${edge.agent.url}/metrics`)).text();
  return Number(text.split("\n").find((line) => line.startsWith(`${name} `))?.split(" ")[1]);
}
const backlog = (edge: Edge) => metric(edge, "farspoke_agent_journal_entries");

function clusterIs(hub: TestHub, edge: Edge, state: string) {
  return waitUntil(async () => {
    const cluster = await hub.call("getCluster", { name: edge.name });
    assert.equal(cluster.state, state);
    return cluster;
  });
}

function warns(hub: TestHub, edge: Edge, reason: string) {
  return waitUntil(async () => {
    const { warnings } = await hub.call("getCluster", { name: edge.name });
    return warnings.find((warning) => warning.reason === reason) ?? assert.fail(JSON.stringify(warnings));
  });
}

/** The agent's entries at the hub, checked to count up by one in each epoch with no gap. */
async function wholeJournal(hub: TestHub, edge: Edge) {
  // An agent that has yet to open its journal shows no backlog either.
  await waitUntil(async () => await metric(edge, 'farspoke_agent_link_state{state="online"}') === 1);
  const events = await waitUntil(async () => {
    assert.equal(await backlog(edge), 0);
    const events = await edge.events(hub);
    assert.equal(await backlog(edge), 0, "an entry that came meanwhile is not acknowledged yet");
    return events;
  });
  assert.deepEqual(events.filter(({ reason }) => reason === "JournalGap"), []);
  const entries = events.filter(({ source }) => source === "agent");
  for (const epoch of Map.groupBy(entries, ({ epoch }) => epoch).values()) {
    assert.deepEqual(epoch.map(({ sequence }) => sequence), epoch.map((_, index) => index + 1));
  }
  return entries;
}

Deno.test("the token is erased, and the identity serves a restart, a new pod and a standby", async () => {
  await using hub = await startHubProcess();
  await using edge = new Edge(site, "identity");
  const token = await hub.joinToken();
  await edge.start(["--join", token]);
  await rollOut(hub, edge, "1");
  const { keyId } = await clusterIs(hub, edge, "Online");
  const file = await readFile(join(edge.agent.stateDir, "identity.json"), "utf8");
  const mirror = await site.get({
    apiVersion: "v1",
    kind: "Secret",
    namespace: edge.name,
    name: "farspoke-identity",
  });
  assert.equal(atob(mirror.data["identity.json"]), file);
  assert.ok(!(file + edge.agent.logs).includes(decodeJoinToken(token).secret));

  await edge.restart(["--join", token]);
  await rollOut(hub, edge, "2");
  const leader = await edge.restart(["--join", token], { stateDir: undefined });
  await rollOut(hub, edge, "3");
  await edge.start();
  await leader.kill("SIGTERM");
  await rollOut(hub, edge, "4");
  const after = await clusterIs(hub, edge, "Online");
  assert.deepEqual([after.keyId, after.warnings], [keyId, []]);
});

Deno.test("a revoked agent keeps what it runs, and a new token gives it a new key", async () => {
  await using hub = await startHubProcess();
  await using edge = await joined(hub, "revoked");
  const { keyId } = await clusterIs(hub, edge, "Online");
  await hub.call("revokeCluster", { name: edge.name });
  await edge.logged("the hub refused this agent");
  await causeRepair(edge);
  await edge.restart(["--join", await hub.joinToken({ cluster: edge.name, replace: true })]);
  assert.notEqual((await clusterIs(hub, edge, "Online")).keyId, keyId);
  await rollOut(hub, edge, "2");
});

Deno.test("a paused revision is not applied when the window opens, and arrives after the resume", async () => {
  await using hub = await startHubProcess();
  await using edge = await joined(hub, "paused");
  const window = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, duration: "1h" };
  await hub.apply(
    clusterOf(edge.name, {}, { window }),
    placementOf("app", { resources: edge.resources("2") }),
  );
  await hub.target(edge.name, "app", { reason: "Window" });
  assert.equal((await hub.cli(["rollout", "pause", "app"])).code, 0);
  await hub.target(edge.name, "app", { reason: "RolloutPaused" });
  await hub.apply(clusterOf(edge.name), placementOf("marker"));
  await hub.target(edge.name, "marker", { state: "Ready" });
  assert.equal(await edge.version(), "1");
  assert.equal((await hub.cli(["rollout", "resume", "app"])).code, 0);
  await edge.runs("2");
});

Deno.test("an agent whose kubeconfig is rejected tells the hub why, and a clone of it is refused", async () => {
  await using hub = await startHubProcess();
  await using scratch = await scratchDirectory();
  await using edge = await joined(hub, "rejected");
  const kubeconfigPath = join(scratch.path, "kubeconfig");
  await writeFile(
    kubeconfigPath,
    (await readFile(site.plane.kubeconfigPath, "utf8")).replace("https://", "http://"),
  );
  const { stateDir } = await edge.restart([], { kubeconfigPath, ready: false });
  await warns(hub, edge, "KubeConfigInsecureTLSNotAllowed");

  const clone = join(scratch.path, "clone");
  await cp(stateDir, clone, { recursive: true });
  await edge.start([], { kubeconfigPath, stateDir: clone, ready: false });
  await edge.logged("DuplicateIdentity");
  await warns(hub, edge, "DuplicateIdentity");
  await edge.agent.kill();
  await cp(site.plane.kubeconfigPath, kubeconfigPath);
  await hub.apply(placementOf("app", { resources: edge.resources("2") }));
  await waitUntil(async () => await edge.version() === "2");
});

Deno.test("both ends notice traffic that is dropped in silence, and the link returns (case 27)", async () => {
  await using hub = await startHubProcess();
  using relay = await startRelay(hub.port);
  await using edge = await joined(hub, "silence", ["--hub-url", relay.url, "--heartbeat", "2s"]);
  relay.swallow = { up: true, down: true };
  await edge.logged("HeartbeatTimeout");
  assert.match((await clusterIs(hub, edge, "Offline")).lastDrop!.reason, /heartbeat/i);
  relay.swallow = { up: false, down: false };
  relay.cut();
  await rollOut(hub, edge, "2");
});

Deno.test("with the link cut before an acknowledgement and either end killed, every entry arrives once (case 28)", async () => {
  await using hub = await startHubProcess();
  using relay = await startRelay(hub.port);
  const flags = ["--hub-url", relay.url];
  await using edge = await joined(hub, "once", flags);
  const kills = { agent: () => edge.restart(flags), hub: () => hub.kill().then(hub.start) };
  for (const kill of Object.values(kills)) {
    for (const way of ["down", "up"] as const) {
      const before = await wholeJournal(hub, edge);
      relay.swallow[way] = true;
      await causeRepair(edge);
      await waitUntil(async () => await backlog(edge) > 0);
      if (way === "down") {
        await waitUntil(async () =>
          (await edge.events(hub)).filter(({ epoch }) => epoch).length > before.length
        );
      }
      const unacknowledged = await backlog(edge);
      relay.swallow[way] = false;
      relay.cutAfterBytes = 0;
      relay.cut();
      await kill();
      relay.cutAfterBytes = Infinity;
      assert.ok((await wholeJournal(hub, edge)).length >= before.length + unacknowledged);
    }
  }
});

Deno.test("a hub that comes back empty removes nothing, and a rejoin keeps the Bundles (case 30)", async () => {
  await using old = await startHubProcess();
  await using edge = await joined(old, "empty");
  await rollOut(old, edge, "2");
  const { uid } = (await site.get(edge.configMap)).metadata;
  await old.kill();
  await using hub = await startHubProcess([], { port: old.port });
  await edge.logged("cannot reach the hub");
  await causeRepair(edge);
  const repaired = (await site.get(edge.configMap)).metadata.uid;
  assert.notEqual(repaired, uid);

  await edge.restart(["--join", await hub.joinToken()]);
  await hub.apply(placementOf("other"));
  await hub.target(edge.name, "other", { state: "Ready" });
  assert.equal(await edge.version(), "2");
  await rollOut(hub, edge, "3");
  assert.equal((await site.get(edge.configMap)).metadata.uid, repaired);
});

Deno.test("a hub from an old backup neither removes nor rolls back, and its next apply arrives (case 30)", async () => {
  await using scratch = await scratchDirectory();
  const [backup, stateDir] = [join(scratch.path, "backup"), join(scratch.path, "restored")];
  await using old = await startHubProcess();
  await using edge = await joined(old, "backup");
  assert.equal((await runFarspoke(["backup", backup, "--state-dir", old.stateDir])).code, 0);
  await rollOut(old, edge, "2");
  await rollOut(old, edge, "3");
  await old.apply(placementOf("later"));
  await old.target(edge.name, "later", { state: "Ready" });
  await old.kill();

  assert.equal((await runFarspoke(["restore", backup, "--state-dir", stateDir])).code, 0);
  await using hub = await startHubProcess([], { stateDir, port: old.port });
  await hub.target(edge.name, "app", { state: "Ahead" });
  await hub.call("confirmRestore", {});
  await hub.apply(placementOf("other"));
  await hub.target(edge.name, "other", { state: "Ready" });
  assert.equal(await edge.version(), "3");
  await site.get(edge.bundle("later"));
  await rollOut(hub, edge, "4");
});

Deno.test("with the hub down, a restarted agent restores a deleted object, and tells the hub later (case 31)", async () => {
  await using hub = await startHubProcess();
  await using edge = await joined(hub, "alone");
  const [first] = await wholeJournal(hub, edge);
  await hub.kill();
  await edge.agent.kill();
  await site.delete(edge.configMap);
  await edge.restart();
  await edge.runs("1");
  await causeRepair(edge);
  await hub.start();
  const missed = (await wholeJournal(hub, edge)).filter(({ epoch }) => epoch !== first!.epoch);
  assert.equal(missed[0]?.reason, "AgentStarted");
  assert.ok(
    missed.some(({ resource, late }) => resource === "Bundle/alone/app" && late),
    JSON.stringify(missed),
  );
});

Deno.test("a clock that is hours off, and steps back, upsets neither liveness nor the journal's order (case 32)", async () => {
  await using hub = await startHubProcess();
  await using edge = new Edge(site, "clock");
  await edge.start(["--join", await hub.joinToken(), "--heartbeat", "3s"], await edge.clock(5 * 3_600_000));
  await rollOut(hub, edge, "1");
  await edge.clock(-5 * 3_600_000);
  await rollOut(hub, edge, "2");
  const delivered = (await wholeJournal(hub, edge)).filter(({ reason }) => reason === "Delivered");
  assert.deepEqual(delivered.map(({ message }) => message.split(" ")[1]), ["1", "2"]);
  assert.ok(delivered[1]!.time < delivered[0]!.time);

  const sent = () => metric(edge, 'farspoke_agent_link_bytes_total{direction="sent"}');
  for (let beats = 0, last = await sent(); beats < 3; beats++, last = await sent()) {
    await waitUntil(async () => await sent() > last);
  }
  assert.ok(Math.abs(Date.parse((await clusterIs(hub, edge, "Online")).lastSeen!) - Date.now()) < 3_600_000);
  assert.doesNotMatch(edge.agent.logs, /lost the link/);
});

Deno.test("a corrupt state directory is set aside, reported, and shown as a gap (case 33)", async () => {
  await using hub = await startHubProcess();
  await using edge = await joined(hub, "corrupt");
  await edge.agent.kill();
  const file = (name: string) => join(edge.agent.stateDir, name);
  await rm(file("journal.db-wal"));
  for (const name of ["journal.db", "identity.json"]) await writeFile(file(name), "rubbish".repeat(1000));
  await edge.restart();
  await rollOut(hub, edge, "2");
  await edge.shows(hub, "JournalCorrupt");
  await edge.shows(hub, "JournalGap");
  assert.ok(existsSync(file("journal.db.corrupt")));
});

Deno.test("with a read-only state directory work goes on, the cause is reported, and a gap shows (case 33)", async () => {
  await using hub = await startHubProcess();
  await using edge = await joined(hub, "read-only");
  await edge.agent.kill("SIGTERM");
  const { stateDir } = edge.agent;
  await chmod(join(stateDir, "journal.db"), 0o400);
  await chmod(stateDir, 0o500);
  await ensureBinary();
  // Modes bind root only once it has given up overriding them.
  await edge.restart([], {
    from: Deno.uid() === 0 ? ["setpriv", "--bounding-set=-dac_override", BINARY] : [BINARY],
  });
  await rollOut(hub, edge, "2");
  assert.match((await warns(hub, edge, "StateDirUnusable")).message, /readonly|unable to open/);
  await edge.shows(hub, "JournalGap");
  await chmod(stateDir, 0o700);
});

Deno.test("when the state directory fills up work goes on, and what a restart loses shows as a gap (case 33)", async () => {
  await using hub = await startHubProcess();
  await ensureBinary();
  const limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 400; exec "$0" "$@"', BINARY];
  await using edge = await joined(hub, "full", [], { from: limited });
  for (let version = 2; !edge.agent.logs.includes("StateDirUnusable"); version++) {
    assert.ok(version < 100, "The journal never filled up");
    await rollOut(hub, edge, `${version}`);
  }
  await edge.shows(hub, "StateDirUnusable");
  await causeRepair(edge);
  await wholeJournal(hub, edge);
  await edge.restart();
  await edge.shows(hub, "JournalGap");
});
