import assert from "node:assert/strict";
import type { ControlPlane } from "../support/control-plane.ts";
import { waitUntil } from "../support/wait-until.ts";

/** Shows that an agent is at work on this cluster: a ClusterFanout called `name` fills a namespace. */
export async function assertFansOut(plane: ControlPlane, name: string): Promise<void> {
  const items = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { test: name } } },
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name, namespace: "default" },
      stringData: { value: name },
    },
    {
      apiVersion: "farspoke.io/v1alpha1",
      kind: "ClusterFanout",
      metadata: { name },
      spec: {
        namespaceSelectors: [{ matchLabels: { test: name } }],
        resources: [{ copy: { apiVersion: "v1", kind: "Secret", namespace: "default", name } }],
      },
    },
  ];
  await plane.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await waitUntil(async () => {
    assert.equal(
      atob(await plane.kubectl(["get", "secret", name, "-n", name, "-o=jsonpath={.data.value}"])),
      name,
    );
  });
}
