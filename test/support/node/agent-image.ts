/** Builds the agent's image as the Dockerfile does, with no container engine. */
import { createHash } from "node:crypto";
import { chown, mkdir, readFile, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeRootfs } from "../../../build/image.ts";
import { IMAGE_STATE_DIR, IMAGE_USER } from "../../../src/install/image.ts";
import type { ImageBuilder } from "./image-store.ts";

/** @returns A reference that differs for each distinct binary. */
export async function computeAgentImageReference(binary: string): Promise<string> {
  return `localhost/farspoke:${
    createHash("sha256").update(await readFile(binary)).digest("hex").slice(0, 12)
  }`;
}

export function createAgentImageBuilder(binary: string): ImageBuilder {
  return async (rootfs) => {
    const stagingDirectory = `${rootfs}-staging`;
    await writeRootfs(binary, stagingDirectory);
    await rename(join(stagingDirectory, "system"), rootfs);
    const stateDirectory = join(rootfs, IMAGE_STATE_DIR);
    await mkdir(dirname(stateDirectory), { recursive: true });
    await rename(join(stagingDirectory, "home"), stateDirectory);
    await chown(stateDirectory, IMAGE_USER, IMAGE_USER);
    return {
      Entrypoint: ["/usr/local/bin/farspoke"],
      Cmd: ["--help"],
      Env: ["PATH=/usr/local/bin", `HOME=${IMAGE_STATE_DIR}`, `TMPDIR=${IMAGE_STATE_DIR}`],
      User: `${IMAGE_USER}:${IMAGE_USER}`,
    };
  };
}
