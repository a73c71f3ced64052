import assert from "node:assert/strict";
import { requestFor } from "../../src/api/hub-api-request.ts";
import type { Role } from "../../src/api/hub-api-views.ts";
import { type RouteInput, type RouteName, routes } from "../../src/api/hub-api.ts";
import { HubClient } from "../../src/cli/fleet/client.ts";
import { send } from "../../src/cli/fleet/transport.ts";
import { decodeJoinToken } from "../../src/link/token.ts";
import { clusterOf, placementOf, startTestHub } from "../support/hub.ts";

const hub = await startTestHub();
Deno.test.afterAll(() => hub.stop());

const tokenFor = async (input: RouteInput<"createApiToken">) =>
  (await hub.call("createApiToken", input)).token;
const clientFor = async (input: RouteInput<"createApiToken">) =>
  new HubClient({ ...hub.admin, token: await tokenFor(input) });
const name = "absent";

/** Who may call each route, written apart from the route table, and an input that passes its schema. */
const EXPECTED: { [N in RouteName]: [Role, RouteInput<N>] } = {
  whoami: ["viewer", {}],
  getFleet: ["viewer", {}],
  apply: ["deployer", { placements: [placementOf("table")] }],
  listClusters: ["viewer", {}],
  getCluster: ["viewer", { name }],
  listScopes: ["deployer", {}],
  listSentSecrets: ["viewer", { name }],
  labelCluster: ["admin", { name }],
  revokeCluster: ["admin", { name }],
  deleteCluster: ["admin", { name }],
  listPlacements: ["viewer", {}],
  getPlacement: ["viewer", { name }],
  listTargets: ["viewer", { name }],
  listRevisions: ["viewer", { name }],
  deletePlacement: ["deployer", { name }],
  pauseRollout: ["deployer", { name }],
  resumeRollout: ["deployer", { name }],
  promoteRollout: ["deployer", { name }],
  undoRollout: ["deployer", { name }],
  listEvents: ["viewer", {}],
  listAudit: ["viewer", {}],
  listSecrets: ["deployer", {}],
  setSecret: ["admin", { name: "table", value: "x" }],
  deleteSecret: ["admin", { name }],
  listTokens: ["admin", {}],
  createJoinToken: ["admin", {}],
  createApiToken: ["admin", { role: "viewer" }],
  revokeToken: ["admin", { id: name }],
  exportSync: ["admin", { name }],
  importSync: ["admin", { content: "" }],
  getRestore: ["admin", {}],
  confirmRestore: ["admin", {}],
};

Deno.test("every route refuses no credentials, bad ones and lesser roles, and serves the rest", async () => {
  const revoked = await hub.call("createApiToken", { role: "admin" });
  await hub.call("revokeToken", { id: revoked.id });
  const strangers = {
    none: "",
    unknown: "fsapi1.unknown",
    revoked: revoked.token,
    expired: await tokenFor({ role: "admin", ttl: "1ms" }),
    joinToken: await hub.joinToken(),
    joinSecret: decodeJoinToken(await hub.joinToken()).secret,
  };
  const roles: Role[] = ["viewer", "deployer", "admin"];
  const tokens = await Promise.all(roles.map((role) => tokenFor({ role })));
  const audit = () => hub.list("listAudit", {});

  for (const route of Object.keys(routes) as RouteName[]) {
    const [least, input] = EXPECTED[route];
    const statusFor = async (token: string) =>
      (await send({ ...hub.admin, token }, requestFor(route, input))).status;
    const before = await audit();
    for (const [who, token] of Object.entries(strangers)) {
      assert.equal(await statusFor(token), 401, `${route} by ${who}`);
    }
    for (const token of tokens.slice(0, roles.indexOf(least))) {
      assert.equal(await statusFor(token), 403, route);
    }
    assert.deepEqual(await audit(), before);
    for (const token of tokens.slice(roles.indexOf(least))) {
      assert.ok([200, 400, 404, 409].includes(await statusFor(token)), route);
    }
  }
  const get = async (path: string, token: string) =>
    (await send({ ...hub.admin, token }, { method: "GET", path })).status;
  for (const token of Object.values(strangers)) assert.equal(await get("/metrics", token), 401);
  assert.equal(await get("/metrics", tokens[0]!), 200);
  for (const path of ["/", "/healthz", "/readyz", "/openapi.json"]) {
    assert.equal(await get(path, ""), 200, path);
  }
});

Deno.test("a deployer changes only the Placements that its globs name, and no Cluster", async () => {
  const team = await clientFor({ role: "deployer", placements: ["team-*"], name: "team-ci" });
  await hub.apply(placementOf("platform"));
  await team.call("apply", { placements: [placementOf("team-a"), placementOf("team-b")] });
  const forbidden = { reason: "Forbidden" };
  for (const dryRun of [false, true]) {
    await assert.rejects(
      team.call("apply", { placements: [placementOf("team-c"), placementOf("platform")], dryRun }),
      forbidden,
    );
    await assert.rejects(team.call("apply", { clusters: [clusterOf("shop")], dryRun }), forbidden);
  }
  for (
    const route of [
      "deletePlacement",
      "pauseRollout",
      "resumeRollout",
      "promoteRollout",
      "undoRollout",
    ] as const
  ) {
    await assert.rejects(team.call(route, { name: "platform" }), forbidden);
  }
  await team.call("apply", { placements: [placementOf("team-a")], prune: true });
  const names = (await hub.list("listPlacements", {})).map(({ name }) => name).filter((name) =>
    name !== "table"
  );
  assert.deepEqual(names, ["platform", "team-a"]);
  const audit = await hub.list("listAudit", { placement: "team-b" });
  assert.deepEqual(audit.map(({ actor, detail }) => [actor, detail]), [
    ["team-ci", "deleted, revision 2"],
    ["team-ci", "created, revision 1"],
  ]);
});

Deno.test("a viewer sees only the keys of values", async () => {
  await hub.apply(clusterOf("valued", {}, { values: { tills: 4 } }));
  const seen = await (await clientFor({ role: "viewer" })).call("getCluster", { name: "valued" });
  assert.deepEqual([seen.valueKeys, seen.values], [["tills"], undefined]);
  assert.deepEqual(
    (await (await clientFor({ role: "deployer" })).call("getCluster", { name: "valued" })).values,
    { tills: 4 },
  );
});

Deno.test("admin.json keeps its token across restarts, and gets a new one once that is revoked", async () => {
  await using own = await startTestHub();
  const first = own.admin.token;
  await own.kill();
  await own.start();
  assert.equal(own.admin.token, first);
  assert.equal(Deno.statSync(own.configPath).mode! & 0o777, 0o600);
  await own.call("revokeToken", { id: (await own.list("listTokens", {}))[0]!.id });
  await own.kill();
  await own.start();
  assert.deepEqual((await own.list("listTokens", {})).map(({ state }) => state), ["Revoked", "Active"]);
});
