/** Finds out why a workload is not healthy, from its pods and Events. */
import { API_VERSION } from "../../api/names.ts";
import { groupKindOf, type KubeObject } from "../../api/object.ts";
import type { LabelSelector } from "../../api/selector.ts";
import { byText } from "../../api/sorting.ts";
import { diagnosePod } from "../../health/mod.ts";
import type { KubeClient } from "../../kube/client.ts";
import { getRunResult } from "../../manifest/job.ts";
import { selectorToString } from "../../manifest/selector.ts";
import { getPath, getRecords } from "../../util/get-path.ts";
import type { ReadContext } from "../context.ts";
import { createPodRedactor, omitTerminationMessages, redactMessage } from "./redaction.ts";

export const POD = { apiVersion: "v1", kind: "Pod" } as const;
const MAX_POD_COUNT = 50;

export interface KubeEvent extends KubeObject {
  type?: string;
  reason?: string;
  message?: string;
  lastTimestamp?: string;
  eventTime?: string;
}

export interface Diagnosis {
  /** The reason of a pod, such as `ImagePullBackOff`. */
  reason?: string;
  /** Sentences without secret values. */
  details: string[];
  /** Nothing is running, and nothing can start until something changes. */
  isBlocked: boolean;
}

/**
 * Diagnoses `object` with what the owner's identity may read: a tenant that cannot list pods or Events gets less.
 * @param isSensitive Whether the values in its manifest may be secret.
 */
export async function diagnoseObject(
  object: KubeObject,
  isSensitive: boolean,
  context: ReadContext,
): Promise<Diagnosis> {
  const { client } = context;
  const pods = await listPods(client, object).catch(() => undefined);
  const diagnosed = (pods ?? []).filter((pod) => !isPodReady(pod) && getRunResult(pod) !== "Complete")
    .sort(byText(({ metadata }) => metadata.creationTimestamp ?? "")).reverse()
    .map((pod) => ({ pod, cause: diagnosePod(pod) }));
  const { pod, cause } = diagnosed.find(({ cause }) => cause) ?? diagnosed[0] ?? {};
  // A Farspoke resource's Events only repeat its status.
  const events = object.apiVersion === API_VERSION
    ? []
    : await listEvents(client, (pod ?? object).metadata).catch(() => []);
  const warning = events.findLast(({ type }) => type === "Warning");
  const details: string[] = [];
  if (pod) {
    const { redact, mayQuoteOldValues } = await createPodRedactor(pod, isSensitive, context);
    const message = mayQuoteOldValues ? diagnosePod(omitTerminationMessages(pod))?.message : cause?.message;
    details.push(
      [`pod ${pod.metadata.name}`, cause?.reason ?? "not ready", message && redact(message)].filter(Boolean)
        .join(": "),
    );
    // The Events about probes and lifecycle handlers quote their output.
    const isWithheld = mayQuoteOldValues && /^Unhealthy$|Hook$/.test(warning?.reason ?? "");
    if (warning) {
      details.push(
        `last warning: ${warning.reason}${isWithheld ? "" : `: ${redact(warning.message ?? "")}`}`,
      );
    }
  } else if (warning) {
    details.push(`last warning: ${warning.reason}: ${await redactMessage(warning.message ?? "", context)}`);
  }
  const active = (pods ?? []).filter((pod) => !getRunResult(pod));
  const isBlocked = active.length > 0
    ? active.every((pod) => diagnosePod(pod)?.blocked)
    : pods?.length === 0 && warning?.reason === "FailedCreate";
  return { reason: cause?.reason, details, isBlocked };
}

/** Returns the Events about an object, oldest first. */
export async function listEvents(
  client: KubeClient,
  { namespace = "default", uid }: { namespace?: string; uid?: string },
): Promise<KubeEvent[]> {
  const query = { apiVersion: "v1", kind: "Event", namespace, fieldSelector: `involvedObject.uid=${uid}` };
  const events = await client.list<KubeEvent>(query);
  return events.sort(
    byText((event) => event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp ?? ""),
  );
}

/** Reports whether the condition `Ready` is true. */
export function isPodReady(pod: unknown): boolean {
  return getRecords(pod, "status", "conditions").some(({ type, status }) =>
    type === "Ready" && status === "True"
  );
}

/** Returns the first pods that `object` selects; undefined for a kind that has none. */
export async function listPods(client: KubeClient, object: KubeObject): Promise<KubeObject[] | undefined> {
  if (groupKindOf(object) === POD.kind) return [object];
  const selector = ["apps/v1", "batch/v1"].includes(object.apiVersion) && getPath(object, "spec", "selector");
  if (!selector) return undefined;
  const query = {
    ...POD,
    namespace: object.metadata.namespace,
    labelSelector: selectorToString(selector as LabelSelector),
  };
  return (await client.pages(query, MAX_POD_COUNT).next()).value.items;
}
