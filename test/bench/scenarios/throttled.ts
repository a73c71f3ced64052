import { waitUntil } from "../../support/wait-until.ts";
import { type Cluster, CONTENDER_ACCOUNT } from "../harness/cluster.ts";
import { scenario } from "../harness/scenario.ts";
import { raceFanout } from "./fanout.ts";

const apiVersion = "flowcontrol.apiserver.k8s.io/v1";

/** Gives the contender a priority level of a few seats and no queue: past them the server answers 429. */
async function throttle({ admin, client }: Cluster, shares: number): Promise<void> {
  const metadata = { name: "narrow" };
  const limited = {
    nominalConcurrencyShares: shares,
    borrowingLimitPercent: 0,
    limitResponse: { type: "Reject" },
  };
  const level = await admin.apply({
    apiVersion,
    kind: "PriorityLevelConfiguration",
    metadata,
    spec: { type: "Limited", limited },
  });
  const all = ["*"];
  await admin.apply({
    apiVersion,
    kind: "FlowSchema",
    metadata,
    spec: {
      matchingPrecedence: 50,
      priorityLevelConfiguration: metadata,
      rules: [{
        subjects: [{ kind: "ServiceAccount", serviceAccount: CONTENDER_ACCOUNT }],
        resourceRules: [{ verbs: all, apiGroups: all, resources: all, namespaces: all, clusterScope: true }],
      }],
    },
  });
  await waitUntil(async () => {
    const { headers } = (await client.open("/api/v1/namespaces/default")).resume();
    return headers["x-kubernetes-pf-prioritylevel-uid"] === JSON.parse(level).metadata.uid;
  });
}

export default scenario({
  name: "throttled",
  summary: "A fan-out against an API server that answers 429; a share is about 2.5 requests at a time",
  sizes: { namespaces: [1000, 100], bytes: [1024, 1024], shares: [4, 4] },
  run: (settings) =>
    raceFanout(settings, {
      peers: [],
      cluster: { setUp: (cluster) => throttle(cluster, settings.sizes.shares) },
    }),
});
