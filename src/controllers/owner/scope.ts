/** The names that templates read: `cluster`, `secrets` and `lookups`. */
import { Buffer } from "node:buffer";
import * as v from "valibot";
import { BUNDLE } from "../../api/kinds.ts";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, type KubeObject, refOf, SECRET } from "../../api/object.ts";
import type { Lookup } from "../../api/owner.ts";
import { DEFAULT_SCOPE_SECRET, SCOPE_KEY, type StoredScope, storedScope } from "../../api/scope.ts";
import { ReconcileError } from "../../apply/failure.ts";
import { findProvenOwner, parseStamp } from "../../apply/ownership.ts";
import type { Discovery } from "../../kube/discovery.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import type { Scope } from "../../manifest/cel.ts";
import type { Reader } from "../runner/inputs.ts";
import type { OwnerEnvironment } from "./owner-kind.ts";

export interface Secret extends KubeObject {
  type?: string;
  data?: Record<string, string>;
}

const scopeText = v.pipe(v.string(), v.parseJson(), storedScope);

/** A resource that a delivery brought sees that delivery's values, so that a change of them follows its rollout. */
export async function readClusterScope(
  resource: KubeObject,
  agentReader: Reader,
  { namespace, clusterName }: OwnerEnvironment,
  isTenants: boolean,
): Promise<Scope> {
  const bundle = isTenants ? undefined : await deliveringBundle(resource, agentReader, namespace);
  const delivered = bundle?.metadata.annotations?.[ANNOTATION.scope];
  const ref = { ...SECRET, namespace, name: delivered ?? DEFAULT_SCOPE_SECRET };
  const secret = await agentReader.get<Secret>(ref);
  if (!secret && delivered) throw new ReconcileError("SecretNotFound", `${describeRef(ref)} does not exist`);
  const { cluster, secrets = {} } = secret
    ? parseScope(secret)
    : { cluster: { name: clusterName, labels: {}, values: {} } };
  if (isTenants) return { cluster: { name: cluster.name, labels: cluster.labels } };
  return bundle === resource ? { cluster, secrets } : { cluster };
}

/** @throws ReconcileError if the Secret does not hold a valid scope. */
export function parseScope(secret: Secret): StoredScope {
  const parsed = v.safeParse(scopeText, Buffer.from(secret.data?.[SCOPE_KEY] ?? "", "base64").toString());
  if (parsed.success) return parsed.output;
  const field = v.getDotPath(parsed.issues[0]) ?? "its JSON";
  throw new ReconcileError(
    "InvalidManifest",
    `${describeRef(refOf(secret))}: ${SCOPE_KEY}: ${field} is not valid`,
  );
}

async function deliveringBundle(
  resource: KubeObject,
  reader: Reader,
  namespace: string,
): Promise<KubeObject | undefined> {
  if (resource.kind === BUNDLE.kind && resource.metadata.annotations?.[ANNOTATION.scope]) return resource;
  const [kind, ownerNamespace, name] = parseStamp(resource.metadata)?.owner.split("/") ?? [];
  const isDelivered = kind === BUNDLE.kind && ownerNamespace === namespace &&
    findProvenOwner(refOf(resource), resource.metadata);
  return isDelivered && name
    ? await reader.get({ apiVersion: BUNDLE.apiVersion, kind, namespace, name })
    : undefined;
}

export async function readLookups(
  lookups: Lookup[],
  reader: Reader,
  options: {
    discovery: Discovery;
    ownNamespace?: string;
    admit?(namespace: string | undefined, field: string): void;
  },
): Promise<Record<string, unknown>> {
  const entries = lookups.map(async ({ as, apiVersion, kind, name, selector, optional, ...given }, index) => {
    const field = `spec.lookups[${index}]`;
    if (lookups.findIndex((other) => other.as === as) < index) {
      throw new ReconcileError("InvalidSpec", `${field}.as: "${as}" is taken`);
    }
    const resource = await options.discovery.find({ apiVersion, kind });
    if (!resource) throw new KindNotFoundError({ apiVersion, kind });
    const namespace = resource.namespaced ? given.namespace ?? options.ownNamespace : undefined;
    options.admit?.(namespace, field);
    if (name === undefined) {
      return [as, (await reader.list({ apiVersion, kind, namespace, selector })).map(visible)];
    }
    if (resource.namespaced && !namespace) {
      throw new ReconcileError("InvalidSpec", `${field}.namespace: is required for a ${kind}`);
    }
    const ref = { apiVersion, kind, namespace, name };
    const object = await reader.get(ref);
    if (!object && !optional) {
      throw new ReconcileError("LookupNotFound", `${field}: ${describeRef(ref)} does not exist`);
    }
    return [as, object ? visible(object) : null];
  });
  return Object.fromEntries(await Promise.all(entries));
}

function visible(object: KubeObject): KubeObject {
  delete object.metadata.managedFields;
  return object;
}
