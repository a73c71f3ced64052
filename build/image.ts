/** The files of the container image. */
import { execFileSync } from "node:child_process";
import { copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { IMAGE_STATE_DIR, IMAGE_USER } from "../src/install/image.ts";

/** Lays out a binary for this machine, and the C libraries that it loads, as the Dockerfile expects. */
export async function writeRootfs(binary: string, directory: string): Promise<void> {
  if (process.platform !== "linux") throw new Error("Off Linux, let `docker build .` compile the image");
  await rm(directory, { recursive: true, force: true });
  const place = async (path: string): Promise<string> => {
    const target = join(directory, "system", path);
    await mkdir(dirname(target), { recursive: true });
    return target;
  };

  await copyFile(binary, await place("/usr/local/bin/farspoke"));
  for (const [library] of execFileSync("ldd", [binary], { encoding: "utf8" }).matchAll(/\/\S+(?= \(0x)/g)) {
    await copyFile(library, await place(library));
  }
  const account = `farspoke:x:${IMAGE_USER}:`;
  await writeFile(await place("/etc/passwd"), `${account}${IMAGE_USER}::${IMAGE_STATE_DIR}:/sbin/nologin\n`);
  await writeFile(await place("/etc/group"), `${account}\n`);
  await writeFile(await place("/etc/nsswitch.conf"), "hosts: files dns\n");
  // Whatever the umask, the image's user must be able to read all of it.
  execFileSync("chmod", ["-R", "a+rX", directory]);
  await mkdir(join(directory, "home"));
}
