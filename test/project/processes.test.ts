import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { waitUntil } from "../support/wait-until.ts";
import { outputOf, scratchDirectory, startProcess } from "../support/process.ts";
import { unpackEnvtest } from "../support/programs.ts";

Deno.test("a killed test run leaves no child and no scratch directory", async () => {
  await using run = startProcess(Deno.execPath(), [
    "eval",
    `import { scratchDirectory, startProcess } from "${import.meta.resolve("../support/process.ts")}";
     console.log(JSON.stringify({ pid: startProcess("sleep", ["300"]).pid, ...await scratchDirectory() }));`,
  ]);
  const { pid, path } = await run.until(() => JSON.parse(run.logs));
  // An orphan that nothing has reaped yet shows as Z.
  const alive = async () =>
    /^State:\t[^Z]/m.test(await readFile(`/proc/${pid}/status`, "utf8").catch(() => ""));
  assert.ok(await alive() && existsSync(path));

  await run.kill();
  await waitUntil(async () => !await alive() && !existsSync(path));
});

Deno.test("an envtest archive is unpacked only if its checksum is right", async () => {
  await using scratch = await scratchDirectory();
  await mkdir(join(scratch.path, "controller-tools/envtest"), { recursive: true });
  await writeFile(join(scratch.path, "controller-tools/envtest/etcd"), "program");
  await outputOf("tar", ["-czf", "envtest.tar.gz", "controller-tools"], { cwd: scratch.path });
  const archive = await readFile(join(scratch.path, "envtest.tar.gz"));
  const bin = join(scratch.path, "bin");

  await assert.rejects(unpackEnvtest(archive, "0".repeat(128), bin), /SHA-512/);
  assert.ok(!existsSync(bin));
  await unpackEnvtest(archive, createHash("sha512").update(archive).digest("hex"), bin);
  assert.equal(await readFile(join(bin, "etcd"), "utf8"), "program");
});
