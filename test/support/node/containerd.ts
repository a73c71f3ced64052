/** Runs containerd in a sandbox. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { POD_CIDR } from "./addresses.ts";
import type { NodePrograms } from "./programs.ts";
import type { Sandbox } from "./sandbox.ts";

export const CONTAINERD_SOCKET = "/run/containerd/containerd.sock";

export interface ContainerdOptions {
  /** The image of each pod's pause container. */
  pauseImage: string;
  /** The registry that is asked for every image, whatever registry its name has. */
  mirrorUrl: string;
}

export interface Containerd {
  /** Runs `ctr` in the kubelet's containerd namespace and returns its stdout. */
  runCtr(...args: string[]): Promise<string>;
}

const CNI_CONFIG = {
  cniVersion: "1.0.0",
  name: "pods",
  plugins: [{
    type: "bridge",
    bridge: "cni0",
    isDefaultGateway: true,
    ipam: { type: "host-local", ranges: [[{ subnet: POD_CIDR }]] },
  }],
};

/** containerd ends with the sandbox. */
export async function startContainerd(
  sandbox: Sandbox,
  programs: NodePrograms,
  { pauseImage, mirrorUrl }: ContainerdOptions,
): Promise<Containerd> {
  const cniConfigDirectory = join(sandbox.directory, "cni");
  await mkdir(cniConfigDirectory);
  await writeFile(join(cniConfigDirectory, "pods.conflist"), JSON.stringify(CNI_CONFIG));
  const configPath = join(sandbox.directory, "containerd.toml");
  await writeFile(
    configPath,
    `version = 2
    disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
    [plugins."io.containerd.internal.v1.opt"]
      path = "/run/containerd-opt"
    [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = ${JSON.stringify(pauseImage)}
      disable_cgroup = true
      disable_apparmor = true
      disable_hugetlb_controller = true
      restrict_oom_score_adj = true
    [plugins."io.containerd.grpc.v1.cri".cni]
      bin_dir = ${JSON.stringify(programs.cniDirectory)}
      conf_dir = ${JSON.stringify(cniConfigDirectory)}
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."*"]
      endpoint = [${JSON.stringify(mirrorUrl)}]
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
      endpoint = [${JSON.stringify(mirrorUrl)}]
    `,
  );
  const containerd = sandbox.startProcess(programs.containerd, [`--config=${configPath}`], {
    env: { PATH: [...programs.runtimeDirectories, "/usr/bin", "/bin"].join(":") },
  });
  await containerd.until(() => containerd.logs.includes("containerd successfully booted"));
  return {
    runCtr: (...args) =>
      sandbox.runCommand(programs.ctr, [`--address=${CONTAINERD_SOCKET}`, "--namespace=k8s.io", ...args]),
  };
}
