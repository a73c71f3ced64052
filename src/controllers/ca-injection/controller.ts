import type { CAInjectionSpec, CAInjectionStatus } from "../../api/ca-injection.ts";
import { crdRefOf } from "../../api/crd.ts";
import { parseDuration } from "../../api/duration.ts";
import { CA_INJECTION } from "../../api/kinds.ts";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, type KubeObject, NAMESPACE } from "../../api/object.ts";
import { timestamp } from "../../api/status.ts";
import { plural } from "../../api/wording.ts";
import { ReconcileError } from "../../apply/failure.ts";
import type { KindWatches } from "../../apply/inventory/kind-watches.ts";
import { safeMessageOf } from "../../kube/errors.ts";
import { joinCertificates } from "../../manifest/pem.ts";
import type {
  Controller,
  Outcome,
  Pass,
  Reconciler,
  ReconcilerContext,
  Resource,
} from "../runner/controller.ts";
import { Inputs } from "../runner/inputs.ts";
import { Claims } from "./claims.ts";
import { FIGHT_WINDOW_MS, type Injection, Injector, type Listing } from "./injector.ts";
import { Issuer } from "./issue.ts";
import { outcomeOf } from "./outcome.ts";
import { servingCondition, slicesOf } from "./serving.ts";
import { certificatesOf } from "./source.ts";
import { type Issued, type State, StateStore } from "./state.ts";
import { Trigger } from "./trigger.ts";
import { describeTrusted, nextDrop, nextTrusted } from "./trust.ts";

export { injectionReadiness } from "./readiness.ts";
export { namesWithState } from "./state.ts";

export interface CAInjectionOptions {
  watches: KindWatches;
  /** The agent's. */
  namespace: string;
}

type Result = Outcome<CAInjectionStatus>;

export function caInjectionController(
  options: CAInjectionOptions,
): Controller<CAInjectionSpec, CAInjectionStatus> {
  const claims = new Claims();
  return { kind: CA_INJECTION, open: (context) => new InjectionReconciler(context, claims, options) };
}

class InjectionReconciler implements Reconciler<CAInjectionSpec, CAInjectionStatus> {
  readonly #context: ReconcilerContext;
  readonly #claims: Claims;
  readonly #watches: KindWatches;
  readonly #store: StateStore;
  readonly #injector: Injector;
  readonly #targets: Inputs;
  readonly #triggers: Record<"source" | "namespace" | "slices", Trigger>;
  #crdUid?: string;

  constructor(context: ReconcilerContext, claims: Claims, { watches, namespace }: CAInjectionOptions) {
    const trigger = (): Trigger => new Trigger(watches.client, context.wake);
    this.#context = context;
    this.#claims = claims;
    this.#watches = watches;
    this.#store = new StateStore(namespace, context.ref.name);
    this.#injector = new Injector(context.ref.name, claims);
    this.#targets = new Inputs(context.wake);
    this.#triggers = { source: trigger(), namespace: trigger(), slices: trigger() };
  }

  observe(resource: KubeObject): void {
    this.#claims.set(resource, this.#context.wake);
  }

