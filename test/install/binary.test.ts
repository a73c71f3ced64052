import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { VERSION } from "../../src/version.ts";
import { BINARY, ensureBinary } from "../support/farspoke.ts";
import { outputOf, scratchDirectory } from "../support/process.ts";

await ensureBinary();
const VERSION_LINE = `farspoke ${VERSION}\n`;

Deno.test("a copy of the binary runs in an empty directory, with an empty environment", async () => {
  await using scratch = await scratchDirectory();
  const copy = join(scratch.path, "farspoke");
  await outputOf("cp", [BINARY, copy]);
  const run = (...args: string[]) => outputOf(copy, args, { cwd: scratch.path, clearEnv: true });
  assert.equal(await run("version"), VERSION_LINE);
  assert.equal(JSON.parse(await run("version", "-o", "json")).version, VERSION);
  assert.match(await run("manifests"), /kind: Deployment/);
});

Deno.test("files in the working directory set no flags and run no code", async () => {
  await using scratch = await scratchDirectory();
  await writeFile(join(scratch.path, ".env"), "FARSPOKE_OUTPUT=json\n");
  await writeFile(join(scratch.path, "bunfig.toml"), 'preload = ["./preload.js"]\n');
  await writeFile(join(scratch.path, "preload.js"), 'console.log("preloaded");\n');
  assert.equal(await outputOf(BINARY, ["version"], { cwd: scratch.path, clearEnv: true }), VERSION_LINE);
});
