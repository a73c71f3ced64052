/** Keeps secret values out of the messages that controllers and containers write. */
import { Buffer } from "node:buffer";
import { isRecord, type KubeObject, SECRET } from "../../api/object.ts";
import { redactSecrets } from "../../health/mod.ts";
import { listConfigReferences, listContainers, listPodDependencies } from "../../manifest/pod-spec.ts";
import { getPath, getRecords } from "../../util/get-path.ts";
import type { ReadContext } from "../context.ts";

const WITHHELD = "its message is withheld, since the Secrets that it may quote cannot be read";

export interface PodRedactor {
  redact(text: string): string;
  /** A secret has changed since a container got it, so its output may quote a value that `redact` does not know. */
  mayQuoteOldValues: boolean;
}

/** Removes the Bundle's secret values from `text`. */
export async function redactMessage(text: string, { bundle }: ReadContext): Promise<string> {
  try {
    return redactSecrets(text, (await bundle?.readSecretValues())?.values ?? []);
  } catch {
    return WITHHELD;
  }
}

/**
 * Reads the secrets that the containers of `pod` were given.
 * @param isSensitive Whether the literal values of their variables may be secret.
 */
export async function createPodRedactor(
  pod: KubeObject,
  isSensitive: boolean,
  { state, bundle }: ReadContext,
): Promise<PodRedactor> {
  try {
    const { values = [], deliveredAt = "" } = await bundle?.readSecretValues() ?? {};
    const names = new Set(
      listPodDependencies(pod).filter(({ kind }) => kind === SECRET.kind).map(({ name }) => name),
    );
    // As the agent, since a pod can mount Secrets that its creator may not read.
    const { client } = state.subscriptions.watches;
    const { namespace, creationTimestamp = "" } = pod.metadata;
    const secrets = new Map(
      await Promise.all(
        [...names].map(async (name) => [name, await client.get({ ...SECRET, namespace, name })] as const),
      ),
    );
    const literals = listContainers(pod).flatMap((container) => getRecords(container, "env"))
      .flatMap(({ value }) => isSensitive && typeof value === "string" ? value : []);
    const allValues = [...values, ...secrets.values().flatMap(decodeSecretValues), ...literals];
    const startedAt = listContainerStates(pod).map(({ startedAt }) =>
      String(startedAt ?? creationTimestamp)
    ).sort()[0] ?? creationTimestamp;
    const hasChangedSecret = listConfigReferences(pod).some(({ kind, name, isOptional }) => {
      if (kind !== SECRET.kind) return false;
      return secrets.get(name)?.metadata.managedFields?.some(({ time = "" }) => time > startedAt) ??
        !(isOptional || secrets.get(name));
    });
    return {
      redact: (text) => redactSecrets(text, allValues),
      mayQuoteOldValues: hasChangedSecret || deliveredAt > creationTimestamp,
    };
  } catch {
    return { redact: () => WITHHELD, mayQuoteOldValues: true };
  }
}

/** Returns a copy of `pod` without the output of its containers. */
export function omitTerminationMessages(pod: KubeObject): KubeObject {
  const copy = { ...pod, status: structuredClone(pod.status) };
  for (const state of listContainerStates(copy)) delete state.message;
  return copy;
}

/** Returns the values of a Secret as text. */
export function decodeSecretValues(secret: unknown): string[] {
  return Object.values(getPath(secret, "data") ?? {}).map((value) =>
    Buffer.from(String(value), "base64").toString()
  );
}

/** Returns the current and the last state of each container that has started. */
function listContainerStates(pod: KubeObject): Record<string, unknown>[] {
  return ["initContainerStatuses", "containerStatuses"].flatMap((list) => getRecords(pod, "status", list))
    .flatMap((status) =>
      [["state", "running"], ["state", "terminated"], ["lastState", "terminated"]].map((path) =>
        getPath(status, ...path)
      )
    )
    .filter(isRecord);
}
