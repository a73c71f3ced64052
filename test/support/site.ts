/** An edge cluster for tests: a control plane, a client, and agents. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { describeRef, type KubeObject, type ObjectRef, refOf } from "../../src/api/object.ts";
import { type CommonStatus, type Condition, findCondition } from "../../src/api/status.ts";
import { KubeClient } from "../../src/kube/client.ts";
import type { Write } from "./audit.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { waitUntil } from "./wait-until.ts";
import { type FarspokeOptions, startFarspoke } from "./farspoke.ts";
import { freePort } from "./ports.ts";
import type { RunningProcess } from "./process.ts";

/** The user that a site's agents are to the API server. */
export const AGENT = { user: "farspoke-agent", groups: ["system:masters"] };

export type Target = ObjectRef | KubeObject;
// deno-lint-ignore no-explicit-any -- tests reach into objects of any kind
export type LiveObject = KubeObject & Record<string, any>;

export interface AgentOptions extends FarspokeOptions {
  /** Such as a fault proxy's. @default one for `AGENT` */
  kubeconfigPath?: string;
  /** @default a new one for each agent */
  stateDir?: string;
  /** Wait until `/readyz` answers 200. @default true */
  ready?: boolean;
}

export interface AgentProcess extends RunningProcess {
  /** Serves `/healthz`, `/readyz` and `/metrics`. */
  url: string;
  stateDir: string;
}

export interface SiteOptions extends ControlPlaneOptions {
  /** Flags for the first agent, or `false` for none. @default [] */
  agent?: string[] | false;
  /** Returns text to append to the error of a wait that timed out. */
  getDiagnostics?: () => Promise<string>;
}

export interface Site extends AsyncDisposable {
  plane: ControlPlane;
  /** As `admin`. */
  client: KubeClient;
  /** The agent that was started last. */
  readonly agent: AgentProcess;
  startAgent(flags?: string[], options?: AgentOptions): Promise<AgentProcess>;
  /** Forced server-side applies by the manager `test`, one after another. */
  apply(...objects: KubeObject[]): Promise<LiveObject[]>;
  /** Throws if there is no such object. */
  get(target: Target): Promise<LiveObject>;
  find(target: Target): Promise<LiveObject | undefined>;
  /** A merge patch, or a JSON patch if it is an array. */
  patch(target: Target, patch: unknown, options?: { subresource?: string }): Promise<LiveObject>;
  delete(target: Target): Promise<void>;
  /** Waits until the object exists. */
  appears(target: Target): Promise<LiveObject>;
  /** Waits until the object does not exist. */
  gone(target: Target): Promise<void>;
  /** Waits for a condition, at the current generation, that has the fields given; by default status True. */
  condition(target: Target, type: string, fields?: Partial<Condition>): Promise<LiveObject>;
  ready(target: Target): Promise<LiveObject>;
  /** The agents' writes, but for Lease renewals. */
  writes(filter?: Partial<Write>): Promise<Write[]>;
  stop(): Promise<void>;
}

const toRef = (target: Target): ObjectRef => "metadata" in target ? refOf(target) : target;

export function namespace(name: string, labels?: Record<string, string>): KubeObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

export async function startSite({ agent: firstFlags = [], ...options }: SiteOptions = {}): Promise<Site> {
  const resources = new AsyncDisposableStack();
  const plane = resources.use(await startControlPlane(options));
  const client = resources.adopt(new KubeClient(plane.endpoint), (client) => client.close());
  let agent: AgentProcess | undefined;

  async function startAgent(flags: string[] = [], options: AgentOptions = {}): Promise<AgentProcess> {
    const { stateDir = join(plane.directory, `agent-${randomUUID()}`), ready = true } = options;
    const kubeconfig = options.kubeconfigPath ?? await plane.kubeconfigFor(AGENT);
    const listen = `127.0.0.1:${freePort()}`;
    const args = ["agent", "--kubeconfig", kubeconfig, "--state-dir", stateDir, "--listen", listen, ...flags];
    const started = resources.use(await startFarspoke(args, options));
    const url = `http://${listen}`;
    agent = Object.assign(started, { url, stateDir });
    if (ready) await agentReady(started, url);
    return agent;
  }

  const find = (target: Target): Promise<LiveObject | undefined> => client.get(toRef(target));

  async function get(target: Target): Promise<LiveObject> {
    return await find(target) ?? assert.fail(`${describeRef(toRef(target))} does not exist`);
  }

  /** `waitUntil`, with the end of the agent's log in a failure. */
  function settle<T>(check: () => Promise<T>): Promise<T> {
    return waitUntil(check).catch(async (cause) => {
      const agentLog = agent && `The agent's log ends:\n${agent.logs.slice(-3000)}`;
      const details = [cause.message, agentLog, await options.getDiagnostics?.()];
      throw new Error(details.filter(Boolean).join("\n"), { cause });
    });
  }

  function condition(target: Target, type: string, fields: Partial<Condition> = {}): Promise<LiveObject> {
    return settle(async () => {
      const object = await get(target);
      const status: CommonStatus | undefined = object.status;
      const shown = `${describeRef(refOf(object))} has the status ${JSON.stringify(status)}`;
      assert.equal(status?.observedGeneration, object.metadata.generation, shown);
      const found = findCondition(status, type);
      assert.deepEqual(found, { ...found, status: "True", ...fields }, shown);
      return object;
    });
  }

  const site: Site = {
    plane,
    client,
    get agent() {
      return agent ?? assert.fail("No agent has been started");
    },
    startAgent,
    get,
    find,
    condition,
    async apply(...objects) {
      const applied: LiveObject[] = [];
      for (const object of objects) {
        applied.push(await client.apply(object, { force: true, manager: "test" }));
      }
      return applied;
    },
    patch: (target, patch, options) =>
      client.patch(toRef(target), patch, {
        ...options,
        type: Array.isArray(patch) ? "json" : "merge",
        manager: "test",
      }),
    delete: async (target) => void await client.delete(toRef(target)),
    appears: (target) => settle(() => get(target)),
    gone: (target) =>
      settle(async () => assert.ok(!await find(target), `${describeRef(toRef(target))} exists`)),
    ready: (target) => condition(target, "Ready"),
    writes: async (filter) =>
      (await plane.writes({ user: AGENT.user, ...filter })).filter(({ resource }) => resource !== "leases"),
    stop: () => resources.disposeAsync(),
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
  try {
    if (firstFlags) await startAgent(firstFlags);
    return site;
  } catch (error) {
    await site.stop();
    throw error;
  }
}

export async function agentReady(agent: RunningProcess, url: string): Promise<void> {
  await agent.until(async () => {
    const response = await fetch(`${url}/readyz`);
    assert.ok(response.ok, await response.text());
  });
}
