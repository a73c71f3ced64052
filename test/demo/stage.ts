/** Where the story plays: a throwaway cluster, a hub and an agent, and the commands that drive them. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { type ControlPlane, startControlPlane } from "../support/control-plane.ts";
import { type FarspokeOptions, runFarspoke, startFarspoke } from "../support/farspoke.ts";
import { freePort } from "../support/ports.ts";
import type { Output, RunningProcess } from "../support/process.ts";
import { agentReady } from "../support/site.ts";

export interface StageOptions extends Pick<FarspokeOptions, "from" | "clearEnv" | "env"> {
  /** Is told of each command that the story shows, and then of its output. */
  narrator?: { command(line: string): void; output(text: string): void };
}

export class Stage implements AsyncDisposable {
  readonly plane: ControlPlane;
  readonly hubUrl = `https://127.0.0.1:${freePort()}`;
  readonly hubConfig: string;
  readonly #agentAddress = `127.0.0.1:${freePort()}`;
  readonly #options: StageOptions;
  readonly #servers = new AsyncDisposableStack();
  hub?: RunningProcess;
  agent?: RunningProcess;

  static async start(options: StageOptions = {}): Promise<Stage> {
    return new Stage(await startControlPlane({ audit: false }), options);
  }

  private constructor(plane: ControlPlane, options: StageOptions) {
    this.plane = this.#servers.use(plane);
    this.hubConfig = join(plane.directory, "hub/admin.json");
    this.#options = options;
  }

  async startHub(): Promise<void> {
    this.hub = await this.#serve(["hub", "--state-dir", "hub", "--listen", new URL(this.hubUrl).host]);
    await this.hub.until(() => this.list("clusters"));
  }

  async startAgent(...flags: string[]): Promise<void> {
    this.agent = await this.#serve([
      "agent",
      "--state-dir",
      "agent",
      "--listen",
      this.#agentAddress,
      ...flags,
    ]);
    await agentReady(this.agent, `http://${this.#agentAddress}`);
  }

  /** Shows a command of the CLI, and gives its stdout. */
  async farspoke(args: string[], expectedCode = 0): Promise<string> {
    this.#showCommand("farspoke", args);
    const { code, stdout, stderr } = await this.#run(args);
    this.#options.narrator?.output(stderr + stdout);
    assert.equal(code, expectedCode, stderr + stdout);
    return stdout.trim();
  }

  /** Shows a kubectl command. Its words hold no spaces. */
  async kubectl(line: string): Promise<void> {
    this.#showCommand("kubectl", line.split(" "));
    const stdout = await this.plane.kubectl(line.split(" "));
    this.#options.narrator?.output(stdout);
  }

  /** Kills both servers, with no chance to clean up. */
  async pullThePlug(): Promise<void> {
    this.#showCommand("kill", ["-9", `${this.hub?.pid}`, `${this.agent?.pid}`]);
    await Promise.all([this.hub?.kill(), this.agent?.kill()]);
  }

  /** What `farspoke get` lists, unshown. */
  async list<T>(what: string): Promise<T[]> {
    const { code, stdout, stderr } = await this.#run(["get", what, "-o", "json"]);
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout).items;
  }

  /** One field of an object on the cluster, unshown; empty if there is no such object. */
  field(object: string, path: string): Promise<string> {
    return this.plane.kubectl(["get", ...object.split(" "), "--ignore-not-found", `-o=jsonpath={${path}}`]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#servers.disposeAsync();
  }

  async #serve(args: string[]): Promise<RunningProcess> {
    this.#showCommand("farspoke", [...args, "&"]);
    return this.#servers.use(await startFarspoke(args, this.#processOptions()));
  }

  #run(args: string[]): Promise<Output> {
    return runFarspoke(args, this.#processOptions());
  }

  #processOptions(): FarspokeOptions {
    const { from, clearEnv, env } = this.#options;
    const ours = { KUBECONFIG: this.plane.kubeconfigPath, FARSPOKE_HUB_CONFIG: this.hubConfig };
    return { from, clearEnv, cwd: this.plane.directory, env: { ...env, ...ours } };
  }

  #showCommand(program: string, args: string[]): void {
    this.#options.narrator?.command([program, ...args].join(" "));
  }
}
