/** Writes a single-layer image as an OCI image archive. */
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { outputOf } from "../process.ts";

export const MANIFEST_MEDIA_TYPE = "application/vnd.oci.image.manifest.v1+json";

/** The `config` object of an OCI image configuration. */
export interface ImageConfig {
  Entrypoint?: string[];
  Cmd?: string[];
  Env?: string[];
  User?: string;
}

export interface ImageArchive {
  path: string;
  manifest: { digest: string; content: Uint8Array };
}

/**
 * Archives the files in `rootfs`. The same files and `config` give the same digest.
 * @param outputDirectory Receives the archive and intermediate files.
 */
export async function writeImageArchive(
  rootfs: string,
  config: ImageConfig,
  outputDirectory: string,
): Promise<ImageArchive> {
  const layout = join(outputDirectory, "layout");
  const getBlobPath = (digest: string): string => join(layout, "blobs", ...digest.split(":"));
  await mkdir(join(layout, "blobs/sha256"), { recursive: true });

  const layerPath = join(outputDirectory, "layer.tar");
  await outputOf("tar", [
    "-cf",
    layerPath,
    "--sort=name",
    "--mtime=@0",
    "--numeric-owner",
    "-C",
    rootfs,
    ".",
  ]);
  const layerHash = createHash("sha256");
  for await (const chunk of createReadStream(layerPath, { highWaterMark: 1 << 20 })) layerHash.update(chunk);
  const layer = {
    mediaType: "application/vnd.oci.image.layer.v1.tar",
    digest: `sha256:${layerHash.digest("hex")}`,
    size: (await stat(layerPath)).size,
  };
  await rename(layerPath, getBlobPath(layer.digest));

  async function writeJsonBlob(mediaType: string, value: unknown): Promise<typeof layer> {
    const content = Buffer.from(JSON.stringify(value));
    const digest = `sha256:${createHash("sha256").update(content).digest("hex")}`;
    await writeFile(getBlobPath(digest), content);
    return { mediaType, digest, size: content.length };
  }
  const manifest = await writeJsonBlob(MANIFEST_MEDIA_TYPE, {
    schemaVersion: 2,
    mediaType: MANIFEST_MEDIA_TYPE,
    config: await writeJsonBlob("application/vnd.oci.image.config.v1+json", {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      config,
      rootfs: { type: "layers", diff_ids: [layer.digest] },
    }),
    layers: [layer],
  });
  await writeFile(join(layout, "index.json"), JSON.stringify({ schemaVersion: 2, manifests: [manifest] }));
  await writeFile(join(layout, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));

  const path = join(outputDirectory, "image.tar");
  await outputOf("tar", ["-cf", path, "-C", layout, "oci-layout", "index.json", "blobs"]);
  return {
    path,
    manifest: { digest: manifest.digest, content: await readFile(getBlobPath(manifest.digest)) },
  };
}
