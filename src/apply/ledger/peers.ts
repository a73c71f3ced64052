/** What the ledgers of other Bundles mean for one owner. */
import { BUNDLE } from "../../api/kinds.ts";
import type { Ledger } from "../../api/ledger.ts";
import type { LedgerWriter } from "./writer.ts";

/** Returns the ledgers of the other Bundles in the agent's namespace that apply to the same cluster. */
export function listPeerLedgers({ store, value }: LedgerWriter): Ledger[] {
  return store.list().filter(({ ownerId, owner, cluster }) =>
    ownerId !== value.ownerId && owner.kind === BUNDLE.kind && owner.namespace === store.namespace &&
    cluster?.uid === value.cluster?.uid
  ).toArray();
}
