import assert from "node:assert/strict";
import { runChaos } from "./run.ts";

Deno.test("every invariant holds through a short seeded storm of faults", async () => {
  const { failures, seen } = await runChaos({ seed: "short", faults: 50 });
  assert.ok(failures.length === 0, failures[0]);
  assert.ok(seen.deletes > 0 && seen.journalEntries > 0, "the checker had nothing to judge");
});
