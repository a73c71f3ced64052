/** A failure that clears does not stop a rollout. */
import assert from "node:assert/strict";
import { type Member, STALL_GRACE_PERIOD_MS, verdictOf } from "../../src/hub/rollout/outcome.ts";
import type { TestHub } from "../support/hub.ts";
import { scripted } from "../support/scripted-agent.ts";
import { createItem } from "./handover-fixtures.ts";
import { CANARY, startFleet } from "./scripted-fleet.ts";

async function listHubActions(hub: TestHub): Promise<string[]> {
  const entries = await hub.list("listAudit", { placement: "app" });
  return entries.filter(({ actor }) => actor === "hub").map(({ action }) => action).reverse();
}

/** Starts a fleet whose canary has taken revision 3, and has stalled with `reason`. */
async function startStalledFleet(reason: string): ReturnType<typeof startFleet> {
  const fleet = await startFleet({ stages: [CANARY] }, 1);
  fleet.canary.fate = "Reconciling";
  await fleet.hub.apply(fleet.app(scripted("v2")));
  await fleet.hub.target("canary", "app", { deliveredRevision: 3 });
  fleet.canary.setHealth("app", "Stalled", reason);
  await fleet.canary.flush();
  return fleet;
}

Deno.test("an apply stall that clears within the grace period is no failure", async () => {
  await using fleet = await startStalledFleet("Invalid");
  await fleet.hub.target("canary", "app", { state: "Progressing", reason: "Invalid" });
  fleet.canary.setHealth("app", "Ready");
  await fleet.hub.rollout("app", { phase: "Complete", revision: 3 });
  assert.deepEqual(await listHubActions(fleet.hub), []);
});

Deno.test("a rollout that an apply stall stopped resumes once the cluster is Ready", async () => {
  await using fleet = await startStalledFleet("OwnedByOther");
  await fleet.hub.rollout("app", { phase: "Failed" });
  assert.deepEqual(fleet.shops[0]!.versions, ["v1"]);
  fleet.canary.setHealth("app", "Ready");
  await fleet.hub.rollout("app", { phase: "Complete", revision: 3 });
  assert.deepEqual(fleet.shops[0]!.versions, ["v1", "v2"]);
  assert.deepEqual(await listHubActions(fleet.hub), ["stop rollout", "resume rollout"]);
});

for (const reasons of [["Unhealthy"], ["HookFailed"], ["Invalid", "Unhealthy"]]) {
  Deno.test(`a rollout stays stopped after a stall with ${reasons.join(", then ")}`, async () => {
    await using fleet = await startStalledFleet(reasons[0]!);
    const { hub, canary } = fleet;
    await hub.rollout("app", { phase: "Failed" });
    canary.setHealth("app", "Stalled", reasons.at(-1));
    await canary.flush();
    // An export waits until the hub has decided on every committed report.
    await hub.call("exportSync", { name: "canary" });
    canary.setHealth("app", "Ready");
    await canary.flush();
    await hub.call("exportSync", { name: "canary" });
    assert.equal((await hub.call("getPlacement", { name: "app" })).phase, "Failed");
    assert.deepEqual(await listHubActions(hub), ["stop rollout"]);
  });
}

Deno.test("a rollout that AgentTooOld stopped resumes once the agent is upgraded", async () => {
  await using fleet = await startFleet({ stages: [CANARY] }, 1);
  const { hub, canary } = fleet;
  const { capabilities } = canary;
  await canary.disconnect();
  canary.capabilities = [];
  await canary.connect();
  await hub.apply(fleet.app([...scripted("v2"), createItem("migrate", { "helm.sh/hook": "pre-upgrade" })]));
  await hub.rollout("app", { phase: "Failed" });

  await canary.disconnect();
  canary.capabilities = capabilities;
  // A restarted agent has forgotten its rejection.
  delete canary.held.get("app")!.rejected;
  await canary.connect();
  await hub.rollout("app", { phase: "Complete", revision: 3 });
  assert.deepEqual(await listHubActions(hub), ["stop rollout", "resume rollout"]);
});

Deno.test("repeated short stalls fail at the deadline, unless the cluster has been Ready", () => {
  const deadlineMs = 10 * STALL_GRACE_PERIOD_MS;
  function getOutcome(now: number, longestReadyMs: number): string {
    const progress = { step: "stalled", cause: "apply", since: now, trial: { since: 0, longestReadyMs } };
    return verdictOf({ link: "connected", progress } as Member, { now, soakMs: 0, deadlineMs }).outcome;
  }
  assert.deepEqual(
    [getOutcome(deadlineMs - 1, 0), getOutcome(deadlineMs, 0), getOutcome(deadlineMs, 1000)],
    ["updating", "failed", "updating"],
  );
});
