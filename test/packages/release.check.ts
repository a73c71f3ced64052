import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { VERSION } from "../../src/version.ts";
import { ROOT } from "../support/checkout.ts";
import { outputOf, scratchDirectory } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";

const ELF_MACHINES = { x64: 0x3e, arm64: 0xb7 };

Deno.test("a release has a binary for each architecture, a chart that renders, and a checksum of every file", async () => {
  await using release = await scratchDirectory();
  await outputOf(Deno.execPath(), ["run", "-A", "build/release.ts", release.path], { cwd: ROOT });
  const binary = (arch: string) => join(release.path, `farspoke-${VERSION}-linux-${arch}`);

  const checked = await outputOf("sha256sum", ["--check", "SHA256SUMS"], {
    cwd: release.path,
    env: { LC_ALL: "C" },
  });
  const files = (await readdir(release.path)).filter((name) => name !== "SHA256SUMS");
  assert.deepEqual(checked.trim().split("\n").sort(), files.map((name) => `${name}: OK`).sort());

  for (const [arch, machine] of Object.entries(ELF_MACHINES)) {
    assert.equal((await readFile(binary(arch))).readUInt16LE(18), machine);
  }
  assert.equal(
    await outputOf(binary(process.arch), ["version"], { clearEnv: true }),
    `farspoke ${VERSION}\n`,
  );

  const chart = join(release.path, `farspoke-chart-${VERSION}.tgz`);
  assert.match(await outputOf(await findProgram("helm"), ["template", chart]), /kind: Deployment/);
});
