import type { BundleSpec } from "../../api/bundle.ts";
import { ANNOTATION } from "../../api/names.ts";
import { groupKindOf, type KubeObject, SECRET } from "../../api/object.ts";
import type { SecretValues } from "../../apply/context.ts";
import { OWNER_LABEL } from "../../apply/ownership.ts";
import { decodeSecretValues } from "../../apply/workload/redaction.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { selectorToString } from "../../manifest/selector.ts";
import type { Access } from "../owner/clusters.ts";
import { parseScope } from "../owner/scope.ts";
import type { Resource } from "../runner/controller.ts";

/**
 * Reads the secret values that a Bundle has been given: its own Secrets, those that it looks up, and the hub's secrets.
 * They are read on demand, so that the agent does not hold them in memory.
 * @param client The agent's own client for the Bundle's cluster.
 */
export async function readSecretValues(
  { spec, metadata }: Resource<BundleSpec>,
  { owner, target, localIdentity }: Access,
  client: KubeClient,
  agentNamespace: string,
): Promise<SecretValues> {
  const reader = client.with({ impersonate: localIdentity });
  const lookups = (spec.lookups ?? []).filter((lookup) => groupKindOf(lookup) === SECRET.kind)
    .map(async ({ namespace = metadata.namespace, name, selector }) =>
      name === undefined
        ? await reader.list({ ...SECRET, namespace, labelSelector: selectorToString(selector!) })
        : await reader.get({ ...SECRET, namespace, name }) ?? []
    );
  const owned = target.watches.client.list({ ...SECRET, labelSelector: `${OWNER_LABEL}=${owner.id}` })
    .catch((error: unknown): KubeObject[] => {
      // Without this right the Bundle cannot have applied any Secret.
      if (hasCode(error, 403)) return [];
      throw error;
    });
  const scopeName = metadata.namespace === agentNamespace
    ? metadata.annotations?.[ANNOTATION.scope]
    : undefined;
  const [secrets, scope] = await Promise.all([
    Promise.all([owned, ...lookups]),
    scopeName ? client.get({ ...SECRET, namespace: agentNamespace, name: scopeName }) : undefined,
  ]);
  const delivered = Object.values(scope ? parseScope(scope).secrets ?? {} : {});
  return {
    values: [...secrets.flat().flatMap(decodeSecretValues), ...delivered],
    deliveredAt: delivered.length > 0 ? scope?.metadata.creationTimestamp : undefined,
  };
}
