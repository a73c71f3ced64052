/** State that format 1 wrote. Every later version must still open it, so the fixtures are never made again. */
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { gzipSync } from "node:zlib";
import { silentLogger } from "../../src/api/logger.ts";
import { HubClient } from "../../src/cli/fleet/client.ts";
import { restore } from "../../src/hub/mod.ts";
import { Store } from "../../src/hub/store/store.ts";
import { listEvents } from "../../src/hub/views/logs.ts";
import { loadKeys } from "../../src/link/keys.ts";
import { waitUntil } from "../support/wait-until.ts";
import { startTestHub } from "../support/hub.ts";
import { scratchDirectory } from "../support/process.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";

const fixture = (name: string) => readFile(new URL(`fixtures/${name}`, import.meta.url), "utf8");
const keys = JSON.parse(await fixture("throwaway-keys.json"));

async function checkWhole(stateDir: string): Promise<void> {
  {
    // Before a hub starts, since it drops events by their age.
    await using store = await Store.open({ stateDir }, silentLogger);
    const { items } = await listEvents(store, { cluster: "shop", limit: 10 });
    assert.deepEqual(items.map(({ reason }) => reason), ["Disconnected", "Flush", "Connected", "Enrolled"]);
  }
  await using hub = await startTestHub({ stateDir });
  const admin = new HubClient({ ...hub.admin, token: keys.adminToken });
  if ((await admin.call("getRestore", {})).pending) await admin.call("confirmRestore", {});
  const { labels, values, window, resources } = await admin.call("getCluster", { name: "shop" });
  assert.deepEqual([labels, values, window?.duration], [{ ring: "canary" }, { tills: 4 }, "3h"]);
  assert.deepEqual(resources.map(({ kind }) => kind), ["Bundle", "ClusterFanout"]);
  assert.deepEqual((await admin.list("listSentSecrets", { name: "shop" })).map(({ secret }) => secret), [
    "fleet",
    "own",
  ]);
  assert.equal((await admin.list("listAudit", { placement: "app" })).length, 3);
  await hub.rollout("app", { phase: "Failed", revision: 2 });

  await admin.call("undoRollout", { name: "app" });
  const token = { url: hub.url, ca: hub.admin.ca, hub: keys.hub, secret: "" };
  await using agent = new ScriptedAgent("shop", token, await loadKeys(keys.agent));
  await agent.connect();
  await waitUntil(() => agent.versions.includes("v1"));
  assert.deepEqual(agent.lastDelivery?.secrets, { fleet: "one", own: "two" });
}

Deno.test("a database of format 1 opens whole", async () => {
  await using scratch = await scratchDirectory();
  const database = new DatabaseSync(join(scratch.path, "hub.db"));
  database.exec(await fixture("database-1.sql"));
  database.close();
  await writeFile(join(scratch.path, "hub.key"), keys.key);
  await checkWhole(scratch.path);
});

Deno.test("a backup of format 1 restores whole", async () => {
  await using scratch = await scratchDirectory();
  const file = join(scratch.path, "hub.backup");
  await writeFile(file, gzipSync(await fixture("backup-1.jsonl")));
  await restore(file, { stateDir: scratch.path });
  await checkWhole(scratch.path);
});
