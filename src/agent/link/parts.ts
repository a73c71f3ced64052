import type { DeliverMessage } from "../../api/wire.ts";
import { inPool } from "../../util/pool.ts";
import { inflateChunk } from "../../link/chunks.ts";
import type { FetchChunk } from "../../link/wants.ts";
import type { Origin } from "./delivery-format.ts";
import type { PlacementStore, StoredSecret } from "./placement-store.ts";

const CHUNKS_IN_FLIGHT = 6;

export interface Transfer {
  store: PlacementStore;
  /** What the cluster holds already, from earlier deliveries or a transfer that broke off. New parts are added. */
  secrets: StoredSecret[];
  from: Origin;
  fetch: FetchChunk;
  /** Told how many parts are still missing, at the start and after each. */
  progress(missing: number): void;
}

/** Stores each chunk that the cluster lacks as it arrives, and gives the parts' names in order. */
export async function gatherParts({ content }: DeliverMessage, transfer: Transfer): Promise<string[]> {
  const { store, secrets, from, fetch, progress } = transfer;
  const names = new Map(secrets.map(({ chunk, name }) => [chunk, name]));
  const lacking = [...new Set(content)].filter((id) => !names.has(id));
  let missing = lacking.length;
  progress(missing);
  await inPool(lacking, async (id) => {
    const chunk = await fetch(id);
    inflateChunk(chunk);
    const part = await store.addPart(chunk, from);
    secrets.push(part);
    names.set(id, part.name);
    progress(--missing);
  }, { workers: CHUNKS_IN_FLIGHT });
  return content.map((id) => names.get(id)!);
}
