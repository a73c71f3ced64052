/** A `Site` with a real node, on which pods run. */
import { BINARY, ensureBinary } from "../farspoke.ts";
import { startHubProcess, type TestHub } from "../hub.ts";
import { freePort } from "../ports.ts";
import { AGENT, type LiveObject, type Site, type Target } from "../site.ts";
import { NODE_IP } from "./addresses.ts";
import { computeAgentImageReference, createAgentImageBuilder } from "./agent-image.ts";
import {
  AGENT_DEPLOYMENT,
  AGENT_LOG_ARGS,
  AGENT_POD_USER,
  type AgentInstallOptions,
  applyAgentManifests,
} from "./agent-pod.ts";
import { type NodeSiteOptions, startNodeCluster } from "./cluster.ts";
import { collectDiagnostics } from "./diagnostics.ts";
import { getPodLogs, listPods, type PodLogOptions, waitForRollout } from "./pods.ts";
import type { Sandbox } from "./sandbox.ts";
import { createStandInBuilder, type StandInImage } from "./stand-in-image.ts";

/** `writes` includes those of the agent's pod. No agent runs unless the option `agent` is set. */
export interface NodeSite extends Site {
  /** The namespaces in which the cluster runs. `runCommand` there reaches pod IPs. */
  sandbox: Sandbox;
  /** Builds a busybox image with the additions in `image`, and loads it under each reference. */
  importImage(references: string | string[], image?: StandInImage): Promise<void>;
  /**
   * Builds and loads the agent's image from `binary`, by default dist/farspoke.
   * @returns Its reference, which differs for each distinct binary.
   */
  importAgentImage(binary?: string): Promise<string>;
  /**
   * Installs or upgrades the agent, and waits until its Deployment has rolled out.
   * @returns The agent's first pod.
   */
  installAgent(options?: AgentInstallOptions): Promise<LiveObject>;
  /** `startHubProcess`, with a `--url` that pods reach. The caller stops the hub. */
  startHub: typeof startHubProcess;
  /**
   * Forwards `NODE_IP:nodePort` to `hostPort` on the host's loopback interface. `nodePort` defaults to `hostPort`.
   * @returns `NODE_IP:nodePort`, to which pods connect.
   */
  exposeHostPort(hostPort: number, nodePort?: number): Promise<string>;
  /** @returns `127.0.0.1:PORT`, at which the test process reaches `port` of `pod`. */
  forwardPodPort(pod: Target, port: number): Promise<string>;
  listPods(namespace?: string, labelSelector?: string): Promise<LiveObject[]>;
  getPodLogs(pod: Target, options?: PodLogOptions): Promise<string>;
  /** The logs of all existing agent pods. */
  getAgentLogs(): Promise<string>;
  /** Waits until a Deployment has only Ready pods of its current template, and returns them. */
  waitForRollout(deployment: Target): Promise<LiveObject[]>;
}

/** Requires root. */
export async function startNodeSite(options: NodeSiteOptions = {}): Promise<NodeSite> {
  const cluster = await startNodeCluster(options);
  const { site, sandbox, bridge, programs, loadImage } = cluster;
  const importedAgentImages = new Set<string>();
  let previousInstall: AgentInstallOptions = {};

  async function importAgentImage(binary: string = BINARY): Promise<string> {
    if (binary === BINARY) await ensureBinary();
    const reference = await computeAgentImageReference(binary);
    if (!importedAgentImages.has(reference)) await loadImage([reference], createAgentImageBuilder(binary));
    importedAgentImages.add(reference);
    return reference;
  }

  async function exposeHostPort(hostPort: number, nodePort: number = hostPort): Promise<string> {
    await bridge.exposeHostPort(hostPort, nodePort);
    return `${NODE_IP}:${nodePort}`;
  }

  const extensions: Omit<NodeSite, keyof Site> & Partial<Site> = {
    sandbox,
    importAgentImage,
    exposeHostPort,
    importImage: (references, image = {}) =>
      loadImage([references].flat(), createStandInBuilder(programs.busybox, image)),
    async installAgent({ binary = BINARY, ...installOptions } = {}) {
      previousInstall = { ...previousInstall, ...installOptions };
      await applyAgentManifests(site, { ...previousInstall, binary, image: await importAgentImage(binary) });
      return (await extensions.waitForRollout(AGENT_DEPLOYMENT))[0]!;
    },
    async startHub(flags = [], { port = freePort(), ...hubOptions } = {}): Promise<TestHub> {
      const url = `https://${await exposeHostPort(port)}`;
      return await startHubProcess(["--url", url, ...flags], { ...hubOptions, port });
    },
    async forwardPodPort(pod, port) {
      const { metadata, status } = await site.get(pod);
      if (!status.podIP) throw new Error(`Cannot forward port ${port}: Pod ${metadata.name} has no podIP`);
      const hostPort = freePort();
      await bridge.publishPort(hostPort, { host: status.podIP, port });
      return `127.0.0.1:${hostPort}`;
    },
    listPods: (namespace, labelSelector) => listPods(site, namespace, labelSelector),
    getPodLogs: (pod, logOptions) => getPodLogs(site, pod, logOptions),
    getAgentLogs: () => site.plane.kubectl(AGENT_LOG_ARGS),
    waitForRollout: (deployment) =>
      waitForRollout(site, deployment).catch(async (cause) => {
        throw new Error(`${cause.message}\n${await collectDiagnostics(site)}`, { cause });
      }),
    async writes(filter = {}) {
      const users = filter.user ? [filter.user] : [AGENT.user, AGENT_POD_USER];
      const writes = await site.plane.writes(filter);
      return writes.filter(({ user, resource }) => users.includes(user) && resource !== "leases");
    },
    stop: async () => await cluster[Symbol.asyncDispose](),
    [Symbol.asyncDispose]: () => cluster[Symbol.asyncDispose](),
  };
  // A spread of `site` would call its getter `agent`, which throws until an agent process has started.
  return Object.assign(Object.create(site), extensions);
}
