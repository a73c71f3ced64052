/** `hub`, `backup`, `restore` and `sync`: the commands that need a hub to themselves. */
import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { decodeJoinToken } from "../../src/link/token.ts";
import { agentFileName, hubFileName, sealAgentFile } from "../../src/link/sync-file.ts";
import { createAuthority } from "../support/authority.ts";
import { startConnectProxy } from "../support/connect-proxy.ts";
import { runFarspoke, startFarspoke } from "../support/farspoke.ts";
import { placementOf, startHubProcess } from "../support/hub.ts";
import { freePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";
import { directoryWith, exits, fails, stdoutOf } from "./expectations.ts";

for (const from of ["binary", "source"] as const) {
  Deno.test(`a hub in its default place is found with no flags, logs JSON, and stops on SIGTERM (${from})`, async () => {
    await using home = await directoryWith({});
    const options = { from, env: { XDG_STATE_HOME: home.path } };
    await using hub = await startFarspoke(["hub", "--listen", "127.0.0.1:0"], options);
    await hub.until(() => hub.logs.includes("listening"));
    assert.match((await exits(0, runFarspoke(["get", "clusters"], options))).stderr, /no clusters/);
    process.kill(hub.pid, "SIGTERM");
    const { stdout, stderr } = await exits(0, hub.exited);
    assert.equal(stdout, "");
    for (const line of stderr.trim().split("\n")) assert.equal(JSON.parse(line).level, "info");
    await fails(runFarspoke(["get", "clusters"], options), /Cannot reach the hub/);
  });
}

Deno.test("a hub that cannot start says why", async () => {
  await using hub = await startHubProcess();
  await using other = await directoryWith({});
  const start = (...flags: string[]) =>
    runFarspoke(["hub", "--state-dir", other.path, "--listen", `127.0.0.1:${hub.port}`, ...flags]);
  await fails(start(), /in use.*--listen/);
  await fails(start("--tls-cert", "cert.pem"), /go together/);
  await fails(start("--tls-cert", "cert.pem", "--tls-key", "key.pem"), /cert\.pem/);
  await fails(start("--behind-proxy"), /--url/);
  await fails(start("--database", "mysql://db"), /postgres:\/\//);
  const closed = `postgres://hub:canary@127.0.0.1:${freePort()}/hub`;
  assert.doesNotMatch(await fails(start("--database", closed), /ECONNREFUSED/), /canary/);
});

Deno.test("with --tls-cert the commands trust that certificate, and tokens carry no CA", async () => {
  const authority = await createAuthority();
  const { cert, key } = await authority.issue({ commonName: "hub", hosts: ["127.0.0.1"] });
  await using files = await directoryWith({ "tls.crt": cert + authority.cert, "tls.key": key });
  const flags = ["--tls-cert", "tls.crt", "--tls-key", "tls.key"];
  await using hub = await startHubProcess(flags, { cwd: files.path });
  const token = decodeJoinToken(await stdoutOf(hub.cli(["token", "create"])));
  assert.deepEqual([token.url, token.ca], [`https://127.0.0.1:${hub.port}`, undefined]);
});

Deno.test("with --behind-proxy the commands use plain HTTP on loopback, and tokens name the proxy", async () => {
  await using hub = await startHubProcess(["--behind-proxy", "--url", "https://hub.invalid/fleet"]);
  assert.equal((await fetch(`http://127.0.0.1:${hub.port}/healthz`)).status, 200);
  const token = decodeJoinToken(await stdoutOf(hub.cli(["token", "create"])));
  assert.deepEqual([token.url, token.ca], ["https://hub.invalid/fleet", undefined]);
});

Deno.test("with --database the state is in PostgreSQL, where a second hub and backup find it", async () => {
  await using postgres = await startPostgres();
  await using files = await directoryWith({});
  const flags = ["--database", await postgres.newDatabase(), "--key-file", join(files.path, "hub.key")];
  await using first = await startHubProcess(flags);
  await first.apply(placementOf("app", { resources: scripted("1") }));
  await using second = await startHubProcess(flags);
  assert.match(await stdoutOf(second.cli(["get", "placements"])), /^app /m);
  const backup = runFarspoke(["backup", join(files.path, "hub.backup"), ...flags]);
  assert.match(await stdoutOf(backup), /and 1 Placement/);
  assert.ok(!(await readdir(dirname(first.configPath))).includes("hub.db"));
});

Deno.test("HTTPS_PROXY carries calls to a remote hub in one tunnel, and not those to a local one", async () => {
  await using hub = await startHubProcess(["--url", "https://hub.invalid"]);
  using proxy = await startConnectProxy(hub.port);
  const env = { HTTPS_PROXY: proxy.url };
  await exits(0, hub.cli(["get", "clusters"], { env }));
  const ofTwoCalls = ["secret", "set", "pin", "-f", "-", "--wait", "--hub-url", "https://hub.invalid"];
  await exits(0, hub.cli(ofTwoCalls, { env, stdin: "1234" }));
  assert.deepEqual(proxy.tunnels.map(({ asked }) => asked), ["hub.invalid:443"]);
});

Deno.test("rollout status rides out a restart of the hub", async () => {
  await using hub = await startHubProcess();
  await using agent = await ScriptedAgent.join(hub, "shop");
  await hub.apply(placementOf("app", { resources: scripted("1", "Reconciling") }));
  await hub.target("shop", "app", { deliveredRevision: 1 });
  await using status = await startFarspoke(["rollout", "status", "app", "--hub-config", hub.configPath]);
  await status.until(() => status.logs.includes("Progressing"));
  await hub.kill();
  await status.until(() => status.logs.includes("trying again"));
  await hub.start();
  await agent.connect();
  agent.setHealth("app", "Ready");
  await exits(0, status.exited);
});

Deno.test("a backup of a running hub is restored, reviewed and confirmed", async () => {
  await using directory = await directoryWith({});
  await using hub = await startHubProcess();
  await using agent = await ScriptedAgent.join(hub, "shop");
  const [file, stateDir] = [join(directory.path, "hub.backup"), join(directory.path, "state")];
  await hub.apply(placementOf("app", { resources: scripted("1") }));
  await hub.rollout("app", { phase: "Complete" });
  assert.match(await stdoutOf(hub.cli(["backup", file])), /Saved 1 cluster and 1 Placement/);
  await hub.apply(placementOf("app", { resources: scripted("2") }));
  await hub.target("shop", "app", { appliedRevision: 2 });
  await hub.kill();

  const restore = (...args: string[]) => runFarspoke(["restore", "--state-dir", stateDir, ...args]);
  await fails(restore(), /one of a FILE/);
  assert.match(await stdoutOf(restore(file)), /Restored 1 cluster and 1 Placement/);
  await using restored = await startHubProcess([], { stateDir, port: hub.port });
  await agent.connect();
  await agent.flush();
  assert.match(await stdoutOf(restore("--status")), /shop +app +1 +2 +Keep/);
  assert.equal((await restored.call("getRestore", {})).pending, true);
  assert.match(await stdoutOf(restore("--confirm")), /Confirmed/);
  assert.match(await stdoutOf(restore("--status")), /No restore waits/);
});

Deno.test("sync imports the good files of a directory despite a damaged one, and exports for their clusters", async () => {
  await using hub = await startHubProcess();
  await using stick = await directoryWith({ "a.0.to-hub.farspoke": "damaged", "holiday.jpg": "" });
  await fails(hub.cli(["sync", "export", "--out", stick.path]), /No cluster syncs by file/, 1);
  const { keys, token, status } = await ScriptedAgent.create("island", await hub.joinToken());
  const enrolment = { secret: token.secret, name: "island", defaultName: "island" };
  const file = join(stick.path, agentFileName("island", keys.id));
  await writeFile(
    file,
    await sealAgentFile({ counter: 1, enrolment, messages: status }, keys, token.hub),
  );

  const { stdout, stderr } = await exits(1, hub.cli(["sync", "import", stick.path]));
  assert.match(stdout, /island +Enrolled/);
  assert.match(stderr, /a\.0\.to-hub\.farspoke/);
  assert.match(await stdoutOf(hub.cli(["sync", "import", file])), /island +AlreadySeen/);
  const { items } = JSON.parse(
    await stdoutOf(hub.cli(["sync", "export", "--out", stick.path, "-o", "json"])),
  );
  const exported = join(stick.path, hubFileName("island"));
  assert.deepEqual(items, [{ cluster: "island", file: exported, bytes: (await readFile(exported)).length }]);
});

Deno.test("sync export --selector writes files for the clusters with those labels alone", async () => {
  await using hub = await startHubProcess();
  await using stick = await directoryWith({});
  await using _north = await ScriptedAgent.join(hub, "north-1", { route: "north" });
  await using _south = await ScriptedAgent.join(hub, "south-1", { route: "south" });
  await exits(0, hub.cli(["sync", "export", "--selector", "route=north", "--out", stick.path]));
  assert.deepEqual(await readdir(stick.path), [hubFileName("north-1")]);
});

Deno.test("undo --to-revision goes back that far, and the hub's --max-removals guards a delete", async () => {
  await using hub = await startHubProcess(["--max-removals", "0"]);
  await using agent = await ScriptedAgent.join(hub, "shop");
  for (const revision of [1, 2, 3]) {
    await hub.apply(placementOf("app", { resources: scripted(`v${revision}`) }));
    await hub.target("shop", "app", { appliedRevision: revision });
  }
  await fails(hub.cli(["rollout", "undo", "app", "--to-revision", "9"]), /It keeps/, 1);
  await exits(0, hub.cli(["rollout", "undo", "app", "--to-revision", "1", "--wait"]));
  assert.deepEqual(agent.versions, ["v1", "v2", "v3", "v1"]);
  await fails(hub.cli(["delete", "placement", "app"]), /above the limit of 0/, 1);
});
