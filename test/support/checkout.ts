/** Places in the checkout. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));
export const CACHE: string = join(ROOT, ".cache");

/** Runs `work` while no other test file or process of this checkout holds the same lock. */
export async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
  await mkdir(CACHE, { recursive: true });
  using file = await Deno.open(join(CACHE, `${name}.lock`), { create: true, write: true });
  await file.lock(true);
  return await work();
}
