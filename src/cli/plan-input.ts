/** Finds what `plan` would otherwise pass over in silence. */
import { CLUSTER_PROVIDER, EDGE_KINDS } from "../api/kinds.ts";
import { GROUP } from "../api/names.ts";
import { describeRef, groupKindOf, groupOf, NAMESPACE, refOf } from "../api/object.ts";

import type { KubeClient } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import type { SourcedObject } from "../manifest/read.ts";
import { isHubKind, placeOf } from "./fleet/origin.ts";
import { CliError } from "./frame/errors.ts";

/** The kinds that a plan reads from the cluster, even when the input holds them. */
const READ_LIVE = new Set(
  [{ apiVersion: "v1", kind: "ServiceAccount" }, CLUSTER_PROVIDER].map(groupKindOf),
);

export function refuseUnknownKinds(files: SourcedObject[]): void {
  const kinds: string[] = EDGE_KINDS.map(({ kind }) => kind);
  const stray = files.find((file) =>
    groupOf(file.object.apiVersion) === GROUP && !kinds.includes(file.object.kind) && !isHubKind(file)
  );
  if (!stray) return;
  throw new CliError(
    `${placeOf(stray)}: ${GROUP} has no kind ${stray.object.kind}`,
    `A cluster takes ${kinds.join(", ")}.`,
  );
}

/** The objects of those kinds that the cluster lacks. Throws if the cluster does not answer. */
export async function notOnCluster(
  files: SourcedObject[],
  client: KubeClient,
  defaultNamespace: string,
): Promise<string[]> {
  await client.discovery.find(NAMESPACE);
  const absent = await Promise.all(files.map(async ({ object }) => {
    if (!READ_LIVE.has(groupKindOf(object)) || !object.metadata?.name) return [];
    const ref = refOf(object);
    if (ref.kind === "ServiceAccount") ref.namespace ??= defaultNamespace;
    try {
      return await client.discovery.find(ref) && await client.get(ref) ? [] : [describeRef(ref)];
    } catch (error) {
      // The plan may well not need what this user may not read.
      if (hasCode(error, 403)) return [];
      throw error;
    }
  }));
  return absent.flat();
}
