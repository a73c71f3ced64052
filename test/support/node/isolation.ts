/** Checks that a process cannot change the host's kernel settings or cgroups. */
import { readFile, readlink } from "node:fs/promises";

export const NAMESPACE_TYPES = ["user", "mnt", "net", "uts", "ipc", "pid"];
const SYSCTL_DIRECTORIES = ["/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs"];

interface Mount {
  mountPoint: string;
  fileSystemType: string;
  isReadOnly: boolean;
}

/** @returns A description of each way in which process `pid` is not isolated from this process. */
export async function findIsolationViolations(pid: number): Promise<string[]> {
  const violations: string[] = [];
  for (const type of NAMESPACE_TYPES) {
    if (await readlink(`/proc/${pid}/ns/${type}`) === await readlink(`/proc/self/ns/${type}`)) {
      violations.push(`the ${type} namespace is shared`);
    }
  }

  const mounts = await readMounts(pid);
  for (const path of SYSCTL_DIRECTORIES) {
    // Of two mounts on one mount point, the later hides the earlier.
    const containingMount = mounts.filter(({ mountPoint }) => `${path}/`.startsWith(`${mountPoint}/`))
      .toSorted((first, second) => first.mountPoint.length - second.mountPoint.length).at(-1);
    if (!containingMount?.isReadOnly) violations.push(`${path} is writable`);
  }
  for (const { mountPoint, fileSystemType, isReadOnly } of mounts) {
    if (fileSystemType.startsWith("cgroup") && !isReadOnly) violations.push(`${mountPoint} is writable`);
  }
  return violations;
}

async function readMounts(pid: number): Promise<Mount[]> {
  return (await readFile(`/proc/${pid}/mountinfo`, "utf8")).trim().split("\n").map((line) => {
    const fields = line.split(" ");
    return {
      mountPoint: fields[4]!,
      fileSystemType: fields[fields.indexOf("-") + 1]!,
      isReadOnly: fields[5]!.split(",").includes("ro"),
    };
  });
}
