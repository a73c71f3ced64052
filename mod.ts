/**
 * Farspoke for Deno programs: the agent, the hub, the kubeconfig check and the schemas.
 *
 * @example
 * ```ts ignore
 * import { startAgent, startHub } from "./farspoke/mod.ts";
 *
 * await using hub = await startHub({ stateDir: "hub-state", log: console });
 * await using agent = await startAgent({ kubeconfig: "edge.yaml", log: console });
 * await agent.done;
 * ```
 * @module
 */
export * from "./src/agent/mod.ts";
export * from "./src/hub/mod.ts";
export {
  checkKubeconfig,
  type CheckOptions,
  type KubeconfigPolicy,
  type Verdict,
} from "./src/kube/kubeconfig/policy.ts";

export { type BundleSpec, bundleSpec, type BundleStatus, bundleStatus } from "./src/api/bundle.ts";
export {
  type CAInjectionSpec,
  caInjectionSpec,
  type CAInjectionStatus,
  caInjectionStatus,
} from "./src/api/ca-injection.ts";
export { type Cluster, cluster } from "./src/api/cluster.ts";
export {
  type ClusterProviderSpec,
  clusterProviderSpec,
  type ClusterProviderStatus,
  clusterProviderStatus,
} from "./src/api/cluster-provider.ts";
export { crds } from "./src/api/crd.ts";
export {
  type ClusterFanoutSpec,
  clusterFanoutSpec,
  type FanoutSpec,
  fanoutSpec,
  type FanoutStatus,
  fanoutStatus,
} from "./src/api/fanout.ts";
export type { Logger } from "./src/api/logger.ts";
export { type Placement, placement } from "./src/api/placement.ts";
export { type LabelSelector, labelSelector } from "./src/api/selector.ts";
export { VERSION } from "./src/version.ts";
