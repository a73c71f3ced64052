/** The number of contents that the hub loads to compute handover for a fleet. */
import assert from "node:assert/strict";
import * as v from "valibot";
import { silentLogger } from "../../src/api/logger.ts";
import { placement } from "../../src/api/placement.ts";
import { ContentCache } from "../../src/hub/handover/content-cache.ts";
import { resolveHandover } from "../../src/hub/handover/resolve.ts";
import { newCluster, saveCluster } from "../../src/hub/operations/clusters.ts";
import { applyPlacement, preparePlacement } from "../../src/hub/operations/placements.ts";
import { advance } from "../../src/hub/rollout/advance.ts";
import { Store } from "../../src/hub/store/store.ts";
import { scratchDirectory } from "../support/process.ts";
import { createItem, createPlacement } from "./handover-fixtures.ts";

const CLUSTER_COUNT = 50;
const PLACEMENT_NAMES = Array.from({ length: 10 }, (_, index) => `app-${index}`);

/** Assigns every cluster a revision of each Placement, with one ConfigMap of `version` whose name has `suffix`. */
async function assignRevisions(store: Store, suffix: string, version: string): Promise<void> {
  for (const name of PLACEMENT_NAMES) {
    const document = v.parse(placement, createPlacement(name, [createItem(name + suffix, { version })]));
    const prepared = await preparePlacement(document, store.vault);
    await store.write((transaction) => {
      applyPlacement(transaction, prepared, { set: "", actor: "test" });
      advance(transaction, name);
    });
  }
}

/** Resolves handover for every assignment, and returns the number of chunks that were read. */
async function countChunkReads(store: Store): Promise<number> {
  let readCount = 0;
  const blobs = {
    json: store.blobs.json.bind(store.blobs),
    read: (id: string) => (readCount++, store.blobs.read(id)),
  };
  const contents = new ContentCache({ vault: store.vault, blobs } as Store);
  for (const cluster of store.state.clusters.values()) {
    for (const [name, target] of store.state.targets.entries(cluster.name)) {
      await resolveHandover({ store, contents }, cluster, store.state.placements.get(name)!, target);
    }
  }
  return readCount;
}

for (
  const { title, suffix, expectedCount } of [
    { title: "no content when no object is dropped", suffix: "", expectedCount: 0 },
    {
      title: "each content once for the whole fleet",
      suffix: "-renamed",
      expectedCount: 2 * PLACEMENT_NAMES.length,
    },
  ]
) {
  Deno.test(`handover loads ${title}`, async () => {
    await using scratch = await scratchDirectory();
    await using store = await Store.open({ stateDir: scratch.path }, silentLogger);
    await store.write((transaction) => {
      for (let index = 0; index < CLUSTER_COUNT; index++) {
        const name = `shop-${index}`;
        saveCluster(transaction, { ...newCluster(name), enrolment: { keyId: name, at: 0 } }, {});
      }
    });
    await assignRevisions(store, "", "1");
    await assignRevisions(store, suffix, "2");
    assert.equal(store.state.targets.get("app-0", "shop-0")?.assigned?.revision, 2);
    assert.equal(await countChunkReads(store), expectedCount);
  });
}
