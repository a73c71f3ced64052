import { ReconcileError } from "../apply/failure.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";

/** Older servers do not enforce the CRDs' rules, and would store a Secret given as a manifest. */
const OLDEST_KUBERNETES = "1.25";

/** Takes a `gitVersion`, such as `v1.25.3+k3s1`. One that is not of that form is given the benefit of the doubt. */
export function isTooOld(gitVersion: string): boolean {
  const minor = /^v?1\.(\d+)/.exec(gitVersion)?.[1];
  return minor !== undefined && Number(minor) < Number(OLDEST_KUBERNETES.split(".")[1]);
}

export async function requireSupportedServer(client: KubeClient): Promise<void> {
  const { gitVersion = "" } = await client.request<{ gitVersion?: string }>("GET", "/version").catch(
    (error: unknown) => {
      // A gateway in front of the server may keep this path to itself.
      if (hasCode(error, 403, 404)) return { gitVersion: undefined };
      throw error;
    },
  );
  if (!isTooOld(gitVersion)) return;
  throw new ReconcileError(
    "KubernetesTooOld",
    `the cluster runs Kubernetes ${gitVersion}, which is too old: upgrade it to ${OLDEST_KUBERNETES} or later`,
  );
}
