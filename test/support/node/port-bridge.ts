/** Carries TCP connections between the host's loopback interface and a sandbox, over Unix domain sockets. */
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { NODE_IP } from "./addresses.ts";
import { type SocketAddress, startForwarder, type TcpAddress } from "./forwarder.ts";
import type { Sandbox } from "./sandbox.ts";

const FORWARDER_SCRIPT = fileURLToPath(new URL("forwarder.ts", import.meta.url));
const LOOPBACK = "127.0.0.1";

export class PortBridge implements Disposable {
  readonly #sandbox: Sandbox;
  readonly #hostForwarders = new DisposableStack();
  readonly #exposedPorts = new Map<number, { hostPort: number; listening: Promise<void> }>();

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** Forwards `hostPort` on the host's loopback interface to `target` in the sandbox. */
  async publishPort(hostPort: number, target: TcpAddress): Promise<void> {
    const socket = { path: join(this.#sandbox.directory, `published-${hostPort}.sock`) };
    await this.#startSandboxForwarder(socket, target);
    this.#hostForwarders.use(await startForwarder({ host: LOOPBACK, port: hostPort }, socket));
  }

  /** Forwards `NODE_IP:nodePort` in the sandbox to `hostPort` on the host's loopback interface. Idempotent. */
  async exposeHostPort(hostPort: number, nodePort: number = hostPort): Promise<void> {
    const exposed = this.#exposedPorts.get(nodePort) ??
      { hostPort, listening: this.#forwardToHost(hostPort, nodePort) };
    if (exposed.hostPort !== hostPort) {
      throw new Error(
        `Cannot expose hostPort ${hostPort}: nodePort ${nodePort} leads to ${exposed.hostPort}`,
      );
    }
    this.#exposedPorts.set(nodePort, exposed);
    await exposed.listening;
  }

  async #forwardToHost(hostPort: number, nodePort: number): Promise<void> {
    const socket = { path: join(this.#sandbox.directory, `exposed-${nodePort}.sock`) };
    this.#hostForwarders.use(await startForwarder(socket, { host: LOOPBACK, port: hostPort }));
    await this.#startSandboxForwarder({ host: NODE_IP, port: nodePort }, socket);
  }

  async #startSandboxForwarder(source: SocketAddress, target: SocketAddress): Promise<void> {
    const forwarder = this.#sandbox.startProcess(
      Deno.execPath(),
      [
        "run",
        "-A",
        "--no-config",
        "--no-npm",
        FORWARDER_SCRIPT,
        JSON.stringify(source),
        JSON.stringify(target),
      ],
      { env: { DENO_DIR: "/run/deno", DENO_NO_UPDATE_CHECK: "1" } },
    );
    await forwarder.until(() => forwarder.logs.includes("listening"));
  }

  [Symbol.dispose](): void {
    this.#hostForwarders.dispose();
  }
}
