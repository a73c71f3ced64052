/** The hub's record of this cluster, kept in the Secret that gives `cluster` to local templates. */
import * as v from "valibot";
import { type MaintenanceWindow, maintenanceWindow } from "../../api/cluster.ts";
import type { ObjectRef } from "../../api/object.ts";
import { DEFAULT_SCOPE_SECRET, SCOPE_KEY, type StoredScope } from "../../api/scope.ts";
import { bytes32, type ClusterMessage, natural } from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { safeMessageOf } from "../../kube/errors.ts";
import { backoffMs, pause } from "../../kube/wait.ts";
import { LinkError } from "../../link/error.ts";
import { secretRef } from "./locations.ts";
import type { Problems } from "./problems.ts";
import { putSecret, readSecretKey } from "./stored.ts";

const RECORD_KEY = "record.json";

const storedRecord = v.strictObject({
  version: v.literal(1),
  hub: bytes32,
  serial: natural,
  window: v.optional(maintenanceWindow),
});

export interface RecordContext {
  client: KubeClient;
  namespace: string;
  hub: string;
  problems: Problems;
  signal: AbortSignal;
}

export class ClusterRecord {
  /** Set while the hub's latest record could not be read: it may hold a window that this agent cannot keep. */
  unreadable: LinkError | undefined;
  readonly #context: RecordContext;
  readonly #ref: ObjectRef;
  #record: v.InferOutput<typeof storedRecord> | undefined;
  #saving: Promise<void> = Promise.resolve();

  constructor(context: RecordContext) {
    this.#context = context;
    this.#ref = secretRef(context.namespace, DEFAULT_SCOPE_SECRET);
  }

  get serial(): number | undefined {
    return this.#record?.serial;
  }

  window(remembered?: MaintenanceWindow): MaintenanceWindow | undefined {
    if (this.unreadable) throw this.unreadable;
    return this.#record ? this.#record.window : remembered;
  }

  async load(): Promise<void> {
    const record = readSecretKey(storedRecord, await this.#context.client.get(this.#ref), RECORD_KEY);
    this.#record = record?.hub === this.#context.hub ? record : undefined;
  }

  /** Whether it was news. It takes effect at once, and is saved in the background. */
  take({ serial, cluster, window }: ClusterMessage): boolean {
    if (serial <= (this.serial ?? -1)) return false;
    this.unreadable = undefined;
    const record = this.#record = { version: 1, hub: this.#context.hub, serial, window };
    const scope: StoredScope = { version: 1, cluster };
    this.#saving = this.#saving.then(() => this.#save(record, scope));
    return true;
  }

  saved(): Promise<void> {
    return this.#saving;
  }

  async #save(record: object, scope: StoredScope): Promise<void> {
    const { client, problems, signal } = this.#context;
    for (let failures = 1; this.#record === record && !signal.aborted; failures++) {
      try {
        await putSecret(client, this.#ref, { data: { [SCOPE_KEY]: scope, [RECORD_KEY]: record } });
        return problems.set("cluster-record", undefined);
      } catch (error) {
        if (signal.aborted) return;
        const reason = error instanceof LinkError ? error.reason : "WriteFailed";
        problems.set("cluster-record", {
          reason,
          message: `Cannot store the Cluster record: ${safeMessageOf(error)}`,
        });
        await pause(backoffMs(failures, 250, 30_000), signal);
      }
    }
  }
}
