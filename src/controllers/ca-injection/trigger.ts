import type { KubeClient, Query } from "../../kube/client.ts";
import { watch } from "../../kube/watch.ts";

/**
 * A watch of a few objects, which only asks for a pass. The shared watches would do, but they may be listing, or
 * busy with, 10,000 copies of a Secret, and injection must not wait for that.
 */
export class Trigger {
  readonly #client: KubeClient;
  readonly #wake: () => void;
  #current?: { key: string; stop: AbortController };

  constructor(client: KubeClient, wake: () => void) {
    this.#client = client;
    this.#wake = wake;
  }

  /** Replaces what is watched. Each list wakes, so no change between a read and the watch's start is missed. */
  follow(query: Query | undefined): void {
    const key = JSON.stringify(query);
    if (key === this.#current?.key) return;
    this.#current?.stop.abort();
    this.#current = query && { key, stop: new AbortController() };
    if (!query) return;
    const handler = { changed: this.#wake, deleted: this.#wake, listed: this.#wake };
    void watch(this.#client, { ...query, metadataOnly: true }, handler, this.#current!.stop.signal);
  }
}
