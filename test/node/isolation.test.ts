/** A node changes nothing on the host, and ends with the test process. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { readdir, readFile, readlink } from "node:fs/promises";
import process from "node:process";
import { waitUntil } from "../support/wait-until.ts";
import { findIsolationViolations, NAMESPACE_TYPES } from "../support/node/isolation.ts";
import { createDeployment, startNodeSite } from "../support/node/mod.ts";
import { installNodePrograms } from "../support/node/programs.ts";
import { startSandbox } from "../support/node/sandbox.ts";
import { startProcess } from "../support/process.ts";

/** The sysctls that a kubelet sets at start. */
const KUBELET_SYSCTLS = [
  "kernel/panic",
  "kernel/panic_on_oops",
  "kernel/keys/root_maxkeys",
  "kernel/keys/root_maxbytes",
  "vm/overcommit_memory",
  "vm/panic_on_oom",
].map((name) => `/proc/sys/${name}`);

interface ProcessInfo {
  pid: number;
  command: string;
}

/** @returns The processes in the user namespace of `initPid`, which pods share. Zombies are omitted. */
async function listSandboxProcesses(initPid: number): Promise<ProcessInfo[]> {
  const userNamespace = await readlink(`/proc/${initPid}/ns/user`);
  const processes: ProcessInfo[] = [];
  for (const pid of (await readdir("/proc")).map(Number).filter(Number.isInteger)) {
    if (await readlink(`/proc/${pid}/ns/user`).catch(() => undefined) !== userNamespace) continue;
    const command = await readCommand(pid);
    if (command) processes.push({ pid, command });
  }
  return processes;
}

/** @returns The base name of `argv[0]`, or "" if process `pid` has exited. */
async function readCommand(pid: number): Promise<string> {
  const commandLine = await readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "");
  return commandLine.split("\0")[0]!.split("/").at(-1)!;
}

async function waitForExit(processes: ProcessInfo[]): Promise<void> {
  await waitUntil(async () => {
    for (const { pid, command } of processes) assert.notEqual(await readCommand(pid), command);
  });
}

Deno.test("the isolation check reports a process that shares the host's namespaces", async () => {
  const violations = await findIsolationViolations(process.pid);
  for (const type of NAMESPACE_TYPES) assert.ok(violations.includes(`the ${type} namespace is shared`), type);
});

Deno.test("in a sandbox, sysctls, cgroups and the root file system are read-only", async () => {
  await using sandbox = await startSandbox((await installNodePrograms()).busybox);
  const paths = ["/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs", "/sys/fs/cgroup", "/etc"];
  // -writable calls access(2), so nothing is written even if the mounts are wrong.
  assert.equal(
    await sandbox.runCommand("find", [...paths, "-ignore_readdir_race", "-writable", "!", "-type", "l"]),
    "",
  );
  assert.equal(await sandbox.runCommand("find", ["/run", "-maxdepth", "0", "-writable"]), "/run\n");
});

Deno.test("a node runs in its own namespaces, leaves the host's sysctls unchanged, and ends on stop", async () => {
  const readSysctls = () => Promise.all(KUBELET_SYSCTLS.map((path) => readFile(path, "utf8")));
  const initialSysctls = await readSysctls();
  await using site = await startNodeSite();
  const deployment = createDeployment("default/idle", {
    container: { command: ["tail", "-f", "/dev/null"] },
  });
  await site.apply(deployment);
  await site.waitForRollout(deployment);

  const processes = await listSandboxProcesses(site.sandbox.initPid);
  for (const command of ["kubelet", "containerd", "kube-apiserver", "tail"]) {
    const { pid } = processes.find((candidate) => candidate.command === command) ??
      assert.fail(`${command} does not run in the sandbox`);
    assert.deepEqual(await findIsolationViolations(pid), [], command);
  }
  assert.deepEqual(await readSysctls(), initialSysctls);

  await site.stop();
  await waitForExit(processes);
});

Deno.test("SIGKILL of the test process ends the node and its pods", async () => {
  await using testProcess = startProcess(Deno.execPath(), [
    "eval",
    `import { createDeployment, startNodeSite } from "${import.meta.resolve("../support/node/mod.ts")}";
     const site = await startNodeSite();
     const deployment = createDeployment("default/idle", { container: { command: ["tail", "-f", "/dev/null"] } });
     await site.apply(deployment);
     await site.waitForRollout(deployment);
     console.log(JSON.stringify(site.sandbox));`,
  ]);
  const { initPid, directory } = await testProcess.until(() =>
    JSON.parse(testProcess.logs.trim().split("\n").at(-1)!)
  );
  const processes = await listSandboxProcesses(initPid);
  assert.ok(processes.some(({ command }) => command === "tail"));

  await testProcess.kill();
  await waitForExit(processes);
  await waitUntil(() => assert.equal(existsSync(directory), false));
});
