/** Obtains Debian packages, from the APT sources of this machine. */
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { outputOf } from "./process.ts";

/** Installs `packageName` and its dependencies on this machine. Requires root. */
export async function installDebianPackage(packageName: string): Promise<void> {
  console.error(`Installing ${packageName} with apt-get`);
  await outputOf("apt-get", ["update", "-qq"]);
  await outputOf(
    "apt-get",
    ["install", "-y", "-qq", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300", packageName],
    { env: { DEBIAN_FRONTEND: "noninteractive" } },
  );
}

/**
 * Extracts packages, without their dependencies, into `prefix`. Requires no root and starts no service.
 * @param packages For each package, its alternative names. The first that this Debian release has is used.
 */
export async function extractDebianPackages(packages: string[][], prefix: string): Promise<void> {
  const aptDirectory = join(prefix, "apt");
  await mkdir(join(aptDirectory, "lists/partial"), { recursive: true });
  const aptOptions = ["-o", `Dir::State::Lists=${aptDirectory}/lists`, "-o", `Dir::Cache=${aptDirectory}`];
  const runApt = (program: string, ...args: string[]): Promise<string> =>
    outputOf(program, [...aptOptions, ...args], { cwd: aptDirectory });

  await runApt("apt-get", "update", "-qq");
  const records = await runApt("apt-cache", "show", ...packages.flat());
  const packageNames = packages.map((alternatives) => {
    const available = alternatives.find((name) => records.includes(`Package: ${name}\n`));
    if (!available) throw new Error(`Cannot find the Debian package ${alternatives.join(" or ")}`);
    return available;
  });
  await runApt("apt-get", "download", ...packageNames);
  for (const fileName of await readdir(aptDirectory)) {
    if (fileName.endsWith(".deb")) await outputOf("dpkg-deb", ["-x", join(aptDirectory, fileName), prefix]);
  }
  await rm(aptDirectory, { recursive: true });
}
