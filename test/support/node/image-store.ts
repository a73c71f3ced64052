/** Loads images into a node's containerd. */
import { join } from "node:path";
import { scratchDirectory } from "../process.ts";
import type { Containerd } from "./containerd.ts";
import { type ImageConfig, writeImageArchive } from "./image-archive.ts";
import { parseImageReference } from "./image-reference.ts";
import type { RegistryMirror } from "./registry-mirror.ts";

/** Creates the directory `rootfs` with the files of an image, and returns the image's configuration. */
export type ImageBuilder = (rootfs: string) => Promise<ImageConfig>;

/** Builds an image and loads it under each of `references`, replacing any image with such a reference. */
export type ImageLoader = (references: string[], buildImage: ImageBuilder) => Promise<void>;

const IMPORT_REPOSITORY = "localhost/imported";

export function createImageLoader(containerd: Containerd, mirror: RegistryMirror): ImageLoader {
  return async (references, buildImage) => {
    const parsedReferences = references.map(parseImageReference);
    await using scratch = await scratchDirectory();
    const rootfs = join(scratch.path, "rootfs");
    const { path, manifest } = await writeImageArchive(rootfs, await buildImage(rootfs), scratch.path);
    await containerd.runCtr("images", "import", "--digests", `--base-name=${IMPORT_REPOSITORY}`, path);

    const imageNames: string[] = [];
    for (const { repository, tag, digest } of parsedReferences) {
      // containerd looks a digest reference up by name, and does not compare it with the image's digest.
      if (digest) imageNames.push(`${repository}@${digest}`);
      if (!tag) continue;
      imageNames.push(`${repository}:${tag}`);
      mirror.manifests.set(`${repository}:${tag}`, manifest).set(
        `${repository}:${manifest.digest}`,
        manifest,
      );
    }
    await containerd.runCtr(
      "images",
      "tag",
      "--force",
      `${IMPORT_REPOSITORY}@${manifest.digest}`,
      ...imageNames,
    );
  };
}
