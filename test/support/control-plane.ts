/** A real etcd and kube-apiserver on loopback, in a scratch directory. */
import { Buffer } from "node:buffer";
import { randomUUID } from "node:crypto";
import { cp, rm, writeFile } from "node:fs/promises";
import { get } from "node:https";
import { join } from "node:path";
import process from "node:process";
import { AUDIT_POLICY, readWrites, type Write } from "./audit.ts";
import { type Authority, createAuthority, type KeyAndCertificate } from "./authority.ts";
import { freePort } from "./ports.ts";
import { outputOf, type RunningProcess, scratchDirectory, startProcess } from "./process.ts";
import { findProgram, findServer } from "./programs.ts";

export interface ControlPlaneOptions {
  /** Also run the namespace, service account and garbage collection controllers. @default false */
  controllerManager?: boolean;
  /** Record writes for `writes()`. @default true */
  audit?: boolean;
  /** A version of kube-apiserver, such as `1.25`. @default `TEST_KUBERNETES`, else the one on PATH */
  kubernetes?: string;
  /** More flags for kube-apiserver. */
  apiServerFlags?: string[];
  /** More flags for kube-controller-manager. `--controllers` adds to the three above. */
  controllerManagerFlags?: string[];
  /** Where the servers run. @default in this process's namespaces */
  environment?: ControlPlaneEnvironment;
}

/** Runs the servers in another network namespace. */
export interface ControlPlaneEnvironment {
  /** Where the API server listens in that namespace. */
  apiServerAddress: { host: string; port: number };
  startProcess: typeof startProcess;
  /** Forwards `hostPort` on this process's loopback interface to `target` in that namespace. */
  publishPort(hostPort: number, target: { host: string; port: number }): Promise<void>;
}

/** A user with a client certificate (by default in no group, so without rights), or a bearer token. */
export type Identity = { user: string; groups?: string[] } | { token: string };

export interface TestEndpoint {
  server: string;
  credentials(): Promise<
    { tls: { ca: string; cert?: string; key?: string }; headers: Record<string, string> }
  >;
}

export interface ControlPlane extends AsyncDisposable {
  /** `https://127.0.0.1:PORT` */
  server: string;
  /** Removed with the control plane; tests may keep files here. */
  directory: string;
  /** Signed the serving certificate, and is trusted for client certificates. */
  authority: Authority;
  /** For the user `admin`, who may do anything. */
  kubeconfigPath: string;
  /** For `new KubeClient(endpoint)`, as `admin`. */
  endpoint: TestEndpoint;
  endpointFor(identity: Identity): Promise<TestEndpoint>;
  /** Writes a self-contained kubeconfig and gives its path. */
  kubeconfigFor(identity: Identity, options?: { server?: string }): Promise<string>;
  /** Runs kubectl as `admin` and gives its stdout; a failure throws. */
  kubectl(args: string[], stdin?: string): Promise<string>;
  /** The writes so far that match every field of `filter`, refused ones included. */
  writes(filter?: Partial<Write>): Promise<Write[]>;
  /** Kills the API server, runs `whileDown`, and starts it again on the same port. */
  restart(whileDown?: () => unknown): Promise<void>;
  /** Copies etcd's data, for `restore`. */
  snapshot(): Promise<string>;
  /** Puts etcd back to a snapshot, resource versions included, and restarts the API server. */
  restore(snapshot: string): Promise<void>;
  stop(): Promise<void>;
}

export const ADMIN: Identity = { user: "admin", groups: ["system:masters"] };
const HOST = "127.0.0.1";
// Spends memory to save CPU, which parallel test files are short of.
const GO_ENV = { env: { GOGC: "300" } };

