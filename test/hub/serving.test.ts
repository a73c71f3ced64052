/** The hub's port: TLS, metrics and the OpenAPI document. */
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { routes } from "../../src/api/hub-api.ts";
import { send } from "../../src/cli/fleet/transport.ts";
import { writePrivateFile } from "../../src/link/private-file.ts";
import { decodeJoinToken } from "../../src/link/token.ts";
import { createAuthority } from "../support/authority.ts";
import { waitUntil } from "../support/wait-until.ts";
import { clusterOf, placementOf, startHubProcess, startTestHub, type TestHub } from "../support/hub.ts";
import { outputOf, scratchDirectory } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { scripted, ScriptedAgent } from "../support/scripted-agent.ts";

const get = async (hub: TestHub, path: string) => (await send(hub.admin, { method: "GET", path })).text;

Deno.test("a certificate of the user's is served, and renewed with no link lost", async () => {
  await using scratch = await scratchDirectory();
  const authority = await createAuthority();
  const [certFile, keyFile] = [join(scratch.path, "tls.crt"), join(scratch.path, "tls.key")];
  const issue = () => authority.issue({ commonName: "hub", hosts: ["127.0.0.1"] });
  const { cert, key } = await issue();
  await writeFile(certFile, cert + authority.cert);
  await writeFile(keyFile, (await issue()).key);
  await assert.rejects(startTestHub({ tls: { certFile, keyFile } }), /not a pair/);
  await writeFile(keyFile, key);
  await using hub = await startHubProcess([
    "--tls-cert",
    certFile,
    "--tls-key",
    keyFile,
    "--heartbeat",
    "3s",
  ]);
  await using agent = await ScriptedAgent.create("shop", await hub.joinToken());
  assert.equal(agent.token.ca, undefined);
  await assert.rejects(agent.connect(), /certificate|issuer/i);
  agent.token.ca = authority.cert;
  await agent.connect();

  const token = await hub.joinToken();
  const next = await createAuthority("next");
  const renewed = await next.issue({ commonName: "hub", hosts: ["127.0.0.1"] });
  // In one step: the hub logs only the first of a run of failures, which an empty file would be.
  await writePrivateFile(certFile, renewed.cert, { replace: true });
  await waitUntil(() => hub.logs.includes("not a pair"));
  await hub.call("whoami", {});
  await writeFile(keyFile, renewed.key);
  await using later = await ScriptedAgent.create("later", token);
  later.token.ca = next.cert;
  await waitUntil(() => later.connect());
  await agent.flush();
});

Deno.test("behind a proxy the hub speaks plain HTTP, and join tokens carry the proxy's URL", async () => {
  await assert.rejects(startTestHub({ tls: "proxy" }), /--url/);
  await assert.rejects(startTestHub({ url: "http://hub.example" }), /https:\/\//);
  await using hub = await startTestHub({ tls: "proxy", url: "https://hub.example/edge/" });
  assert.equal(hub.admin.url, `http://127.0.0.1:${hub.port}`);
  const { url, ca } = decodeJoinToken(await hub.joinToken());
  assert.deepEqual([url, ca], ["https://hub.example/edge", undefined]);
  await assert.rejects(startTestHub({ listen: { port: hub.port } }), /Cannot listen on 127.0.0.1/);
});

Deno.test("metrics follow the fleet, pass promtool, and lose a deleted cluster's series", async () => {
  await using hub = await startHubProcess();
  await using _agent = await ScriptedAgent.join(hub, "shop");
  await hub.apply(
    clusterOf("planned"),
    placementOf("app", { resources: scripted("v1", "Stalled"), rollout: {} }),
  );
  await hub.rollout("app", { phase: "Failed" });
  const text = await get(hub, "/metrics");
  const valueOf = (series: string) =>
    Number(text.split("\n").find((line) => line.startsWith(`farspoke_hub_${series} `))?.split(" ")[1]);
  const ones = [
    'clusters{state="Online"}',
    'clusters{state="Pending"}',
    'rollout_paused{placement="app"}',
    "connected_agents",
  ];
  for (const series of [...ones, 'placement_clusters{placement="app",state="Failed"}']) {
    assert.equal(valueOf(series), 1, series);
  }
  assert.ok(valueOf('cluster_last_seen_timestamp_seconds{cluster="shop"}') > Date.now() / 1000 - 600);
  assert.ok(valueOf("ca_expiry_timestamp_seconds") > Date.now() / 1000 + 365 * 86_400);
  assert.ok(valueOf('link_bytes_total{direction="sent"}') > 500);
  await outputOf(await findProgram("promtool"), ["check", "metrics"], { stdin: text });
  await hub.call("deleteCluster", { name: "shop" });
  await waitUntil(async () => assert.doesNotMatch(await get(hub, "/metrics"), /cluster="shop"/));
});

Deno.test("the OpenAPI document has every route, with its parameters and bodies in their places", async () => {
  await using hub = await startTestHub();
  const { paths } = JSON.parse(await get(hub, "/openapi.json"));
  for (const [name, { method, path }] of Object.entries(routes)) {
    const operation = paths[path.replace(/:(\w+)/g, "{$1}")][method.toLowerCase()];
    assert.equal(operation.operationId, name);
    assert.equal(operation.responses[200].content["application/json"].schema.type, "object", name);
  }
  const places = paths["/api/v1/placements/{name}/clusters"].get.parameters.map((
    one: Record<string, string>,
  ) => `${one.in} ${one.name}`);
  assert.deepEqual(places, ["path name", "query limit", "query after", "query state", "query stage"]);
  const { schema } = paths["/api/v1/secrets/{name}"].put.requestBody.content["application/json"];
  assert.deepEqual([Object.keys(schema.properties), schema.required], [["cluster", "value"], ["value"]]);
  const apply = paths["/api/v1/apply"].post.requestBody.content["application/json"].schema;
  assert.ok(apply.properties.placements.items.properties.spec.properties.rollout.properties.stages);
});

Deno.test("the manual lists every route with its role", async () => {
  const manual = await readFile(new URL("../../docs/http-api.md", import.meta.url), "utf8");
  const listed = [...manual.matchAll(/^\| `(\w+) (\S+)` +\| (\w+)/gm)].map((
    [, method, path, role],
  ) => [method, path, role]);
  const served = Object.values(routes)
    .map(({ method, path, role }) => [method, path.replace("/api/v1", "").replace(/:(\w+)/g, "{$1}"), role]);
  assert.deepEqual(listed, served);
});
