/** Installs the programs of a node. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { extractFromDebian, findServer } from "../programs.ts";

/** Absolute paths. */
export interface NodePrograms {
  kubelet: string;
  scheduler: string;
  containerd: string;
  ctr: string;
  /** Statically linked. */
  busybox: string;
  cniDirectory: string;
  /** The directories in which containerd finds its shim and runc. */
  runtimeDirectories: string[];
}

const RUNTIME_PACKAGES = [["containerd"], ["runc"], ["containernetworking-plugins"], ["busybox-static"]];

/** Ignores any containerd on PATH, because the configuration format depends on its version. */
export async function installNodePrograms(kubernetesVersion?: string): Promise<NodePrograms> {
  const root = await extractFromDebian("container-runtime", RUNTIME_PACKAGES);
  return {
    kubelet: await findServer("kubelet", kubernetesVersion),
    scheduler: await findServer("kube-scheduler", kubernetesVersion),
    containerd: join(root, "usr/bin/containerd"),
    ctr: join(root, "usr/bin/ctr"),
    // Debian 13 moved it from /bin to /usr/bin.
    busybox: join(root, existsSync(join(root, "bin/busybox")) ? "bin/busybox" : "usr/bin/busybox"),
    cniDirectory: join(root, "usr/lib/cni"),
    runtimeDirectories: [join(root, "usr/bin"), join(root, "usr/sbin")],
  };
}
