/** Where an owner's objects are, whom it acts as, and what its ledger must say before it writes. */
import { randomBytes } from "node:crypto";
import * as v from "valibot";
import { handover as handoverSchema } from "../../api/handover.ts";
import type { EdgeKind } from "../../api/kinds.ts";
import { type Ledger, LEDGER_VERSION } from "../../api/ledger.ts";
import { describeRef, type KubeObject, refOf } from "../../api/object.ts";
import type { OwnerSpec } from "../../api/owner.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { createOwner } from "../../apply/ownership.ts";
import type { Pass, Resource } from "../runner/controller.ts";
import { type Access, checkPin } from "./clusters.ts";
import { listDependencies } from "./dependencies.ts";
import { identityOf } from "./identity.ts";
import type { OwnerEnvironment } from "./owner-kind.ts";

export async function accessFor(
  resource: Resource<OwnerSpec>,
  isTenants: boolean,
  { clusters, ledgers, namespace }: OwnerEnvironment,
  pass: Pass,
): Promise<Access> {
  const ref = refOf(resource);
  const localIdentity = identityOf(ref, resource.spec, { isTenants, agentNamespace: namespace });
  const provider = resource.spec.clusterRef?.name;
  if (provider === undefined) {
    const client = pass.client.with({ impersonate: localIdentity });
    return {
      owner: createOwner(ref),
      localIdentity,
      target: { ...clusters.local, client, identity: localIdentity, isLocal: true },
    };
  }
  const { cluster, uid, localUid, impersonate } = await clusters.reach(provider, ref.namespace);
  const owner = createOwner(ref, `${localUid} ${provider}`);
  checkPin(ledgers.get(owner.id)?.cluster, uid);
  const identity = impersonate ?? localIdentity;
  const client = cluster.watches.client.with({
    signal: pass.deadline,
    impersonate: identity,
    dryRun: pass.client.dryRun,
  });
  return {
    owner,
    localIdentity,
    pin: { provider, uid },
    target: { ...cluster, client, identity, isLocal: uid === localUid },
  };
}

/** The ledger as it must stand, not yet saved. */
export async function ledgerFor(
  resource: Resource<OwnerSpec>,
  kind: EdgeKind,
  { owner, target, pin }: Access,
  { ledgers, readInstallation, namespace, className }: OwnerEnvironment,
  pass: Pass,
): Promise<Ledger> {
  const stored = ledgers.get(owner.id);
  const uid = resource.metadata.uid ?? "";
  const installation = stored?.owner.uid === uid ? stored.installation : await readInstallation(kind);
  if (!installation && !pass.client.dryRun) {
    throw new ReconcileError(
      "Terminating",
      `the namespace ${namespace} or the CRD of ${kind.kind} is missing or being deleted`,
    );
  }
  return {
    version: LEDGER_VERSION,
    kinds: [],
    salt: randomBytes(12).toString("base64"),
    fieldsByShape: {},
    ...stored,
    ownerId: owner.id,
    owner: { ...refOf(resource), uid },
    class: className,
    cluster: pin,
    identity: target.identity,
    deletionPolicy: resource.spec.deletionPolicy,
    installation: installation ?? { crd: "", namespace: "" },
    dependsOn: resource.spec.dependsOn && listDependencies(resource, namespace).map(describeRef),
    retainedUntil: undefined,
    ...getHandoverFields(resource, stored, namespace),
  };
}

/** Returns the fields of a ledger that follow `spec.handover`, which counts only in the agent's namespace, and even while the rest of a spec is invalid. */
export function getHandoverFields(
  { spec, metadata }: KubeObject,
  stored: Ledger | undefined,
  agentNamespace: string,
): Pick<Ledger, "handover" | "takenFrom"> {
  const declared = metadata.namespace === agentNamespace
    ? (spec as { handover?: unknown }).handover
    : undefined;
  const handover = declared === undefined
    ? undefined
    : v.parse(v.fallback(v.optional(handoverSchema), stored?.handover), declared);
  const takenFrom = Object.entries(stored?.takenFrom ?? {})
    .filter(([name]) => handover?.take?.some(({ bundle }) => bundle === name));
  return { handover, takenFrom: takenFrom.length > 0 ? Object.fromEntries(takenFrom) : undefined };
}
