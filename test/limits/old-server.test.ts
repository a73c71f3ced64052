import assert from "node:assert/strict";
import { isTooOld } from "../../src/agent/server-version.ts";
import { answers } from "../agent/fixtures.ts";
import { AGENT, startSite } from "../support/site.ts";

Deno.test("on a server that is too old the agent says so, and writes nothing", async () => {
  await using site = await startSite({ agent: false, kubernetes: "1.24" });
  const agent = await site.startAgent([], { ready: false });
  await answers(agent, "/readyz", "503 KubernetesTooOld");
  await agent.until(() =>
    assert.match(agent.logs, /runs Kubernetes v1\.24\.\d+.*too old: upgrade it to 1\.25 or later/)
  );
  await agent.kill("SIGTERM");
  assert.equal((await (await site.startAgent(["--once"], { ready: false })).exited).code, 2);
  assert.deepEqual(await site.plane.writes({ user: AGENT.user }), []);
});

Deno.test("versions are compared by number, whatever a distribution adds", () => {
  for (const old of ["v1.9.11", "v1.24.17+k3s1", "v1.24.9-eks-49d8fe8"]) assert.ok(isTooOld(old), old);
  for (const fine of ["v1.25.0+k3s1", "v1.100.0", "v2.0.0", "v0.0.0-master", ""]) {
    assert.ok(!isTooOld(fine), fine);
  }
});