  async reconcile(resource: Resource<CAInjectionSpec, CAInjectionStatus>, pass: Pass): Promise<Result> {
    const { source: { kind, namespace, name }, service } = resource.spec;
    this.#triggers.source.follow({
      apiVersion: "v1",
      kind,
      namespace,
      fieldSelector: `metadata.name=${name}`,
    });
    this.#triggers.slices.follow(service && slicesOf(service));
    const [outcome, serving] = await Promise.all([
      this.#converge(resource, pass).catch((error): Result => {
        if (error instanceof ReconcileError) {
          return { state: "stalled", reason: error.reason, message: error.message };
        }
        throw error;
      }),
      service && servingCondition(pass.client, service),
    ]);
    if (serving) (outcome.conditions ??= []).push(serving);
    if (serving?.status === "Unknown") {
      outcome.againAfterMs = Math.min(outcome.againAfterMs ?? Infinity, 5000);
    }
    return outcome;
  }

  /**
   * Targets come first, and state after. A webhook that lacks its CA may be refusing every write of a Secret,
   * and only the injection can mend that.
   */
  async #converge({ metadata, spec }: Resource<CAInjectionSpec>, pass: Pass): Promise<Result> {
    const { client } = pass;
    const [crd, source, state, listing] = await Promise.all([
      pass.full || !this.#crdUid ? client.get(crdRefOf(CA_INJECTION), { metadataOnly: true }) : undefined,
      client.get({ apiVersion: "v1", ...spec.source }),
      this.#store.load(client, { reread: pass.full }),
      this.#targets.read((reader) => this.#injector.list(reader(this.#watches, client), spec)),
    ]);
    const issuer = spec.issue && new Issuer(metadata.name, spec, source);
    const awaited = { ...NAMESPACE, fieldSelector: `metadata.name=${spec.source.namespace}` };
    this.#triggers.namespace.follow(issuer && !source ? awaited : undefined);

    const now = Date.now();
    const issued = await issuer?.renew(state.issued, metadata.annotations?.[ANNOTATION.rotateAt], now);
    const current = issuer && issued
      ? [issued.authority.cert, ...issuer.servingAuthorities(now)]
      : certificatesOf(source, spec.source);
    const overlapMs = parseDuration(spec.overlap);
    state.crdUid = this.#crdUid = crd?.metadata.uid ?? this.#crdUid;
    state.issued = issued;
    state.trusted = nextTrusted(state.trusted, current, overlapMs, now);

    const injection = await this.#inject(listing, spec, state, pass);
    const outcome = outcomeOf(injection);
    const wakeTimes = [nextDrop(state.trusted, overlapMs)];
    if (injection.problems.some(({ reason }) => reason === "FieldConflict")) {
      wakeTimes.push(now + FIGHT_WINDOW_MS);
    }
    Object.assign(outcome.status!, {
      certificates: describeTrusted(state.trusted, overlapMs),
      renewAt: issued && timestamp(issuer!.renewAt(issued)),
      lastHandledRotateAt: issued?.rotateAt,
    });

    let writing = this.#store.ref;
    try {
      await this.#store.save(client);
      pass.superseded.throwIfAborted();
      if (issuer && issued) {
        writing = { apiVersion: "v1", ...spec.source };
        wakeTimes.push(issuer.renewAt(issued), await this.#serve(issuer, issued, outcome, pass));
      }
    } catch (error) {
      const message = `cannot write ${describeRef(writing)}: ${safeMessageOf(error)}`;
      return { ...outcome, state: "failed", reason: "UpdateFailed", message };
    }
    const wakeAt = Math.min(...wakeTimes);
    return { ...outcome, againAfterMs: wakeAt === Infinity ? undefined : Math.max(0, wakeAt - Date.now()) };
  }

  async #inject(listing: Listing, spec: CAInjectionSpec, state: State, pass: Pass): Promise<Injection> {
    const injection = await this.#injector.inject(listing, spec, joinCertificates(state.trusted), pass);
    const { targets, problems, written } = injection;
    if (written > 0) {
      const message = `wrote the CA bundle to ${plural(written, "target")}`;
      this.#context.record({ type: "Normal", reason: "CAWritten", message });
    }
    const former = state.targets.filter((target) => !targets.includes(target));
    const kept = listing.problems.length > 0 ? former : await this.#injector.release(pass.client, former);
    state.targets = [...targets, ...kept].sort();
    if (state.issued) {
      // A hook that another CAInjection has does not depend on this CA.
      const everywhere = problems.every(({ reason }) => reason === "Conflict");
      state.issued.trustedAt = everywhere
        ? Math.min(state.issued.trustedAt ?? Infinity, Date.now())
        : undefined;
    }
    return injection;
  }

  /** Switches the serving certificate once that is safe. Gives when to look again. */
  async #serve(issuer: Issuer, issued: Issued, outcome: Result, { client }: Pass): Promise<number> {
    const now = Date.now();
    const switchAt = issuer.switchAt(issued, now);
    if (switchAt > now) {
      const message = "the serving certificate changes once every target trusts the new CA";
      outcome.conditions = [{ type: "Rotating", status: "True", reason: "SpreadingCA", message }];
      return switchAt;
    }
    if (await issuer.publish(client, issued)) {
      this.#context.record({
        type: "Normal",
        reason: "CertificateIssued",
        message: "wrote the serving certificate",
      });
    }
    return Infinity;
  }

  async absent({ client }: Pass): Promise<undefined> {
    this.close();
    // Uninstalling Farspoke deletes every CAInjection, and must change nothing else.
    const live = await client.get(this.#context.ref).catch(() => true);
    const crd = await client.get(crdRefOf(CA_INJECTION), { metadataOnly: true });
    if (!crd || crd.metadata.deletionTimestamp) return;
    if (live) throw new Error("cannot confirm that the CAInjection is gone");
    const { targets, crdUid } = await this.#store.load(client, { reread: true });
    if (crdUid !== crd.metadata.uid) return;
    const [left] = await this.#injector.release(client, targets);
    if (left) throw new Error(`cannot take the annotation off ${left}`);
    await this.#store.delete(client);
  }

  close(): void {
    this.#claims.delete(this.#context.ref.name);
    this.#targets.close();
    for (const trigger of Object.values(this.#triggers)) trigger.follow(undefined);
  }
}
