/** Starts a control plane and one node in a sandbox. */
import assert from "node:assert/strict";
import { type Site, type SiteOptions, startSite } from "../site.ts";
import { API_SERVER_PORT, NODE_IP, NODE_NAME } from "./addresses.ts";
import { startContainerd } from "./containerd.ts";
import { collectDiagnostics } from "./diagnostics.ts";
import { createImageLoader, type ImageLoader } from "./image-store.ts";
import { startKubelet } from "./kubelet.ts";
import { isReady } from "./pods.ts";
import { PortBridge } from "./port-bridge.ts";
import { installNodePrograms, type NodePrograms } from "./programs.ts";
import { startRegistryMirror } from "./registry-mirror.ts";
import { type Sandbox, startSandbox } from "./sandbox.ts";
import { createStandInBuilder, IDLE_COMMAND } from "./stand-in-image.ts";

/** Is on every node. Without `command` or `args`, its container runs until SIGTERM. */
export const BUSYBOX_IMAGE = "localhost/busybox:test";

export type NodeSiteOptions = Omit<SiteOptions, "controllerManager" | "environment" | "getDiagnostics">;

export interface NodeCluster extends AsyncDisposable {
  site: Site;
  sandbox: Sandbox;
  bridge: PortBridge;
  programs: NodePrograms;
  loadImage: ImageLoader;
}

/** Resolves when the node is Ready and has no taint. */
export async function startNodeCluster(options: NodeSiteOptions): Promise<NodeCluster> {
  const programs = await installNodePrograms(options.kubernetes);
  await using setup = new AsyncDisposableStack();
  const sandbox = setup.use(await startSandbox(programs.busybox));
  const bridge = setup.use(new PortBridge(sandbox));

  const mirror = setup.use(await startRegistryMirror());
  await bridge.exposeHostPort(mirror.port);
  const containerd = await startContainerd(sandbox, programs, {
    pauseImage: BUSYBOX_IMAGE,
    mirrorUrl: `http://${NODE_IP}:${mirror.port}`,
  });
  const loadImage = createImageLoader(containerd, mirror);
  await loadImage(
    [BUSYBOX_IMAGE],
    createStandInBuilder(programs.busybox, { entrypoint: [], args: IDLE_COMMAND }),
  );

  const site: Site = setup.use(
    await startSite({
      ...options,
      agent: options.agent ?? false,
      controllerManager: true,
      controllerManagerFlags: [
        "--controllers=*",
        "--horizontal-pod-autoscaler-sync-period=2s",
        ...options.controllerManagerFlags ?? [],
      ],
      apiServerFlags: [
        "--kubelet-preferred-address-types=InternalIP",
        // No kube-proxy runs, so the API server must connect to a Service's endpoints.
        "--enable-aggregator-routing",
        ...options.apiServerFlags ?? [],
      ],
      environment: {
        apiServerAddress: { host: NODE_IP, port: API_SERVER_PORT },
        startProcess: sandbox.startProcess,
        publishPort: (hostPort, target) => bridge.publishPort(hostPort, target),
      },
      getDiagnostics: () => collectDiagnostics(site),
    }),
  );

  const writeKubeconfig = (user: string): Promise<string> =>
    site.plane.kubeconfigFor({ user, groups: ["system:masters"] }, {
      server: `https://${NODE_IP}:${API_SERVER_PORT}`,
    });
  const scheduler = sandbox.startProcess(programs.scheduler, [
    `--kubeconfig=${await writeKubeconfig("scheduler")}`,
    "--leader-elect=false",
    "--secure-port=0",
  ]);
  const kubelet = await startKubelet(sandbox, programs.kubelet, await writeKubeconfig("kubelet"));
  await kubelet.until(async () => {
    const node = await site.get({ apiVersion: "v1", kind: "Node", name: NODE_NAME });
    assert.ok(isReady(node), `The node has the conditions ${JSON.stringify(node.status.conditions)}`);
    assert.deepEqual(node.spec.taints ?? [], []);
  });
  assert.ok(scheduler.running, `kube-scheduler exited:\n${scheduler.logs}`);

  const resources = setup.move();
  return {
    site,
    sandbox,
    bridge,
    programs,
    loadImage,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
