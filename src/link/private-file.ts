import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, open, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Writes a file whole or not at all, by default for its owner alone. Without `replace`, it must not exist. */
export async function writePrivateFile(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  { replace, mode = 0o600 }: { replace: boolean; mode?: number },
): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, content, { mode });
    await syncToDisk(draft);
    await (replace ? rename : link)(draft, path);
    await syncToDisk(dirname(path));
  } finally {
    await rm(draft, { force: true });
  }
}

export async function syncToDisk(path: string): Promise<void> {
  const file = await open(path, "r");
  await file.sync().finally(() => file.close());
}

export async function readIfPresent(path: string): Promise<string | undefined> {
  return existsSync(path) ? await readFile(path, "utf8") : undefined;
}
