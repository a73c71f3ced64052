/** Deletes an object so that it can be created again with different content. */
import { CRD_TYPE } from "../../api/crd.ts";
import { ANNOTATION } from "../../api/names.ts";
import { groupKindOf, groupOf, type KubeObject } from "../../api/object.ts";
import { hasCode } from "../../kube/errors.ts";
import { getRecords } from "../../util/get-path.ts";
import { ReconcileError } from "../failure.ts";
import { isBuiltIn } from "../order.ts";
import {
  isAllocationConflict,
  isImmutableFieldError,
  isQuotaExhausted,
  listValidationCauses,
} from "./rejections.ts";
import { buildObject, type ObjectWrite } from "./write.ts";

/** Reports whether the user allows the object to be deleted when an update changes an immutable field. */
export function allowsRecreation({ content, adoption }: ObjectWrite): boolean {
  const isPlainCopy = content.copyOf !== undefined && ["Secret", "ConfigMap"].includes(groupKindOf(content));
  return content.metadata.annotations?.[ANNOTATION.recreate] === "true" ||
    (isPlainCopy && adoption !== "Share");
}

/** A CEL rule of the form `self == oldSelf` or `self.a.b == oldSelf.a.b`, in either order. */
const IMMUTABILITY_RULE = /^\s*(self|oldSelf)([.\w]*)\s*==\s*(?!\1\b)(self|oldSelf)\2\s*$/;

/** Reports whether `error` is due to an immutable field. The message of a CRD's rule is free text, so this reads the CRD. */
export async function changesImmutableField({ client, ref }: ObjectWrite, error: unknown): Promise<boolean> {
  if (isImmutableFieldError(error)) return true;
  const causes = listValidationCauses(error);
  const resource = causes.length > 0 && !isBuiltIn(ref) && await client.discovery.find(ref);
  if (!resource) return false;
  const name = `${resource.plural}.${groupOf(ref.apiVersion)}`;
  const crd = await client.get({ ...CRD_TYPE, name })
    .catch((readError: unknown) => hasCode(readError, 403) ? undefined : Promise.reject(readError));
  const messages = listImmutabilityMessages(crd?.spec);
  return causes.some((cause) => messages.some((message) => cause.message?.endsWith(`: ${message}`)));
}

function listImmutabilityMessages(schema: unknown): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  const messages = getRecords(schema, "x-kubernetes-validations")
    .filter(({ rule }) => IMMUTABILITY_RULE.test(String(rule)))
    .map(({ rule, message }) => String(message ?? `failed rule: ${String(rule).trim()}`).trim());
  return [...messages, ...Object.values(schema).flatMap(listImmutabilityMessages)];
}

/** Throws unless the server would create the object once the name, ports and quota that it needs are free. */
export async function validateAsNewObject(write: ObjectWrite): Promise<void> {
  const client = write.client.with({ dryRun: true });
  const object = buildObject(write);
  try {
    await client.create(object).catch((error: unknown) => {
      if (!isAllocationConflict(error)) throw error;
      // The server allocates before it validates, so this error can hide any other.
      return client.create(omitAllocations(object));
    });
  } catch (error) {
    if (!hasCode(error, 409) && !isQuotaExhausted(error)) throw error;
  }
}

/** Deletes the object with this UID, but only if the server would accept its replacement. */
export async function deleteForRecreation(write: ObjectWrite, uid: string): Promise<void> {
  await validateAsNewObject(write);
  if (!await write.client.delete(write.ref, { uid })) {
    throw new ReconcileError("Terminating", "it is being recreated");
  }
}

function omitAllocations(service: KubeObject): KubeObject {
  const ports = getRecords(service, "spec", "ports").map((port) => ({ ...port, nodePort: undefined }));
  const unset = { clusterIP: undefined, clusterIPs: undefined, healthCheckNodePort: undefined };
  return { ...service, spec: { ...service.spec as object, ...unset, ports } };
}
