import { isDeepStrictEqual } from "node:util";
import { type KubeObject, type Labels, NAMESPACE } from "../../api/object.ts";
import { LINGER_MS } from "../../apply/inventory/kind-watches.ts";
import { WatchStream } from "../../apply/inventory/watch-stream.ts";
import type { KubeClient } from "../../kube/client.ts";

const MOST_SINGLE_READS = 32;
const NONE: Labels = Object.freeze({});

/** A namespace as templates see it. */
export interface Namespace {
  name: string;
  labels: Labels;
  annotations: Labels;
}

/** With no `name`, the watch has recovered, and may have missed nothing or anything. */
export type NamespaceListener = (name?: string, before?: Namespace, after?: Namespace) => void;

/** The namespaces of one cluster that are not terminating, watched for as long as anyone listens, and a little longer. */
export class Namespaces {
  /** For `plan`: namespaces that its input would create or relabel. */
  readonly assumed = new Map<string, Namespace>();
  readonly #client: KubeClient;
  readonly #signal: AbortSignal;
  readonly #listeners = new Set<NamespaceListener>();
  #linger?: ReturnType<typeof setTimeout>;
  #watching?: { stream: WatchStream; stop: AbortController; active: Map<string, Namespace> };

  constructor(client: KubeClient, signal: AbortSignal) {
    this.#client = client;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#stop());
  }

  listen(listener: NamespaceListener): () => void {
    this.#listeners.add(listener);
    this.#signal.throwIfAborted();
    clearTimeout(this.#linger);
    this.#watching ??= this.#watch();
    return () => {
      if (!this.#listeners.delete(listener) || this.#listeners.size > 0 || this.#signal.aborted) return;
      this.#linger = setTimeout(() => this.#stop(), LINGER_MS);
    };
  }

  #stop(): void {
    clearTimeout(this.#linger);
    this.#watching?.stop.abort();
    this.#watching = undefined;
  }

  /** For those who listen. Throws unless it is current. */
  async active(): Promise<ReadonlyMap<string, Namespace>> {
    this.#signal.throwIfAborted();
    const { stream, active } = this.#watching!;
    await stream.waitForSync();
    return this.assumed.size === 0 ? active : new Map([...active, ...this.assumed]);
  }

  /** Those of `names` that a live read shows to be other than in `seen`. */
  async changedSince(
    seen: ReadonlyMap<string, Namespace | undefined>,
    names: string[],
  ): Promise<Set<string>> {
    const objects = names.length > MOST_SINGLE_READS
      ? await this.#client.list({ ...NAMESPACE, metadataOnly: true })
      : await Promise.all(
        names.map((name) => this.#client.get({ ...NAMESPACE, name }, { metadataOnly: true })),
      );
    const live = new Map(
      objects.filter((object) => !!object).map((object) => [object.metadata.name, activeOf(object)]),
    );
    return new Set(names.filter((name) => !isDeepStrictEqual(live.get(name), seen.get(name))));
  }

  #watch(): { stream: WatchStream; stop: AbortController; active: Map<string, Namespace> } {
    const stop = new AbortController();
    const active = new Map<string, Namespace>();
    let state: "first list" | "following" | "failed" = "first list";
    const set = (name: string, after: Namespace | undefined): void => {
      const before = active.get(name);
      if (isDeepStrictEqual(before, after)) return;
      if (after) active.set(name, after);
      else active.delete(name);
      if (state === "following") { for (const listener of this.#listeners) listener(name, before, after); }
    };
    const stream = new WatchStream(this.#client, { ...NAMESPACE, metadataOnly: true }, {
      changed: (object) => set(object.metadata.name, activeOf(object)),
      deleted: ({ name }) => set(name, undefined),
      listed: () => {
        if (state === "failed") { for (const listener of this.#listeners) listener(); }
        state = "following";
      },
      failed: () => state = "failed",
    }, stop.signal);
    return { stream, stop, active };
  }
}

function activeOf({ metadata }: KubeObject): Namespace | undefined {
  const { name, labels = NONE, annotations = NONE, deletionTimestamp } = metadata;
  return deletionTimestamp ? undefined : { name, labels, annotations };
}
