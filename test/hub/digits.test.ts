import assert from "node:assert/strict";
import { send } from "../../src/cli/fleet/transport.ts";
import { clusterOf, startHubProcess } from "../support/hub.ts";

Deno.test("the HTTP API refuses an integer that it would round, unless it is a schema's bound", async () => {
  await using hub = await startHubProcess();
  const applying = (values: object) => {
    const body = JSON.stringify({ clusters: [clusterOf("shop", {}, { values })] });
    return send(hub.admin, { method: "POST", path: "/api/v1/apply", body });
  };
  const maximum = JSON.rawJSON("9223372036854775807");
  const refused = await applying({ quota: { maximum } });
  assert.deepEqual([refused.status, /maximum.*lose digits/.test(refused.text)], [400, true], refused.text);
  assert.equal((await applying({ openAPIV3Schema: { maximum } })).status, 200);
});
