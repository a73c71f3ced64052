/** The parameters of one reconcile, which every phase receives. */
import type { KubeObject, ObjectRef } from "../api/object.ts";
import type { DeletionPolicy, OwnerSpec, OwnerStatus } from "../api/owner.ts";
import type { Health, HealthContext } from "../health/mod.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Change } from "./change-set.ts";
import type { LedgerWriter } from "./ledger/writer.ts";
import type { OwnerState } from "./owner-state.ts";

export type AdoptionPolicy = Pick<OwnerSpec, "adopt" | "forceConflicts">;

/** What it takes to read an owner's objects. */
export interface ReadContext {
  state: OwnerState;
  /** Acts on the target cluster, as the owner's identity. */
  client: KubeClient;
  /** Unset for a fan-out, and for the cleanup of a deleted owner. */
  bundle?: BundleOptions;
}

export interface ApplyContext extends ReadContext, AdoptionPolicy {
  /** Once it aborts, no more writes are started. */
  signal: AbortSignal;
  ledger: LedgerWriter;
  /** The groups to reconcile; undefined for all. */
  groupKeys?: ReadonlySet<string>;
  /** What happens to owned objects that are not desired; undefined leaves them as they are. */
  prunePolicy?: DeletionPolicy;
  /** The owner has been deleted. */
  isCleanup?: boolean;
  /** Returns the ids of the objects that a HorizontalPodAutoscaler targets. It reads them at most once. */
  getAutoscaledIds(): Promise<ReadonlySet<string>>;
  /** For a dry run: namespaces that would exist by then. */
  assumedNamespaces?: { has(name: string): boolean };
}

/** What the caller of `applyDesiredState` provides. */
export interface ApplyOptions extends Omit<ApplyContext, "getAutoscaledIds"> {
  /** Receives what was written, even if the reconcile is aborted or throws. */
  onChanges(changes: Change[]): void;
}

/** A health check from a Bundle's spec. */
export interface CustomHealthCheck {
  ref: ObjectRef;
  evaluate(object: KubeObject, context: HealthContext): Health;
}

/** The parameters that only a Bundle has, since only a Bundle has revisions. */
export interface BundleOptions {
  generation?: number;
  /** True for a Bundle in the agent's namespace, which may take objects from other owners. */
  isPrivileged: boolean;
  rollbackId?: string;
  /** The status before this reconcile. */
  status?: OwnerStatus;
  healthChecks: CustomHealthCheck[];
  /** Whether to diagnose unhealthy objects again although they have not changed. Pods and Events are not watched. */
  refreshesDiagnoses: boolean;
  /** Reads the values that templates may have copied into objects, so that diagnoses can omit them. */
  readSecretValues(): Promise<SecretValues>;
}

export interface SecretValues {
  values: string[];
  /** When the hub's secrets were last delivered, as a Kubernetes timestamp. Unset if there are none. */
  deliveredAt?: string;
}