/**
 * To share one among the tests of a file:
 *
 * ```ts ignore
 * const plane = await startControlPlane();
 * Deno.test.afterAll(() => plane.stop());
 * ```
 */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  await using setup = new AsyncDisposableStack();
  const directory = setup.use(await scratchDirectory()).path;
  const file = (name: string): string => join(directory, name);
  const [port, etcdPort] = [freePort(), freePort()];
  const [etcdUrl, peerUrl] = [`http://${HOST}:${etcdPort}`, `http://${HOST}:${freePort()}`];
  const server = `https://${HOST}:${port}`;

  const { environment } = options;
  const startServer = environment?.startProcess ?? startProcess;
  const bindAddress = environment?.apiServerAddress ?? { host: HOST, port };
  await environment?.publishPort(port, bindAddress);
  await environment?.publishPort(etcdPort, { host: HOST, port: etcdPort });

  const authority = await createAuthority("control-plane");
  const serving = await authority.issue({
    commonName: "kube-apiserver",
    hosts: [...new Set([HOST, "localhost", bindAddress.host])],
  });
  const files = {
    "ca.crt": authority.cert,
    "serving.crt": serving.cert,
    "serving.key": serving.key,
    "audit-policy.json": JSON.stringify(AUDIT_POLICY),
  };
  for (const [name, content] of Object.entries(files)) await writeFile(file(name), content);

  const credentialsOf = async (identity: Identity): Promise<KeyAndCertificate | { token: string }> =>
    "token" in identity
      ? identity
      : await authority.issue({ commonName: identity.user, groups: identity.groups });

  async function endpointFor(identity: Identity): Promise<TestEndpoint> {
    const own = await credentialsOf(identity);
    const credentials: Awaited<ReturnType<TestEndpoint["credentials"]>> = "token" in own
      ? { tls: { ca: authority.cert }, headers: { authorization: `Bearer ${own.token}` } }
      : { tls: { ca: authority.cert, ...own }, headers: {} };
    return { server, credentials: () => Promise.resolve(credentials) };
  }

  async function kubeconfigFor(identity: Identity, target: { server?: string } = {}): Promise<string> {
    const path = file(`kubeconfig-${randomUUID()}.json`);
    await writeFile(path, kubeconfig(target.server ?? server, authority.cert, await credentialsOf(identity)));
    return path;
  }

  const endpoint = await endpointFor(ADMIN);
  const kubeconfigPath = await kubeconfigFor(ADMIN);

  async function startEtcd(): Promise<RunningProcess> {
    const started = setup.disposed ? running : setup;
    const etcd = started.use(startServer(await findProgram("etcd"), [
      `--data-dir=${file("etcd")}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      "--heartbeat-interval=40",
      "--election-timeout=200",
      "--unsafe-no-fsync",
      "--logger=zap",
      "--log-level=error",
    ], GO_ENV));
    await etcd.until(async () => (await (await fetch(`${etcdUrl}/health`)).json()).health === "true");
    return etcd;
  }

  async function startApiServer(): Promise<RunningProcess> {
    const started = setup.disposed ? running : setup;
    const audit = [
      `--audit-policy-file=${file("audit-policy.json")}`,
      `--audit-log-path=${file("audit.log")}`,
      "--audit-log-maxsize=10000",
    ];
    const apiServer = started.use(startServer(await findServer("kube-apiserver", options.kubernetes), [
      `--etcd-servers=${etcdUrl}`,
      `--bind-address=${bindAddress.host}`,
      `--advertise-address=${HOST}`,
      `--secure-port=${bindAddress.port}`,
      "--endpoint-reconciler-type=none",
      "--service-cluster-ip-range=10.96.0.0/16",
      `--cert-dir=${directory}`,
      `--tls-cert-file=${file("serving.crt")}`,
      `--tls-private-key-file=${file("serving.key")}`,
      `--client-ca-file=${file("ca.crt")}`,
      `--service-account-key-file=${file("serving.crt")}`,
      `--service-account-signing-key-file=${file("serving.key")}`,
      "--service-account-issuer=https://kubernetes.default.svc",
      "--authorization-mode=RBAC",
      "--profiling=false",
      // Without its controller no namespace has a default ServiceAccount, and every Pod would be refused.
      ...(options.controllerManager ? [] : ["--disable-admission-plugins=ServiceAccount"]),
      ...(options.audit === false ? [] : audit),
      ...options.apiServerFlags ?? [],
    ], GO_ENV));
    for (const path of ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"]) {
      await apiServer.until(() => answersOk(endpoint, path));
    }
    return apiServer;
  }

  let etcd = await startEtcd();
  let apiServer = await startApiServer();
  if (options.controllerManager) {
    const identity = { user: "controller-manager", groups: ["system:masters"] };
    const manager = setup.use(startServer(await findServer("kube-controller-manager", options.kubernetes), [
      `--kubeconfig=${await kubeconfigFor(identity, {
        server: `https://${bindAddress.host}:${bindAddress.port}`,
      })}`,
      `--root-ca-file=${file("ca.crt")}`,
      "--controllers=namespace,serviceaccount,garbagecollector",
      "--leader-elect=false",
      "--secure-port=0",
      "--kube-api-qps=500",
      "--kube-api-burst=500",
      ...options.controllerManagerFlags ?? [],
    ], GO_ENV));
    await manager.until(() => answersOk(endpoint, "/api/v1/namespaces/default/serviceaccounts/default"));
  }
  const kubectl = await findProgram("kubectl");
  const running: AsyncDisposableStack = setup.move();

  async function restart(whileDown?: () => unknown): Promise<void> {
    await apiServer.kill();
    await whileDown?.();
    apiServer = await startApiServer();
  }

  return {
    server,
    directory,
    authority,
    kubeconfigPath,
    endpoint,
    endpointFor,
    kubeconfigFor,
    restart,
    kubectl: (args, stdin) =>
      outputOf(kubectl, [`--kubeconfig=${kubeconfigPath}`, `--cache-dir=${file("kubectl")}`, ...args], {
        stdin,
      }),
    writes: (filter = {}) => readWrites(file("audit.log"), filter),
    async snapshot() {
      const snapshot = file(`snapshot-${randomUUID()}`);
      process.kill(etcd.pid, "SIGSTOP");
      await cp(file("etcd"), snapshot, { recursive: true }).finally(() => process.kill(etcd.pid, "SIGCONT"));
      return snapshot;
    },
    restore: (snapshot) =>
      restart(async () => {
        await etcd.kill();
        await rm(file("etcd"), { recursive: true });
        await cp(snapshot, file("etcd"), { recursive: true });
        etcd = await startEtcd();
      }),
    stop: () => running.disposeAsync(),
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

async function answersOk(endpoint: TestEndpoint, path: string): Promise<boolean> {
  const { tls } = await endpoint.credentials();
  return await new Promise((resolve, reject) => {
    get(endpoint.server + path, { ...tls, agent: false }, (response) => {
      response.resume().on("end", () => resolve(response.statusCode === 200));
    }).on("error", reject);
  });
}

function kubeconfig(server: string, ca: string, credentials: KeyAndCertificate | { token: string }): string {
  const base64 = (text: string): string => Buffer.from(text).toString("base64");
  const user = "token" in credentials
    ? credentials
    : { "client-certificate-data": base64(credentials.cert), "client-key-data": base64(credentials.key) };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    clusters: [{ name: "test", cluster: { server, "certificate-authority-data": base64(ca) } }],
    users: [{ name: "test", user }],
  });
}
