/** Waits until the API server has loaded a CRD that the same reconcile has written. */
import { hasCode, KindNotFoundError } from "../kube/errors.ts";
import { pause } from "../kube/wait.ts";
import type { ApplyContext } from "./context.ts";
import type { ResolvedObject } from "./desired.ts";
import type { Inventory } from "./inventory/inventory.ts";
import { buildObject, createWrite } from "./object/write.ts";

const POLL_INTERVAL_MS = 50;
const DISCOVERY_TIMEOUT_MS = 5000;
/** How long after its update a CRD's old schema may still be in use. */
export const SCHEMA_TIMEOUT_MS = 2000;

/** Returns the inventory of the object's kind, once that kind is served. */
export async function waitForInventory(
  { ref, resource }: ResolvedObject,
  { client, state, signal }: ApplyContext,
): Promise<Inventory> {
  const deadline = performance.now() + DISCOVERY_TIMEOUT_MS;
  while (!resource && !await client.discovery.find(ref)) {
    if (performance.now() > deadline || signal.aborted || client.dryRun) throw new KindNotFoundError(ref);
    await pause(POLL_INTERVAL_MS, signal);
  }
  return await state.subscriptions.getInventory(ref);
}

/**
 * Resolves once the server accepts every field of `object`, or at `deadline`. Under the old schema an apply would be
 * refused, or would lose a new field without an error, which only a strict create reveals.
 */
export async function waitForSchema(
  object: ResolvedObject,
  deadline: number,
  context: ApplyContext,
): Promise<void> {
  const client = context.client.with({ dryRun: true });
  while (performance.now() < deadline && !context.signal.aborted) {
    const body = buildObject(createWrite(object, context));
    const error = await client.create(body, { strict: true }).then(
      () => undefined,
      (error: unknown) => error,
    );
    if (!hasCode(error, 400, 422)) return;
    await pause(POLL_INTERVAL_MS, context.signal);
  }
}
