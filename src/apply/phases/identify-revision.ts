/** Finds the position of a Bundle with hooks in its sequence of phases. */
import { randomBytes } from "node:crypto";
import type { RevisionRecord } from "../../api/ledger.ts";
import type { DesiredState } from "../desired.ts";
import { describeRef } from "../../api/object.ts";
import { isWorkload } from "../../manifest/pod-spec.ts";
import { digest } from "../../util/digest.ts";
import { inPool } from "../../util/pool.ts";
import type { ApplyContext } from "../context.ts";
import { getMode, hasCurrentContent } from "../object/write.ts";
import { getStage, STAGE } from "../order.ts";
import { type RevisionInput, startRevision } from "../revision.ts";
import type { Resolution } from "./resolve.ts";

/** Returns the record of the desired revision, which is not stored yet; undefined for a Bundle without hooks. */
export async function identifyRevision(
  { groups }: DesiredState,
  resolution: Resolution,
  context: ApplyContext,
): Promise<RevisionRecord | undefined> {
  // Not the resolved objects, or a kind that comes to be served would look like a new revision.
  const rendered = groups.flatMap(({ objects }) => objects);
  if (!rendered.some(({ content }) => content.hook?.events.length)) return undefined;
  const { revision, salt } = context.ledger.value;
  const lines = new Set(rendered.map(({ namespace, content }) => `${namespace} ${content.digest}`));
  return startRevision(revision, {
    digest: digest(salt + [...lines].sort().join("\n")),
    nonce: randomBytes(6).toString("hex"),
    rollbackId: context.bundle?.rollbackId,
    existing: revision ? "Other" : await classifyExisting(resolution, context),
  });
}

async function classifyExisting(
  { objects, hooks, changeSet }: Resolution,
  context: ApplyContext,
): Promise<RevisionInput["existing"]> {
  const { state, client, ledger, bundle, prunePolicy } = context;
  const declared = [...objects.values(), ...hooks];
  const declaredCount = declared.length + changeSet.failures.length;
  // Its CRDs and Namespaces are applied before any hook, and may be shared, so they are no sign of a release.
  let [ownedCount, hasApplication] = [0, false];
  await inPool(ledger.value.kinds, async (kind) => {
    const type = await client.discovery.findInAnyVersion(kind);
    const inventory = type && await state.subscriptions.getInventory(type);
    const count = [...inventory?.getKeys(state.owner.id) ?? []].filter((key) =>
      !inventory!.get(key)!.notes?.terminating
    ).length;
    ownedCount += count;
    hasApplication ||= count > 0 && getStage(kind) !== STAGE.definitions;
  });
  if (hasApplication) {
    // Release 0.1.0 applied hooks as ordinary objects, counted them in the status, and failed to update a Job.
    const { summary, failures = [] } = bundle?.status ?? {};
    const owned = declared.filter((object) => state.subscriptions.findOwned(object));
    const hasAddedObjects = owned.length < declared.length && summary?.desired !== declaredCount;
    const hasDroppedObjects = ownedCount > owned.length && prunePolicy !== undefined && failures.length === 0;
    const hasChangedObjects = owned.some((object) =>
      !hasCurrentContent(object, context) && !getMode(object, context) &&
      !failures.some((failure) => failure.object === describeRef(object.ref))
    );
    return hasAddedObjects || hasDroppedObjects || hasChangedObjects ? "Other" : "Current";
  }
  const candidates = objects.values().filter(({ ref, resource }) =>
    resource && getStage(ref) !== STAGE.definitions
  ).toArray();
  const workloads = candidates.filter(({ ref }) => isWorkload(ref));
  await inPool(workloads.length > 0 ? workloads : candidates, async ({ ref }) => {
    const live = hasApplication ? undefined : await client.get(ref, { metadataOnly: true });
    if (live && !live.metadata.deletionTimestamp) hasApplication = true;
  });
  return hasApplication ? "Other" : "Nothing";
}
