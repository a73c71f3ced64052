/** A hub for tests, in this process or as a process of its own, with an admin's client. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { TargetView } from "../../src/api/hub-api-views.ts";
import type { HubConfig, RouteInput, RouteName, RouteOutput } from "../../src/api/hub-api.ts";
import type { Logger } from "../../src/api/logger.ts";
import { HubClient } from "../../src/cli/fleet/client.ts";
import type { HubOptions } from "../../src/hub/options.ts";
import { waitUntil } from "./wait-until.ts";
import { type FarspokeOptions, runFarspoke, startFarspoke } from "./farspoke.ts";
import { freePort } from "./ports.ts";
import { type Output, type RunningProcess, scratchDirectory } from "./process.ts";

export type PlacementInput = NonNullable<RouteInput<"apply">["placements"]>[number];
export type ClusterInput = NonNullable<RouteInput<"apply">["clusters"]>[number];

export interface TestHub extends AsyncDisposable {
  url: string;
  port: number;
  stateDir: string;
  /** The path of admin.json, and what it holds. */
  configPath: string;
  readonly admin: HubConfig;
  /** Everything logged so far, across restarts. */
  readonly logs: string;
  /** Unless the hub runs in this process. */
  readonly process?: RunningProcess;
  call<N extends RouteName>(name: N, input: RouteInput<N>): Promise<RouteOutput<N>>;
  list: HubClient["list"];
  apply(...documents: (PlacementInput | ClusterInput)[]): Promise<RouteOutput<"apply">["items"]>;
  /** Runs a command of the binary against this hub. */
  cli(args: string[], options?: FarspokeOptions): Promise<Output>;
  joinToken(options?: RouteInput<"createJoinToken">): Promise<string>;
  /** Waits until a Placement's summary has these fields. */
  rollout(name: string, fields: Partial<RouteOutput<"getPlacement">>): Promise<RouteOutput<"getPlacement">>;
  /** Waits until a Placement on a cluster has these fields. */
  target(cluster: string, placement: string, fields: Partial<TargetView>): Promise<TargetView>;
  /** Ends the hub, with SIGKILL if it is a process, and keeps its state. */
  kill(): Promise<void>;
  /** Starts it again on the same port. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

interface Running {
  readonly logs: string;
  kill(): Promise<unknown>;
}

export function placementOf(name: string, spec: Partial<PlacementInput["spec"]> = {}): PlacementInput {
  const clusters = spec.clusterSelectors ? {} : { allClusters: true };
  return {
    apiVersion: "farspoke.io/v1alpha1",
    kind: "Placement",
    metadata: { name },
    spec: { resources: [], ...clusters, ...spec },
  };
}

export function clusterOf(
  name: string,
  labels?: Record<string, string>,
  spec?: ClusterInput["spec"],
): ClusterInput {
  return { apiVersion: "farspoke.io/v1alpha1", kind: "Cluster", metadata: { name, labels }, spec };
}

/** `startHub` in this process. */
export function startTestHub(options: Partial<HubOptions> = {}): Promise<TestHub> {
  return testHub(options.stateDir, options.listen?.port, async (stateDir, port) => {
    const { startHub } = await import("../../src/hub/mod.ts");
    const running = { logs: "", kill: () => hub.close() };
    const write: Logger["info"] = (message, fields) =>
      running.logs += `${message} ${JSON.stringify(fields)}\n`;
    const log = { debug: write, info: write, warn: write, error: write };
    const hub = await startHub({ log, ...options, stateDir, listen: { host: "127.0.0.1", port } });
    return running;
  });
}

/** `farspoke hub` with these flags. */
export function startHubProcess(
  flags: string[] = [],
  options: FarspokeOptions & { stateDir?: string; port?: number } = {},
): Promise<TestHub> {
  return testHub(options.stateDir, options.port, async (stateDir, port) => {
    const args = ["hub", "--state-dir", stateDir, "--listen", `127.0.0.1:${port}`, ...flags];
    const started = await startFarspoke(args, options);
    await started.until(() => started.logs.includes("the hub is listening"));
    return started;
  });
}

async function testHub(
  givenDir: string | undefined,
  port: number = freePort(),
  launch: (stateDir: string, port: number) => Promise<Running>,
): Promise<TestHub> {
  const scratch = givenDir ? undefined : await scratchDirectory();
  const stateDir = givenDir ?? scratch!.path;
  const configPath = join(stateDir, "admin.json");
  const runs: Running[] = [];
  let client: HubClient;
  const having = <T extends object>(found: T | undefined, fields: Partial<T>): T => {
    const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
    assert.deepEqual(plain(found), plain({ ...found, ...fields }));
    return found!;
  };

  const hub: TestHub = {
    url: `https://127.0.0.1:${port}`,
    port,
    stateDir,
    configPath,
    get admin() {
      return client.config;
    },
    get logs() {
      return runs.map(({ logs }) => logs).join("");
    },
    get process() {
      const run = runs.at(-1);
      return run && "pid" in run ? run as RunningProcess : undefined;
    },
    call: (name, input) => client.call(name, input),
    list: (name, input, most) => client.list(name, input, most),
    async apply(...documents) {
      const clusters = documents.filter((document) => document.kind === "Cluster");
      const placements = documents.filter((document) => document.kind === "Placement");
      return (await client.call("apply", { clusters, placements })).items;
    },
    cli: (args, options) =>
      runFarspoke(args, { ...options, env: { FARSPOKE_HUB_CONFIG: configPath, ...options?.env } }),
    joinToken: async (options = {}) => (await client.call("createJoinToken", options)).token,
    rollout: (name, fields) =>
      waitUntil(async () => having(await client.call("getPlacement", { name }), fields)),
    target: (name, placement, fields) =>
      waitUntil(async () => {
        const { targets } = await client.call("getCluster", { name });
        return having(targets.find((target) => target.placement === placement), fields);
      }),
    kill: async () => void await runs.at(-1)?.kill(),
    async start() {
      runs.push(await launch(stateDir, port));
      client = new HubClient(JSON.parse(await readFile(configPath, "utf8")));
    },
    async stop() {
      await hub.kill();
      await scratch?.[Symbol.asyncDispose]();
    },
    [Symbol.asyncDispose]: () => hub.stop(),
  };
  await hub.start().catch(async (error) => {
    await hub.stop();
    throw error;
  });
  return hub;
}
