/** ClusterFanout, Fanout and Bundle differ only in this: how they compute the objects that should exist. */
import type { EdgeKind } from "../../api/kinds.ts";
import type { ObjectRef } from "../../api/object.ts";
import type { OwnerSpec, OwnerStatus } from "../../api/owner.ts";
import type { ChangeSet } from "../../apply/change-set.ts";
import type { BundleOptions } from "../../apply/context.ts";
import type { DesiredState } from "../../apply/desired.ts";
import type { LedgerStore } from "../../apply/ledger/store.ts";
import type { OwnerState } from "../../apply/owner-state.ts";
import type { Discovery } from "../../kube/discovery.ts";
import type { Budget } from "../../manifest/budget.ts";
import type { Scope } from "../../manifest/cel.ts";
import type { Outcome, Pass, Resource } from "../runner/controller.ts";
import type { Reader } from "../runner/inputs.ts";
import type { Access, Clusters, Target } from "./clusters.ts";
import type { InstallationReader } from "./installation.ts";
import type { Turns } from "./turns.ts";

/** What every owner shares. */
export interface OwnerEnvironment {
  /** The agent's namespace. */
  namespace: string;
  className?: string;
  clusterName: string;
  tenantLabel: string;
  cleanupGraceMs: number;
  clusters: Clusters;
  ledgers: LedgerStore;
  readInstallation: InstallationReader;
  /** By namespace. */
  tenantTurns: Turns;
  /** For `plan`: changes what resources read as their own identity. */
  amendReader?(reader: Reader): Reader;
}

/** What a kind may use to compute its objects. */
export interface Rendering<Spec> {
  resource: Resource<Spec>;
  target: Target;
  /** Reads this cluster as the resource's own identity. */
  reader: Reader;
  /** Reads this cluster as the agent. Nothing read with it may reach a tenant. */
  agentReader: Reader;
  /** Reads the target cluster as the agent. */
  targetReader: Reader;
  /** `cluster`, `lookups` and `secrets`. `admit` throws for a lookup that is out of this resource's reach. */
  scope(
    options: { needsCluster: boolean; admit?(namespace: string | undefined, field: string): void },
  ): Promise<Scope>;
  /** Of this cluster. */
  discovery: Discovery;
  budget: Budget;
  /** The groups to compute; undefined for all. */
  only?: ReadonlySet<string>;
}

export interface ApplyResult {
  state: OwnerState;
  changeSet: ChangeSet;
  /** Whether some input could not be read. */
  incomplete: boolean;
}

/** What one resource's reconcile does differently because of its kind. */
export interface KindReconciler<Spec, Status extends OwnerStatus> {
  render(rendering: Rendering<Spec>): Promise<DesiredState>;
  /** Only a Bundle has these options. */
  createBundleOptions?(resource: Resource<Spec, Status>, access: Access, pass: Pass): Promise<BundleOptions>;
  /** Adds the kind's own fields and conditions to the outcome of applying. */
  computeStatus(applied: Outcome<OwnerStatus>, result: ApplyResult): Outcome<Status>;
  close(): void;
}

export interface KindReconcilerContext {
  ref: ObjectRef;
  environment: OwnerEnvironment;
  wake(): void;
  /** Asks for a pass that computes one group, or with no key all of them, again. */
  invalidate(group?: string): void;
}

export interface OwnerKind<Spec extends OwnerSpec, Status extends OwnerStatus> {
  kind: EdgeKind<Spec>;
  /** Whether each namespace is a group of its own. */
  groupsByNamespace: boolean;
  /** Whether the resource belongs to a tenant, and so always impersonates. */
  isTenants(ref: ObjectRef, agentNamespace: string): boolean;
  /** Whether `render` reads this cluster with `reader`, lookups aside. */
  readsSources(resource: Resource<Spec>): boolean;
  open(context: KindReconcilerContext): KindReconciler<Spec, Status>;
}
