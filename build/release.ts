/** `npm run release [-- DIRECTORY]`: the Linux binaries, the chart, the systemd unit, and their checksums. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import process from "node:process";
import { VERSION } from "../src/version.ts";
import { ARCHITECTURES, compile, ROOT } from "./binary.ts";

const directory = resolve(process.argv[2] ?? "dist/release");
await mkdir(directory, { recursive: true });

const binaries: string[] = [];
for (const arch of ARCHITECTURES) {
  const name = `farspoke-${VERSION}-linux-${arch}`;
  await compile({ outfile: join(directory, name), arch });
  binaries.push(name);
}

// A packaged chart is an archive of one directory.
const chart = `farspoke-chart-${VERSION}.tgz`;
execFileSync("tar", ["-czf", join(directory, chart), "-C", join(ROOT, "build"), "chart"]);

const unit = "farspoke-agent.service";
await copyFile(join(ROOT, "build/systemd", unit), join(directory, unit));

let checksums = "";
for (const name of [...binaries, chart, unit]) {
  checksums += `${
    createHash("sha256").update(await readFile(join(directory, name))).digest("hex")
  }  ${name}\n`;
}
await writeFile(join(directory, "SHA256SUMS"), checksums);
console.error(`Wrote ${directory}:\n${checksums}`);
