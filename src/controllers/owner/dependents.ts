/** Orders the cleanup of deleted owners: an operator must outlive the objects that hold its finalizers. */
import { BUNDLE } from "../../api/kinds.ts";
import type { Ledger } from "../../api/ledger.ts";
import { describeRef } from "../../api/object.ts";
import type { LedgerStore } from "../../apply/ledger/store.ts";
import type { KubeClient } from "../../kube/client.ts";

/** Resources that are deleted together arrive one by one, so a dependent that still exists is awaited this long. */
const LIVE_DEPENDENT_TIMEOUT_MS = 5000;

/**
 * Returns the owners whose objects must be gone before those of `ledger` are deleted.
 * @param elapsedMs How long ago its cleanup began.
 */
export async function findDependents(
  ledger: Ledger,
  elapsedMs: number,
  store: LedgerStore,
  client: KubeClient,
): Promise<string[]> {
  if (ledger.deletionPolicy === "Orphan") return [];
  const dependents: string[] = [];
  for (const other of listDirectDependents(ledger, store)) {
    if (isReachable(other, ledger, store)) continue;
    const isAwaited = elapsedMs < LIVE_DEPENDENT_TIMEOUT_MS || isNamedByHub(ledger, other, store) ||
      !await client.get(other.owner, { metadataOnly: true });
    if (isAwaited) dependents.push(describeRef(other.owner));
  }
  return dependents;
}

function isNamedByHub({ handover }: Ledger, { owner }: Ledger, store: LedgerStore): boolean {
  return owner.kind === BUNDLE.kind && owner.namespace === store.namespace &&
    (handover?.deleteAfter?.includes(owner.name) ?? false);
}

/** A tenant can delay only the cleanup of its own namespace's resources. */
function listDirectDependents(ledger: Ledger, store: LedgerStore): Ledger[] {
  const name = describeRef(ledger.owner);
  return store.list().filter((other) => {
    if (other.ownerId === ledger.ownerId || other.kinds.length === 0) return false;
    const { kind, namespace } = other.owner;
    const isTrusted = namespace === undefined || namespace === ledger.owner.namespace ||
      (kind === BUNDLE.kind && namespace === store.namespace);
    return isTrusted && (other.dependsOn?.includes(name) || isNamedByHub(ledger, other, store));
  }).toArray();
}

/** Reports whether `target` is a direct or indirect dependent of `start`. Owners in a cycle do not wait for each other. */
function isReachable(start: Ledger, target: Ledger, store: LedgerStore): boolean {
  const visited = new Map([[start.ownerId, start]]);
  for (const ledger of visited.values()) {
    for (const dependent of listDirectDependents(ledger, store)) {
      if (!visited.has(dependent.ownerId)) visited.set(dependent.ownerId, dependent);
    }
  }
  return visited.has(target.ownerId);
}
