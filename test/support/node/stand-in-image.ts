/** Builds images that consist of busybox and additional files. */
import { chmod, copyFile, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { outputOf, runProcess } from "../process.ts";
import type { ImageBuilder } from "./image-store.ts";

export interface StandInImage {
  /** Contents by absolute path in the image. Every file has mode 0755, so a `#!/bin/sh` script is executable. */
  files?: Record<string, string | Uint8Array>;
  /** Paths of host executables by absolute path in the image. Their shared libraries are copied too. */
  executables?: Record<string, string>;
  /** @default IDLE_COMMAND */
  entrypoint?: string[];
  /** The arguments that apply when a container sets neither `command` nor `args`. */
  args?: string[];
  env?: Record<string, string>;
  /** `UID` or `UID:GID`. @default root */
  user?: string;
}

/** Ignores further arguments, and runs until SIGTERM, on which it exits with status 0. */
export const IDLE_COMMAND = ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait", "idle"];

/** @param busybox The path of a statically linked busybox. */
export function createStandInBuilder(busybox: string, image: StandInImage): ImageBuilder {
  return async (rootfs) => {
    async function prepareFile(path: string): Promise<string> {
      const target = join(rootfs, path);
      await mkdir(dirname(target), { recursive: true });
      // A write to the symbolic link of an applet would overwrite busybox.
      await rm(target, { force: true });
      return target;
    }

    await copyFile(busybox, await prepareFile("/bin/busybox"));
    for (const applet of (await outputOf(busybox, ["--list"])).trim().split("\n")) {
      if (applet !== "busybox") await symlink("busybox", join(rootfs, "bin", applet));
    }
    for (const [path, hostPath] of Object.entries(image.executables ?? {})) {
      await copyFile(hostPath, await prepareFile(path));
      // ldd fails for a static executable, which needs no library.
      const { stdout } = await runProcess("ldd", [hostPath]);
      for (const [, soname, library] of stdout.matchAll(/(?:(\S+) => )?(\/\S+) \(0x/g)) {
        // The image has no ld.so.cache, so libraries go in a default search directory. The loader has no soname.
        await copyFile(library!, await prepareFile(soname ? `/lib/${soname}` : library!));
      }
    }
    for (const [path, content] of Object.entries(image.files ?? {})) {
      await writeFile(await prepareFile(path), content);
    }
    await mkdir(join(rootfs, "tmp"), { recursive: true });
    await outputOf("chmod", ["-R", "755", rootfs]);
    await chmod(join(rootfs, "tmp"), 0o1777);

    const env = { PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", ...image.env };
    return {
      Entrypoint: image.entrypoint ?? IDLE_COMMAND,
      Cmd: image.args,
      Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
      User: image.user,
    };
  };
}
