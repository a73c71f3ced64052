/** Runs a kubelet in a sandbox. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { RunningProcess } from "../process.ts";
import { NODE_IP, NODE_NAME } from "./addresses.ts";
import { CONTAINERD_SOCKET } from "./containerd.ts";
import type { Sandbox } from "./sandbox.ts";

const KUBELET_CONFIG = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
  // The kubelet's port exists only in the sandbox's network namespace.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  featureGates: { KubeletInUserNamespace: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  makeIPTablesUtilChains: false,
  resolvConf: "",
  // No DNS server runs. With an address, lookups fail at once and pods get no MissingClusterDNS Events.
  clusterDNS: [NODE_IP],
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "1Ki" },
  // The interval at which changed ConfigMaps and Secrets reach mounted volumes.
  syncFrequency: "5s",
  registryPullQPS: 0,
};

export async function startKubelet(
  sandbox: Sandbox,
  program: string,
  kubeconfigPath: string,
): Promise<RunningProcess> {
  const configPath = join(sandbox.directory, "kubelet.json");
  await writeFile(configPath, JSON.stringify(KUBELET_CONFIG));
  return sandbox.startProcess(program, [
    `--config=${configPath}`,
    `--kubeconfig=${kubeconfigPath}`,
    `--node-ip=${NODE_IP}`,
    `--hostname-override=${NODE_NAME}`,
  ]);
}
