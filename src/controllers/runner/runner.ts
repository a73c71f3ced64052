import type { Logger } from "../../api/logger.ts";
import { refOf } from "../../api/object.ts";
import type { Reporter } from "../../api/report.ts";
import type { CommonStatus } from "../../api/status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf, splitKey, watch } from "../../kube/watch.ts";
import type { Controller, Resource } from "./controller.ts";
import { WorkQueue } from "./queue.ts";
import { Tracked } from "./tracked.ts";

export interface RunnerOptions {
  client: KubeClient;
  reporter: Reporter;
  log: Logger;
  signal: AbortSignal;
}

/** Watches one kind and runs its controller, until `signal` aborts. */
export class Runner<Spec = unknown, Status extends CommonStatus = CommonStatus> {
  /** Resolves once every resource of the kind has been seen. */
  readonly listed: Promise<void>;
  readonly done: Promise<void>;
  readonly #controller: Controller<Spec, Status>;
  readonly #options: RunnerOptions;
  readonly #tracked = new Map<string, Tracked<Spec, Status>>();
  readonly #queue = new WorkQueue<string>((key) => this.#pass(key));

  constructor(controller: Controller<Spec, Status>, options: RunnerOptions) {
    const { client, reporter, signal } = options;
    const { apiVersion, kind } = controller.kind;
    const listed = Promise.withResolvers<void>();
    this.#controller = controller;
    this.#options = options;
    this.listed = listed.promise;
    this.done = watch(client, { apiVersion, kind }, {
      changed: (resource, origin) => {
        delete resource.metadata.managedFields;
        this.#track(keyOf(resource.metadata)).changed(resource, origin);
        reporter.resourceChanged(resource);
      },
      deleted: (gone, last) => {
        this.#track(keyOf(gone)).deleted(last);
        reporter.resourceDeleted(last ? refOf(last) : { apiVersion, kind, ...gone });
      },
      listed: listed.resolve,
    }, signal).then(async () => {
      await this.#queue.drained();
      for (const tracked of this.#tracked.values()) tracked.close();
    });
  }

  get idle(): boolean {
    return this.#queue.idle;
  }

  /** Resolves when no pass is running or waiting for its turn. */
  drained(): Promise<void> {
    return this.#queue.drained();
  }

  /** The resources that this agent handles, as last seen and unvalidated. */
  resources(): Resource<unknown, Status>[] {
    return [...this.#tracked.values()].flatMap(({ resource, handled }) =>
      resource && handled ? resource : []
    );
  }

  /** Asks for a pass over `namespace/name`, whether or not there is such a resource. */
  wake(key: string): void {
    this.#track(key);
    this.#queue.add(key);
  }

  #track(key: string): Tracked<Spec, Status> {
    let tracked = this.#tracked.get(key);
    if (!tracked) {
      const { apiVersion, kind } = this.#controller.kind;
      const wake = (): void => this.#queue.add(key);
      tracked = new Tracked(this.#controller, { apiVersion, kind, ...splitKey(key) }, wake, this.#options);
      this.#tracked.set(key, tracked);
    }
    return tracked;
  }

  async #pass(key: string): Promise<void> {
    const tracked = this.#tracked.get(key);
    if (!tracked || this.#options.signal.aborted) return;
    const finished = await tracked.pass();
    if (finished && !this.#queue.isAskedAgain(key)) {
      tracked.close();
      this.#tracked.delete(key);
    }
  }
}
