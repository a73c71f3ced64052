/** One cluster for a test file, on which each test runs agents of its own in a namespace of its own. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { API_VERSION } from "../../src/api/names.ts";
import type { KubeObject, ObjectRef } from "../../src/api/object.ts";
import type { ResourceItem } from "../../src/api/owner.ts";
import { writePrivateFile } from "../../src/link/private-file.ts";
import { ROOT } from "../support/checkout.ts";
import { waitUntil } from "../support/wait-until.ts";
import type { TestHub } from "../support/hub.ts";
import { type AgentOptions, type AgentProcess, type Site, startSite } from "../support/site.ts";

export async function sharedSite(): Promise<Site> {
  const site = await startSite({ agent: false });
  Deno.test.afterAll(() => site.stop());
  return site;
}

export class Edge implements AsyncDisposable {
  readonly #agents: AgentProcess[] = [];

  /** `name` is the agent's namespace, its cluster's name, and the name of the ConfigMap in `default`. */
  constructor(readonly site: Site, readonly name: string) {}

  get agent(): AgentProcess {
    return this.#agents.at(-1)!;
  }

  get configMap(): ObjectRef {
    return { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: this.name };
  }

  bundle(name = "app"): ObjectRef {
    return { apiVersion: API_VERSION, kind: "Bundle", namespace: this.name, name };
  }

  /** A Placement's resources: the ConfigMap, with no namespace. */
  resources(version: string): ResourceItem[] {
    return [{
      template: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: this.name }, data: { version } },
    }];
  }

  async start(flags: string[] = [], options: AgentOptions = {}): Promise<AgentProcess> {
    const agent = await this.site.startAgent(
      ["--namespace", this.name, "--name", this.name, ...flags],
      options,
    );
    this.#agents.push(agent);
    return agent;
  }

  /** Kills the agent and starts another on its state. */
  async restart(flags: string[] = [], options: AgentOptions = {}): Promise<AgentProcess> {
    await this.agent.kill();
    return await this.start(flags, { stateDir: this.agent.stateDir, ...options });
  }

  /** Sets how far the clock is off, and gives the options for an agent that follows it. */
  async clock(skewMs: number): Promise<AgentOptions> {
    const path = join(this.site.plane.directory, `${this.name}.skew`);
    await writePrivateFile(path, String(Math.round(skewMs)), { replace: true });
    const preload = `--preload=${join(import.meta.dirname!, "skewed-clock.ts")}`;
    return {
      from: [Deno.execPath(), "run", "-A", "--quiet", preload, join(ROOT, "src/cli/main.ts")],
      env: { CLOCK_SKEW_FILE: path },
    };
  }

  async version(): Promise<string | undefined> {
    return (await this.site.find(this.configMap))?.data.version;
  }

  runs(version: string | undefined): Promise<void> {
    return this.agent.until(async () => assert.equal(await this.version(), version));
  }

  logged(text: string | RegExp): Promise<boolean> {
    return this.agent.until(() => this.agent.logs.search(text) >= 0);
  }

  secrets(placement = "app"): Promise<KubeObject[]> {
    const labelSelector = `farspoke.io/placement=${placement}`;
    return this.site.client.list({ apiVersion: "v1", kind: "Secret", namespace: this.name, labelSelector });
  }

  /** Oldest first. */
  async events(hub: TestHub) {
    return (await hub.list("listEvents", { cluster: this.name })).reverse();
  }

  async shows(hub: TestHub, reason: string): Promise<void> {
    await waitUntil(async () => {
      const reasons = (await this.events(hub)).map((event) => event.reason);
      assert.ok(reasons.includes(reason), `${reason} is not among ${reasons}`);
    });
  }

  /** Leaves no Bundle for the next test's agent to take for a tenant's. */
  async [Symbol.asyncDispose](): Promise<void> {
    for (const agent of this.#agents) await agent.kill();
    for (const bundle of await this.site.client.list(this.bundle())) await this.site.delete(bundle);
  }
}
