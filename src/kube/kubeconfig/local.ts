/** The agent's own credentials: found as kubectl finds them, and judged again whenever a file changes. */
import type { Buffer } from "node:buffer";
import { existsSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import process from "node:process";
import { originOf } from "../../api/address.ts";
import { serverOf } from "./connection.ts";
import { type Kubeconfig, kubeconfigFrom, mergeKubeconfigs, parseKubeconfig } from "./document.ts";
import { readBoundedFile } from "./files.ts";
import { type Admission, admit, type CheckOptions, selectContext } from "./policy.ts";
import { catchRejection, Rejected } from "./verdict.ts";

const SERVICE_ACCOUNT_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface LocalKubeconfigOptions extends Omit<CheckOptions, "directory" | "now"> {
  /** Defaults to `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  path?: string;
  env?: Record<string, string | undefined>;
  serviceAccountDirectory?: string;
}

/** Changes when the file does. A pipe never changes, since it can be read only once. */
function versionOf(path: string): string {
  try {
    const stats = statSync(path);
    return stats.isFIFO() ? "pipe" : `${stats.ino}/${stats.size}/${stats.mtimeMs}/${stats.ctimeMs}`;
  } catch {
    return "missing";
  }
}

export class LocalKubeconfig {
  readonly #options: LocalKubeconfigOptions;
  /** Every path that the last verdict rests on, with its version at the time. */
  readonly #consulted = new Map<string, string>();
  readonly #pipes = new Map<string, Buffer>();
  #admission?: Admission;
  #accepted?: { context: string; server: string };

  constructor(options: LocalKubeconfigOptions = {}) {
    this.#options = options;
  }

  /** The same object as last time, unless a file has changed, a certificate has expired or `reread` is set. */
  current(reread: boolean = false): Admission {
    if (this.#admission && !reread && !this.#isStale(this.#admission)) return this.#admission;
    this.#consulted.clear();
    return this.#admission = this.#admit();
  }

  /** The server that the kubeconfig names, even if the policy rejects it. */
  server(): URL | undefined {
    const server = catchRejection(() => serverOf(selectContext(this.#load(), this.#options.context).cluster));
    return server instanceof URL ? server : undefined;
  }

  /** Keeps to the first context accepted: `kubectl config use-context` must not move an agent to another cluster. */
  #admit(): Admission {
    const load = (): Kubeconfig => {
      const config = this.#load();
      const kept = this.#accepted?.context;
      return kept !== undefined && config.contexts.has(kept) ? { ...config, currentContext: kept } : config;
    };
    const admission = admit(load, this.#options, (path) => this.#read(path));
    if (!admission.valid) return admission;
    const { context, server } = admission.connection;
    if (this.#accepted && this.#accepted.context !== context && this.#accepted.server !== server) {
      const message = `context ${JSON.stringify(this.#accepted.context)} is gone; restart to use ${server}`;
      return { valid: false, reason: "KubeConfigInvalid", message };
    }
    this.#accepted = { context, server };
    return admission;
  }

  #isStale(admission: Admission): boolean {
    if (admission.valid && (admission.connection.client?.expiresAt ?? Infinity) < Date.now()) return true;
    // A box with no battery may start with a wrong clock, and correct it later.
    if (!admission.valid && admission.reason === "KubeConfigCredentialExpired") return true;
    return [...this.#consulted].some(([path, version]) => versionOf(path) !== version);
  }

  #exists(path: string): boolean {
    this.#consulted.set(path, versionOf(path));
    return existsSync(path);
  }

  #read(path: string): Buffer {
    const version = versionOf(path);
    this.#consulted.set(path, version);
    const content = this.#pipes.get(path) ?? readBoundedFile(path);
    if (version === "pipe") this.#pipes.set(path, content);
    return content;
  }

  #parse(path: string): Kubeconfig {
    return parseKubeconfig(this.#read(path), path, dirname(resolve(path)));
  }

  #load(): Kubeconfig {
    const { path, env = process.env } = this.#options;
    if (path) return this.#parse(path);
    if (env.KUBECONFIG) {
      const files = [...new Set(env.KUBECONFIG.split(delimiter))].filter((file) =>
        file && this.#exists(file)
      );
      // Falling back to another source could point the agent at the wrong cluster.
      if (files.length === 0) throw new Rejected(`no file in KUBECONFIG exists: ${env.KUBECONFIG}`);
      return mergeKubeconfigs(files.map((file) => this.#parse(file)));
    }
    const home = env.HOME && join(env.HOME, ".kube", "config");
    if (home && this.#exists(home)) return this.#parse(home);
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
    if (host && port) return this.#inCluster(originOf("https", host, port));
    throw new Rejected(
      "no credentials found: pass --kubeconfig, set KUBECONFIG, write ~/.kube/config, or run in a pod",
    );
  }

  #inCluster(server: string): Kubeconfig {
    const name = "in-cluster";
    const config = {
      "current-context": name,
      "contexts": [{ name, context: { cluster: name, user: name } }],
      "clusters": [{ name, cluster: { server, "certificate-authority": "ca.crt" } }],
      "users": [{ name, user: { tokenFile: "token" } }],
    };
    return kubeconfigFrom(config, name, this.#options.serviceAccountDirectory ?? SERVICE_ACCOUNT_DIRECTORY);
  }
}
