/** Keeps a fail-closed admission webhook from blocking the first pod of its own backend. */
import { groupOf, type Labels, NAMESPACE, type ObjectType } from "../../api/object.ts";
import type { LabelSelector } from "../../api/selector.ts";
import { keyOf } from "../../kube/watch.ts";
import { getPodTemplate, isWorkload } from "../../manifest/pod-spec.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import { getPath, getRecords } from "../../util/get-path.ts";
import { parseBody } from "../content.ts";
import type { ApplyContext } from "../context.ts";
import { getObjectId, type ResolvedObject } from "../desired.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCurrentContent } from "../object/write.ts";
import { isPodReady } from "./pods.ts";

/** The API groups of the objects that must be written for a pod to start and to receive traffic. */
const STARTUP_GROUPS = ["*", "", "apps", "discovery.k8s.io", "coordination.k8s.io"];

export function isWebhookConfiguration({ apiVersion, kind }: ObjectType): boolean {
  return kind.endsWith("WebhookConfiguration") && groupOf(apiVersion) === "admissionregistration.k8s.io";
}

/**
 * Returns a desired workload that serves one of the webhooks of `object`, has no ready pod, and could be blocked by
 * that webhook. Other webhooks are registered at once: some backends become ready only after they have injected a CA.
 */
export async function findUnreadyBackend(
  object: ResolvedObject,
  desired: ReadonlyMap<string, ResolvedObject>,
  context: ApplyContext,
): Promise<ResolvedObject | undefined> {
  const { subscriptions } = context.state;
  const isRegistered = subscriptions.findOwned(object) !== undefined;
  if (isRegistered && hasCurrentContent(object, context)) return undefined;
  const { client } = subscriptions.watches;
  const backend = await findBlockedBackend(parseBody(object.content), desired, client);
  // If the live webhook blocks it already, waiting protects nothing, and the update may be the remedy.
  return backend && !await findBlockedBackend(await client.get(object.ref), desired, client)
    ? backend
    : undefined;
}

async function findBlockedBackend(
  configuration: unknown,
  desired: ReadonlyMap<string, ResolvedObject>,
  client: KubeClient,
): Promise<ResolvedObject | undefined> {
  for (const webhook of getRecords(configuration, "webhooks").filter(canBlockStartup)) {
    const { namespace, name } = (getPath(webhook, "clientConfig", "service") ?? {}) as Partial<Labels>;
    const service = name &&
      desired.get(getObjectId({ apiVersion: "v1", kind: "Service" }, keyOf({ namespace, name })));
    const matchLabels = service &&
      getPath(parseBody(service.content), "spec", "selector") as Labels | undefined;
    if (!matchLabels || !namespace) continue;
    const backends = desired.values().filter((workload) => {
      if (workload.ref.namespace !== namespace || !isWorkload(workload.ref)) return false;
      if (workload.ref.apiVersion.startsWith("batch/")) return false;
      const template = workload.ref.kind === "Pod"
        ? workload.content
        : getPodTemplate(parseBody(workload.content));
      const labels = getPath(template, "metadata", "labels") as Labels | undefined;
      return matchesSelector({ matchLabels }, labels) &&
        matchesWebhookSelector(webhook.objectSelector, labels);
    }).toArray();
    const live = backends.length > 0
      ? await client.get({ ...NAMESPACE, name: namespace }, { metadataOnly: true })
      : undefined;
    if (!live || !matchesWebhookSelector(webhook.namespaceSelector, live.metadata.labels)) continue;
    if (!(await Promise.all(backends.map(({ ref }) => client.get(ref)))).some(hasReadyPod)) {
      return backends[0];
    }
  }
  return undefined;
}

function canBlockStartup(webhook: Record<string, unknown>): boolean {
  return webhook.failurePolicy !== "Ignore" &&
    getRecords(webhook, "rules").some(({ apiGroups, resources }) =>
      [apiGroups].flat().some((group) => STARTUP_GROUPS.includes(String(group))) &&
      [resources].flat().some((resource) => resource !== "namespaces")
    );
}

/** A webhook's empty selector matches everything. */
function matchesWebhookSelector(selector: unknown, labels: Labels | undefined): boolean {
  const isEmpty = ["matchLabels", "matchExpressions"].every((field) =>
    Object.keys(getPath(selector, field) ?? {}).length === 0
  );
  return isEmpty || matchesSelector(selector as LabelSelector, labels);
}

function hasReadyPod(workload: unknown): boolean {
  return ["readyReplicas", "numberReady"].some((field) => Number(getPath(workload, "status", field)) > 0) ||
    isPodReady(workload);
}
