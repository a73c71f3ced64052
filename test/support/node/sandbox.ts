/** New user, mount, network, UTS, IPC and PID namespaces, and processes inside them. */
import { readFileSync } from "node:fs";
import { readlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import process from "node:process";
import { fileURLToPath } from "node:url";
import {
  outputOf,
  type ProcessOptions,
  type RunningProcess,
  scratchDirectory,
  startProcess,
} from "../process.ts";
import { NODE_IP, NODE_NAME } from "./addresses.ts";
import { findIsolationViolations } from "./isolation.ts";

/** Disposal, or the end of this process, kills the sandbox's PID 1 and thereby every process in it. */
export interface Sandbox extends AsyncDisposable {
  /** The host PID of the sandbox's PID 1. */
  initPid: number;
  /** A temporary directory that has the same path inside and outside. */
  directory: string;
  /** Starts a program inside. The result's `pid` is the program's host PID; `kill` always has the effect of SIGKILL. */
  startProcess(program: string, args: string[], options?: ProcessOptions): RunningProcess;
  /** Runs a program inside and returns its stdout. Throws unless the exit status is 0. */
  runCommand(program: string, args: string[], options?: ProcessOptions): Promise<string>;
}

const INIT_SCRIPT = fileURLToPath(new URL("sandbox-init.sh", import.meta.url));
const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
const ID_MAP = "0 0 65536\n";
const NAMESPACE_FLAGS = ["--mount", "--net", "--uts", "--ipc", "--pid"];
/** A process gains capabilities in its user namespace at the first `exec` after its UID is mapped. */
const EXEC_AFTER_ID_MAP = 'until grep -q . /proc/self/uid_map; do sleep 0.01; done; exec "$@"';

/**
 * Starts a sandbox, and throws unless `findIsolationViolations` finds none.
 * @param busybox The path of a busybox executable, which configures the network interface.
 */
export async function startSandbox(busybox: string): Promise<Sandbox> {
  if (process.getuid?.() !== 0) {
    throw new Error(`Cannot start a node as UID ${process.getuid?.()}: mapping 65536 UIDs requires root`);
  }
  await using setup = new AsyncDisposableStack();
  const directory = setup.use(await scratchDirectory()).path;
  const unshare = setup.use(startProcess("unshare", [
    ...["--user", "sh", "-c", EXEC_AFTER_ID_MAP, "sh"],
    ...["unshare", ...NAMESPACE_FLAGS, "--fork", "--kill-child", "--mount-proc"],
    ...["sh", INIT_SCRIPT, busybox, NODE_IP, NODE_NAME, tmpdir()],
  ], createProcessOptions()));

  const hostUserNamespace = await readlink("/proc/self/ns/user");
  await unshare.until(async () => await readlink(`/proc/${unshare.pid}/ns/user`) !== hostUserNamespace);
  await writeFile(`/proc/${unshare.pid}/gid_map`, ID_MAP);
  await writeFile(`/proc/${unshare.pid}/uid_map`, ID_MAP);
  await unshare.until(() => unshare.logs.includes("sandbox ready"));

  const initPid = getChildPid(unshare.pid);
  const violations = await findIsolationViolations(initPid);
  if (violations.length > 0) throw new Error(`Cannot isolate the node: ${violations.join(", ")}`);

  function createNsenterArgs(program: string, args: string[]): string[] {
    // After the sandbox has ended, initPid may belong to a process of the host.
    if (!unshare.running) throw new Error(`Cannot run ${program}: the sandbox has ended`);
    // nsenter forks to enter the PID namespace. With --pdeathsig, killing nsenter kills the program.
    const command = ["setpriv", "--pdeathsig=KILL", program, ...args];
    return [`--target=${initPid}`, "--user", ...NAMESPACE_FLAGS, "--", ...command];
  }

  const resources = setup.move();
  return {
    initPid,
    directory,
    startProcess(program, args, options) {
      const nsenter = startProcess(
        "nsenter",
        createNsenterArgs(program, args),
        createProcessOptions(options),
      );
      const nsenterPid = nsenter.pid;
      return resources.use(Object.defineProperty(nsenter, "pid", { get: () => getChildPid(nsenterPid) }));
    },
    runCommand: (program, args, options) =>
      outputOf("nsenter", createNsenterArgs(program, args), createProcessOptions(options)),
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

/** Omits the host's environment, whose proxy settings do not apply inside. */
function createProcessOptions(options: ProcessOptions = {}): ProcessOptions {
  return { ...options, clearEnv: true, env: { PATH: SYSTEM_PATH, TMPDIR: tmpdir(), ...options.env } };
}

function getChildPid(parentPid: number): number {
  const childPid = parseInt(readFileSync(`/proc/${parentPid}/task/${parentPid}/children`, "utf8"));
  if (Number.isNaN(childPid)) throw new Error(`Process ${parentPid} has no child process`);
  return childPid;
}
