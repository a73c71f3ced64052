import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { toYaml } from "../../src/manifest/write.ts";
import { assertFansOut } from "../install/fan-out.ts";
import { ROOT } from "../support/checkout.ts";
import { startControlPlane } from "../support/control-plane.ts";
import { BINARY, ensureBinary, startFarspoke } from "../support/farspoke.ts";
import { freePort } from "../support/ports.ts";
import { outputOf, runProcess, scratchDirectory } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { agentReady } from "../support/site.ts";

const NAME = "farspoke-agent.service";
const unit = await readFile(join(ROOT, "build/systemd", NAME), "utf8");
const setting = (name: string) => unit.match(new RegExp(`^${name}=(.*)`, "m"))![1]!;

Deno.test("systemd finds nothing wrong with the unit, and rates its exposure at most 1.5 of 10", async () => {
  await ensureBinary();
  const systemdAnalyze = await findProgram("systemd-analyze");
  await using scratch = await scratchDirectory();
  const path = join(scratch.path, NAME);
  await writeFile(path, unit.replace("/usr/local/bin/farspoke", BINARY));

  assert.deepEqual(await runProcess(systemdAnalyze, ["verify", path]), {
    code: 0,
    stdout: "",
    stderr: "",
  });
  await outputOf(systemdAnalyze, ["security", "--offline=true", "--threshold=15", path]);
});

Deno.test("the unit's command works with a kubeconfig laid out as k3s writes it", async () => {
  await using plane = await startControlPlane();
  const env = {
    CREDENTIALS_DIRECTORY: join(plane.directory, "credentials"),
    STATE_DIRECTORY: join(plane.directory, "state"),
    FARSPOKE_LISTEN: `127.0.0.1:${freePort()}`,
  };
  await Promise.all([mkdir(env.CREDENTIALS_DIRECTORY), mkdir(env.STATE_DIRECTORY)]);
  const kubeconfig = JSON.parse(
    (await readFile(plane.kubeconfigPath, "utf8")).replaceAll('"test"', '"default"'),
  );
  const credential = join(env.CREDENTIALS_DIRECTORY, setting("LoadCredential").split(":")[0]!);
  await writeFile(credential, toYaml({ ...kubeconfig, preferences: {} }), { mode: 0o400 });

  const args = setting("ExecStart").replace(/\$\{(\w+)\}/g, (_, name: keyof typeof env) => env[name]).split(
    " ",
  );
  await using agent = await startFarspoke(args.slice(1), { env, clearEnv: true, from: "binary", cwd: "/" });
  await agentReady(agent, `http://${env.FARSPOKE_LISTEN}`);
  await assertFansOut(plane, "by-unit");
  assert.equal((await agent.kill("SIGTERM")).code, 0);
});
