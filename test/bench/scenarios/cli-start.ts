import assert from "node:assert/strict";
import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createAuthority } from "../../support/authority.ts";
import { scratchDirectory } from "../../support/process.ts";
import { timeCommand } from "../harness/command.ts";
import { BINARY } from "../../support/farspoke.ts";
import { atMost, latencyTable, megabytes, time } from "../harness/report.ts";
import { scenario } from "../harness/scenario.ts";
import { median } from "../harness/statistics.ts";

/** As k3s writes it: YAML, with a client certificate inline. */
async function kubeconfig(): Promise<string> {
  const authority = await createAuthority();
  const { cert, key } = await authority.issue({ commonName: "admin" });
  return `apiVersion: v1
kind: Config
current-context: default
contexts:
- name: default
  context: { cluster: default, user: default }
clusters:
- name: default
  cluster:
    server: https://127.0.0.1:6443
    certificate-authority-data: ${btoa(authority.cert)}
users:
- name: default
  user:
    client-certificate-data: ${btoa(cert)}
    client-key-data: ${btoa(key)}
`;
}

export default scenario({
  name: "cli-start",
  summary: "Whole commands, from spawn to exit, and the binary's size",
  sizes: { samples: [30, 3] },
  async run({ sizes }) {
    await using directory = await scratchDirectory();
    const path = join(directory.path, "kubeconfig");
    await writeFile(path, await kubeconfig());
    const series = { "version": [] as number[], "check-kubeconfig": [] as number[] };
    for (let sample = 0; sample < sizes.samples; sample++) {
      const version = await timeCommand(["version"]);
      assert.match(version.stdout, /\d+\.\d+\.\d+/);
      series.version.push(version.ms);
      const check = await timeCommand(["check-kubeconfig", path, "-o", "json"]);
      assert.equal(JSON.parse(check.stdout).valid, true);
      series["check-kubeconfig"].push(check.ms);
    }
    const size = {
      header: ["File", "Size"],
      rows: [["dist/farspoke", megabytes((await stat(BINARY)).size)]],
    };
    return {
      tables: [latencyTable("Command", series), size],
      verdicts: Object.entries(series).map(([name, samples]) =>
        atMost(`${name}, median`, median(samples), 50, time)
      ),
    };
  },
});
