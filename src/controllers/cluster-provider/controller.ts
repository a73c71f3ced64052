import type { ClusterProviderSpec } from "../../api/cluster-provider.ts";
import { CLUSTER_PROVIDER } from "../../api/kinds.ts";
import { messageOf } from "../../api/logger.ts";
import { findCondition } from "../../api/status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import type { ConditionValue, Controller, Outcome, Reconciler } from "../runner/controller.ts";
import type { RemoteClusters } from "./remote.ts";

const PROBE_EVERY_MS = 60_000;
const PROBE_TIMEOUT_MS = 10_000;
const LONGEST_WAIT_MS = 3_600_000;

export function clusterProviderController(remotes: RemoteClusters): Controller<ClusterProviderSpec> {
  return {
    kind: CLUSTER_PROVIDER,
    open({ ref: { name }, wake }): Reconciler<ClusterProviderSpec> {
      const wakeIfOurs = (changed: string): void => changed === name ? wake() : undefined;
      const subscriptions = [remotes.onChange(wakeIfOurs), remotes.onFirstUse(wakeIfOurs)];
      let wasUnreachable = false;
      return {
        async reconcile({ status }): Promise<Outcome> {
          const assessment = await remotes.assess(name);
          if (!assessment) throw new Error(`ClusterProvider/${name} was deleted`);
          const { admission } = assessment;
          if (admission?.valid === false) {
            const { reason, message } = admission;
            return {
              state: "stalled",
              reason,
              message,
              conditions: [{ type: "Validated", status: "False", reason, message }],
            };
          }
          const verdict = admission
            ? {
              reason: "KubeConfigValid",
              message: `the kubeconfig for ${admission.connection.server} passes the policy`,
            }
            : { reason: "InCluster", message: "with no kubeConfig, the provider means this cluster" };
          const validated: ConditionValue = { type: "Validated", status: "True", ...verdict };
          const untilExpiry = (admission?.connection.client?.expiresAt ?? Infinity) - Date.now() + 1000;
          // A condition that is already there was reported before a restart, and must not go stale.
          if (!remotes.isUsed(name) && !findCondition(status, "Reachable")) {
            return {
              state: "ready",
              ...verdict,
              conditions: [validated],
              againAfterMs: Math.min(untilExpiry, LONGEST_WAIT_MS),
            };
          }

          const reachable = await probe(remotes.clientFor(name, assessment));
          const conditions = [validated, reachable];
          if (wasUnreachable && reachable.status === "True") remotes.announce(name);
          wasUnreachable = reachable.status === "False";
          const againAfterMs = Math.min(untilExpiry, PROBE_EVERY_MS);
          return wasUnreachable
            ? {
              state: "failed",
              reason: reachable.reason,
              message: reachable.message,
              conditions,
              againAfterMs,
            }
            : { state: "ready", ...verdict, conditions, againAfterMs };
        },
        close: () => subscriptions.forEach((unsubscribe) => unsubscribe()),
      };
    },
  };
}

/** Any signed-in user may read /api, so this tries the credentials too. */
async function probe(client: KubeClient): Promise<ConditionValue> {
  try {
    await client.with({ signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) }).request("GET", "/api");
    return {
      type: "Reachable",
      status: "True",
      reason: "Reachable",
      message: "the API server accepts the credentials",
    };
  } catch (error) {
    const answered = error instanceof ApiError;
    return {
      type: "Reachable",
      status: "False",
      reason: answered && [401, 403].includes(error.code) ? "Unauthorized" : "Unreachable",
      // The server is whatever the Secret names, so its words are not repeated.
      message: answered ? `the server answered ${error.code}` : messageOf(error),
    };
  }
}
