/** The removals that are finished, in one Secret. They keep an old file or a restored hub from undoing one. */
import * as v from "valibot";
import type { ObjectRef } from "../../api/object.ts";
import { bytes32, natural } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { secretRef } from "./locations.ts";
import { putSecret, readSecretKey } from "./stored.ts";

export const MAX_TOMBSTONES = 1000;
const KEY = "tombstones.json";

const stored = v.strictObject({
  version: v.literal(1),
  /** Oldest first. */
  items: v.array(v.strictObject({ placement: v.string(), hub: bytes32, removed: natural })),
});
export type Tombstone = v.InferOutput<typeof stored>["items"][number];

export class Tombstones {
  readonly #client: KubeClient;
  readonly #ref: ObjectRef;
  #items: Tombstone[] = [];
  #saving: Promise<void> = Promise.resolve();

  constructor(client: KubeClient, namespace: string) {
    this.#client = client;
    this.#ref = secretRef(namespace, "farspoke-tombstones");
  }

  async load(): Promise<void> {
    this.#items = readSecretKey(stored, await this.#client.get(this.#ref), KEY)?.items ?? [];
  }

  get placements(): string[] {
    return this.#items.map(({ placement }) => placement);
  }

  of(placement: string): Tombstone | undefined {
    return this.#items.find((item) => item.placement === placement);
  }

  /** Resolves once it is stored. Past the limit, the oldest goes. */
  add(tombstone: Tombstone): Promise<void> {
    const saved = this.#saving.then(async () => {
      const others = this.#items.filter(({ placement }) => placement !== tombstone.placement);
      const items = [...others, tombstone].slice(-MAX_TOMBSTONES);
      await putSecret(this.#client, this.#ref, { data: { [KEY]: { version: 1, items } } });
      this.#items = items;
    });
    this.#saving = saved.catch(() => {});
    return saved;
  }
}
