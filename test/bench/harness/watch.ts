import type { IncomingMessage } from "node:http";
import type { KubeObject, ObjectType } from "../../../src/api/object.ts";
import { type BareClient, collectionPath } from "./bare-client.ts";

const METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
/** A wait fails when its watch has been silent this long. */
export const PATIENCE_MS = 120_000;

export interface Change {
  type: "ADDED" | "MODIFIED" | "DELETED" | "ERROR";
  object: KubeObject;
}

interface WatchOptions {
  /** Whole objects, not only their metadata. */
  whole?: boolean;
  namespace?: string;
}

/** The changes to one kind from now on. */
export class Watch implements Disposable {
  readonly listeners = new Set<(change: Change) => void>();
  #response?: IncomingMessage;
  #closed = false;
  #failure?: unknown;
  #lastChangeAt = 0;

  private constructor(
    private readonly client: BareClient,
    private readonly path: string,
    private readonly accept: string,
    private resourceVersion: string,
  ) {}

  static async open(client: BareClient, type: ObjectType, options: WatchOptions = {}): Promise<Watch> {
    const path = collectionPath(type, options.namespace);
    const { metadata } = await client.json(`${path}?limit=1`);
    const accept = options.whole ? "application/json" : METADATA_ONLY;
    const watch = new Watch(client, path, accept, metadata.resourceVersion!);
    await watch.#connect();
    return watch;
  }

  async #connect(): Promise<void> {
    const query = `?watch=1&resourceVersion=${this.resourceVersion}`;
    const response = await this.client.open(this.path + query, { headers: { accept: this.accept } });
    this.#response = response;
    let rest = "";
    response.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop()!;
      for (const line of lines) this.#deliver(JSON.parse(line));
    });
    // The server ends watches that are old or slow; `close` follows an error too.
    response.on("error", () => {}).on("close", () => {
      if (!this.#closed && !this.#failure) this.#connect().catch((error) => this.#failure = error);
    });
  }

  #deliver(change: Change): void {
    if (change.type === "ERROR") {
      this.#failure = new Error(`The watch of ${this.path} failed: ${change.object.message}`);
      return;
    }
    this.resourceVersion = change.object.metadata.resourceVersion!;
    this.#lastChangeAt = performance.now();
    for (const listener of this.listeners) listener(change);
  }

  /** The time of the first later change for which `isLast` holds. `awaited` describes what is missing. */
  until(
    isLast: (change: Change) => boolean,
    awaited: () => string,
    patienceMs = PATIENCE_MS,
  ): Promise<number> {
    const { promise, resolve, reject } = Promise.withResolvers<number>();
    const startedAt = performance.now();
    const listener = (change: Change): void => {
      try {
        if (isLast(change)) resolve(performance.now());
      } catch (error) {
        reject(error);
      }
    };
    const timer = setInterval(() => {
      const silent = performance.now() - Math.max(startedAt, this.#lastChangeAt) > patienceMs;
      if (silent || this.#failure || this.#closed) {
        reject(new Error(`Gave up waiting for ${awaited()}`, { cause: this.#failure }));
      }
    }, 1000);
    this.listeners.add(listener);
    return promise.finally(() => {
      clearInterval(timer);
      this.listeners.delete(listener);
    });
  }

  [Symbol.dispose](): void {
    this.#closed = true;
    this.#response?.destroy();
  }
}
