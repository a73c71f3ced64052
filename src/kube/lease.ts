/** Leader election by Lease. Expiry is measured on each candidate's own monotonic clock. */
import { messageOf } from "../api/logger.ts";
import type { KubeObject, ObjectRef } from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import { hasCode } from "./errors.ts";
import { pause } from "./wait.ts";
import { watch } from "./watch.ts";

const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" } as const;
const RELEASE_TIMEOUT_MS = 2000;
const MOST_CONFLICTS = 3;

interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface Candidate {
  /** Unique to this process. */
  identity: string;
  /** True only when the process with that identity is certain to have ended. */
  hasEnded(identity: string): Promise<boolean>;
}

export interface ElectionOptions {
  namespace: string;
  name: string;
  candidate: Candidate;
  /** How long others wait after the last renewal that they saw. A leader stops at two thirds of it. */
  durationMs: number;
}

/** The last holder that a candidate saw, and since when its Lease has not changed. */
interface Sighting {
  holder: string;
  version?: string;
  durationMs: number;
  since: number;
  renewing: boolean;
}

/** Give it a client of its own, so that no other work delays a renewal. */
export class Election {
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #ref: ObjectRef;
  #held?: Lease;
  #rival?: Sighting;
  #term?: AbortController;
  #deadline = 0;
  #deadlineTimer?: ReturnType<typeof setTimeout>;

  constructor(client: KubeClient, options: ElectionOptions) {
    this.#client = client;
    this.#options = options;
    this.#ref = { ...LEASE, namespace: options.namespace, name: options.name };
  }

  /**
   * Waits for the Lease, and keeps it while `work` runs. `work` must stop writing when its signal aborts.
   * Throws if the Lease cannot be read, or is lost; otherwise it is handed over at the end.
   */
  async lead(
    work: (term: AbortSignal) => Promise<void>,
    onStandby: (leader: string, renewing: boolean) => void,
    signal: AbortSignal,
  ): Promise<void> {
    await this.#win(onStandby, signal);
    const term = this.#term = new AbortController();
    const stop = (): void => term.abort(signal.reason);
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    const renewing = this.#keep(term);
    try {
      await work(term.signal);
      if (!signal.aborted) term.signal.throwIfAborted();
    } finally {
      const lost = term.signal.aborted && !signal.aborted;
      term.abort(new Error("the term has ended"));
      signal.removeEventListener("abort", stop);
      await renewing;
      clearTimeout(this.#deadlineTimer);
      if (!lost) await this.#release();
    }
  }

  /** Ends an overdue term now. After the process was frozen, a write can get its turn before any timer. */
  checkDeadline(): void {
    if (this.#term?.signal.aborted === false && performance.now() >= this.#deadline) this.#expire();
  }

  #expire(cause?: unknown): void {
    this.#term?.abort(cause ?? new Error("the Lease could not be renewed in time"));
  }

  async #win(onStandby: (leader: string, renewing: boolean) => void, signal: AbortSignal): Promise<void> {
    const watching = new AbortController();
    let vacated = new AbortController();
    let watched: Promise<void> | undefined;
    try {
      for (let rival; (rival = await this.#claim(signal));) {
        onStandby(rival.holder, rival.renewing);
        watched ??= watch<Lease>(this.#client, {
          ...this.#ref,
          fieldSelector: `metadata.name=${this.#ref.name}`,
        }, {
          changed: (lease) => lease.spec?.holderIdentity || vacated.abort(),
          deleted() {},
        }, watching.signal);
        const left = rival.since + rival.durationMs - performance.now();
        await pause(Math.min(left, this.#options.durationMs / 10), signal, vacated.signal);
        vacated = new AbortController();
      }
    } finally {
      watching.abort();
      await watched;
    }
  }

  async #keep(term: AbortController): Promise<void> {
    const { durationMs } = this.#options;
    let failure: unknown;
    while (!term.signal.aborted) {
      clearTimeout(this.#deadlineTimer);
      this.#deadlineTimer = setTimeout(() => this.#expire(failure), this.#deadline - performance.now());
      await pause(durationMs / (failure ? 20 : 5), term.signal);
      if (term.signal.aborted) return;
      try {
        const rival = await this.#claim(term.signal);
        if (rival) this.#expire(new LeaseTakenError(rival.holder));
        failure = undefined;
      } catch (error) {
        failure = error;
        this.#client.log.debug("renewing the Lease failed", { error: messageOf(error) });
      }
    }
  }

  /** Takes or renews the Lease, or says who has it. */
  async #claim(signal: AbortSignal): Promise<Sighting | undefined> {
    const { candidate, durationMs } = this.#options;
    const client = this.#client.with({ signal }).with({ signal: AbortSignal.timeout(durationMs / 3) });
    for (let tries = 1;; tries++) {
      const lease = this.#held ?? await client.get<Lease>(this.#ref);
      this.#held = undefined;
      const rival = await this.#rivalIn(lease);
      if (rival) return rival;

      const sentAt = performance.now();
      const now = new Date().toISOString().replace("Z", "000Z");
      const isRenewal = lease?.spec?.holderIdentity === candidate.identity;
      const spec = {
        ...lease?.spec,
        ...!isRenewal && { acquireTime: now, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 },
        holderIdentity: candidate.identity,
        leaseDurationSeconds: Math.ceil(durationMs / 1000),
        renewTime: now,
      };
      try {
        const { name, namespace } = this.#ref;
        this.#held = lease
          ? await client.replace<Lease>({ ...lease, spec })
          : await client.create<Lease>({ ...LEASE, metadata: { name, namespace }, spec });
        this.#rival = undefined;
        this.#deadline = sentAt + durationMs * 2 / 3;
        return undefined;
      } catch (error) {
        if (!hasCode(error, 409) || tries === MOST_CONFLICTS) throw error;
      }
    }
  }

  async #rivalIn(lease: Lease | undefined): Promise<Sighting | undefined> {
    const { candidate, durationMs } = this.#options;
    // Deleting a Lease does not stop its holder, so that counts as one more renewal.
    const holder = lease ? lease.spec?.holderIdentity : this.#rival?.holder;
    if (!holder || holder === candidate.identity || await candidate.hasEnded(holder)) return undefined;
    const version = lease?.metadata.resourceVersion;
    if (!this.#rival || this.#rival.version !== version) {
      const seconds = lease?.spec?.leaseDurationSeconds;
      const theirs = seconds ? seconds * 1000 : this.#rival?.durationMs ?? durationMs;
      this.#rival = {
        holder,
        version,
        durationMs: theirs,
        since: performance.now(),
        renewing: this.#rival?.holder === holder,
      };
    }
    return performance.now() - this.#rival.since < this.#rival.durationMs ? this.#rival : undefined;
  }

  async #release(): Promise<void> {
    this.#held = undefined;
    const holder = "/spec/holderIdentity";
    await this.#client.with({ signal: AbortSignal.timeout(RELEASE_TIMEOUT_MS) }).patch(this.#ref, [
      { op: "test", path: holder, value: this.#options.candidate.identity },
      { op: "remove", path: holder },
    ], { type: "json" }).catch((error: unknown) => {
      this.#client.log.warn("the Lease was not handed over, and will run out", { error: messageOf(error) });
    });
  }
}

export class LeaseTakenError extends Error {
  constructor(holder: string) {
    super(`${holder} holds the Lease`);
  }
}
