/** Whom an owner acts as. */
import type { ObjectRef } from "../../api/object.ts";
import type { OwnerSpec } from "../../api/owner.ts";
import { ReconcileError } from "../../apply/failure.ts";
import type { Reader } from "../runner/inputs.ts";

const PREFIX = "system:serviceaccount:";

/** The user to impersonate on this cluster; undefined for the agent itself. */
export function identityOf(
  { namespace: own }: ObjectRef,
  { serviceAccount }: Pick<OwnerSpec, "serviceAccount">,
  { isTenants, agentNamespace }: { isTenants: boolean; agentNamespace: string },
): string | undefined {
  if (!isTenants) {
    return serviceAccount && `${PREFIX}${serviceAccount.namespace ?? agentNamespace}:${serviceAccount.name}`;
  }
  if (serviceAccount?.namespace !== undefined) {
    throw new ReconcileError(
      "InvalidSpec",
      `spec.serviceAccount.namespace: only a resource in ${agentNamespace} may give it`,
    );
  }
  return `${PREFIX}${own}:${serviceAccount?.name ?? "default"}`;
}

/** `namespace/name` */
export function describeIdentity(identity: string): string {
  return identity.slice(PREFIX.length).replace(":", "/");
}

/** The API server lets anyone be impersonated, so that a deleted account's bindings would live on. */
export async function requireAccount(reader: Reader, identity: string | undefined): Promise<void> {
  if (!identity) return;
  const [namespace, name = ""] = describeIdentity(identity).split("/");
  if (await reader.get({ apiVersion: "v1", kind: "ServiceAccount", namespace, name })) return;
  throw new ReconcileError("ServiceAccountNotFound", `ServiceAccount/${namespace}/${name} does not exist`);
}
