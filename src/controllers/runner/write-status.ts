import { type KubeObject, refOf } from "../../api/object.ts";
import type { CommonStatus } from "../../api/status.ts";
import type { KubeClient } from "../../kube/client.ts";

/** Replaces the status of this very resource, never a namesake's. Returns it as stored, if that can be told. */
export async function writeStatus(
  client: KubeClient,
  resource: KubeObject,
  status: CommonStatus,
): Promise<KubeObject | undefined> {
  const ref = refOf(resource);
  const { uid, generation } = resource.metadata;
  const patch = [{ op: "test", path: "/metadata/uid", value: uid }, {
    op: "add",
    path: "/status",
    value: status,
  }];
  // Sending a Bundle's manifests back would be a third of the server's work.
  const { metadata } = await client.patch(ref, patch, {
    type: "json",
    subresource: "status",
    metadataOnly: true,
  });
  const stored = metadata.generation === generation
    ? { ...resource, metadata, status }
    : await client.get(ref).catch(() => undefined);
  delete stored?.metadata.managedFields;
  return stored?.metadata.uid === uid ? stored : undefined;
}
