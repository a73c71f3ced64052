/** Reads the state and the logs of pods. */
import assert from "node:assert/strict";
import { waitUntil } from "../wait-until.ts";
import type { LiveObject, Site, Target } from "../site.ts";

export interface PodLogOptions {
  /** @default the pod's first container */
  container?: string;
  /** Read the log of the container's previous run. */
  previous?: boolean;
}

export function listPods(site: Site, namespace?: string, labelSelector?: string): Promise<LiveObject[]> {
  return site.client.list({ apiVersion: "v1", kind: "Pod", namespace, labelSelector });
}

export function getPodLogs(site: Site, pod: Target, options: PodLogOptions = {}): Promise<string> {
  const { namespace = "default", name } = "metadata" in pod ? pod.metadata : pod;
  return site.plane.kubectl([
    "logs",
    `--namespace=${namespace}`,
    name,
    ...(options.container ? [`--container=${options.container}`] : []),
    ...(options.previous ? ["--previous"] : []),
  ]);
}

/** True for the Ready condition of a pod or a node. */
export function isReady({ status }: LiveObject): boolean {
  return status?.conditions?.some(({ type, status }: LiveObject) => type === "Ready" && status === "True") ??
    false;
}

/**
 * Waits until all replicas of `deployment` are of its current template and Ready, and no other pod of it exists.
 * @returns Its pods.
 */
export function waitForRollout(site: Site, deployment: Target): Promise<LiveObject[]> {
  return waitUntil(async () => {
    const { metadata, spec, status } = await site.get(deployment);
    const labelSelector = Object.entries(spec.selector.matchLabels).map((label) => label.join("=")).join(",");
    const pods = await listPods(site, metadata.namespace, labelSelector);
    const actual = {
      observedGeneration: status.observedGeneration,
      updatedReplicas: status.updatedReplicas ?? 0,
      replicas: status.replicas ?? 0,
      podCount: pods.length,
      readyPodCount: pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length,
    };
    const expected = {
      observedGeneration: metadata.generation,
      updatedReplicas: spec.replicas,
      replicas: spec.replicas,
      podCount: spec.replicas,
      readyPodCount: spec.replicas,
    };
    assert.deepEqual(
      actual,
      expected,
      `Deployment ${metadata.name} has not rolled out: ${JSON.stringify(actual)}`,
    );
    return pods;
  }, { timeoutMs: 120_000 });
}
