import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { messageOf } from "../../api/logger.ts";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, type KubeObject, type ObjectRef } from "../../api/object.ts";
import type { Occurrence } from "../../api/report.ts";
import type { CommonStatus } from "../../api/status.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { hasCode } from "../../kube/errors.ts";
import { emitEvent } from "../../kube/events.ts";
import { isNewer } from "../../kube/watch.ts";
import { validate } from "../../manifest/validate.ts";
import { isFailure, outcomeOfError, readyTransition, statusAfter } from "./conditions.ts";
import type { Controller, Outcome, Pass, Reconciler, Resource } from "./controller.ts";
import type { RunnerOptions } from "./runner.ts";
import { Schedule } from "./schedule.ts";
import { writeStatus } from "./write-status.ts";

const PASS_DEADLINE_MS = 600_000;
const DEFAULT_RESYNC_MS = 600_000;
const SHORTEST_RESYNC_MS = 1000;

/** One resource under the runner: its latest version, its schedule, and the steps of a pass. */
export class Tracked<Spec, Status extends CommonStatus> {
  resource?: Resource<unknown, Status>;
  /** False for a resource that is another agent's. */
  handled = true;
  readonly #controller: Controller<Spec, Status>;
  readonly #ref: ObjectRef;
  readonly #wake: () => void;
  readonly #options: RunnerOptions;
  readonly #reconciler: Reconciler<Spec, Status>;
  readonly #schedule: Schedule;
  #current = new AbortController();
  /** So that retrying a failed status write does not journal its transition again. */
  #journalledReason?: string;

  constructor(
    controller: Controller<Spec, Status>,
    ref: ObjectRef,
    wake: () => void,
    options: RunnerOptions,
  ) {
    this.#controller = controller;
    this.#ref = ref;
    this.#wake = wake;
    this.#options = options;
    this.#schedule = new Schedule(wake);
    this.#reconciler = controller.open({ ref, wake, log: options.log, record: (what) => this.#record(what) });
  }

  changed(resource: KubeObject, origin: "list" | "event"): void {
    const before = this.resource;
    // An event can be older than the answer to our own status write.
    if (
      origin === "event" && before &&
      !isNewer(resource.metadata.resourceVersion, before.metadata.resourceVersion)
    ) {
      return;
    }
    this.resource = resource as Resource<unknown, Status>;
    this.#reconciler.observe?.(resource);
    if (intentOf(before) !== intentOf(resource)) this.#supersede();
    else if (origin === "list") this.#wake();
  }

  deleted(last: KubeObject | undefined): void {
    this.resource = this.#journalledReason = undefined;
    if (last) this.#reconciler.observe?.(last);
    this.#supersede();
  }

  /** Never rejects. True when the resource is gone and nothing is left to do. */
  async pass(): Promise<boolean> {
    const { client, reporter, log, signal } = this.#options;
    const { resource } = this;
    const started = performance.now();
    const deadline = new AbortController();
    const timer = setTimeout(
      () => deadline.abort(new Error("the pass ran past its deadline")),
      PASS_DEADLINE_MS,
    );
    const pass = {
      ...this.#schedule.beginPass(),
      client: client.with({ signal: deadline.signal }),
      deadline: deadline.signal,
      superseded: this.#current.signal,
    };
    let failed = true;
    let watched = false;
    let againAfterMs: number | undefined;
    try {
      if (resource) {
        const outcome = await this.#outcome(resource, pass);
        if (outcome && !pass.superseded.aborted && !signal.aborted) await this.#writeStatus(outcome);
        failed = outcome !== undefined && isFailure(outcome);
        watched = outcome?.watched ?? false;
        againAfterMs = outcome?.againAfterMs;
      } else {
        againAfterMs = (await this.#reconciler.absent?.(pass))?.againAfterMs;
        failed = false;
      }
    } catch (error) {
      if (!signal.aborted) {
        log.warn("pass failed", { resource: describeRef(this.#ref), error: messageOf(error) });
      }
    }
    clearTimeout(timer);
    if (signal.aborted || pass.superseded.aborted) return false;
    this.#schedule.endPass(failed && !watched, againAfterMs);
    if (resource && this.handled) {
      const seconds = (performance.now() - started) / 1000;
      reporter.passEnded?.({ resource: this.#ref, seconds, result: failed ? "error" : "success" });
    }
    return !resource && !failed && againAfterMs === undefined;
  }

  close(): void {
    this.#schedule.cancel();
    this.#reconciler.close?.();
  }

  #supersede(): void {
    this.#current.abort();
    this.#current = new AbortController();
    this.#schedule.restart();
    this.#wake();
  }

  async #outcome(resource: Resource<unknown, Status>, pass: Pass): Promise<Outcome<Status> | undefined> {
    try {
      this.handled = await this.#reconciler.prepare?.(resource, pass) ?? true;
      if (!this.handled || resource.metadata.deletionTimestamp) return undefined;
      const spec = validSpec(this.#controller.kind.spec, resource);
      const resyncMs = this.#controller.resyncMs?.(spec) ?? DEFAULT_RESYNC_MS;
      this.#schedule.resyncAfter(Math.max(resyncMs, SHORTEST_RESYNC_MS));
      return await this.#reconciler.reconcile({ ...resource, spec }, pass);
    } catch (error) {
      return outcomeOfError(error);
    }
  }

  async #writeStatus(outcome: Outcome<Status>): Promise<void> {
    const { client } = this.#options;
    const resource = this.resource!;
    const { uid } = resource.metadata;
    const status = statusAfter(resource, outcome);
    if (isDeepStrictEqual(status, resource.status)) return;
    // Journalled before the write: a crash in between then repeats a transition, and never loses one.
    const ready = readyTransition(resource.status, status);
    const type = isFailure(outcome) ? "Warning" : "Normal";
    const transition = ready && { type, reason: ready.reason, message: ready.message } as const;
    if (transition && ready.reason !== this.#journalledReason) this.#record(transition);
    this.#journalledReason = ready?.reason;
    try {
      const written = await writeStatus(client, resource, status);
      if (written && this.resource?.metadata.uid === uid) this.changed(written, "event");
    } catch (error) {
      if (hasCode(error, 404)) return;
      throw error;
    }
    if (transition) await emitEvent(client, { ...this.#ref, uid }, transition);
  }

  #record(what: Omit<Occurrence, "resource">): void {
    const { reporter, log } = this.#options;
    const { type, reason, message } = what;
    log[type === "Normal" ? "info" : "warn"]("resource event", {
      resource: describeRef(this.#ref),
      reason,
      detail: message,
    });
    reporter.record({ resource: this.#ref, ...what });
  }
}

/** What, in a resource, asks for a new pass. */
function intentOf(resource: KubeObject | undefined): string {
  const { uid, generation, annotations = {}, deletionTimestamp } = resource?.metadata ?? {};
  const asks = [ANNOTATION.reconcileAt, ANNOTATION.rotateAt, ANNOTATION.scope].map((key) => annotations[key]);
  return JSON.stringify([uid, generation, deletionTimestamp, asks]);
}

function validSpec<Spec>(schema: v.GenericSchema<unknown, Spec>, { spec }: Resource): Spec {
  try {
    return validate(v.object({ spec: schema }), { spec }).spec as Spec;
  } catch (error) {
    throw new ReconcileError("InvalidSpec", messageOf(error));
  }
}
