/** The one policy for the agent's own kubeconfig and for those in Secrets. It rejects, and never strips. */
import { authorityOf, clientCertificateOf } from "./certificates.ts";
import { type Connection, connectionOf, serverOf } from "./connection.ts";
import { type ClusterEntry, type Kubeconfig, parseKubeconfig, type UserEntry } from "./document.ts";
import { readBoundedFile, type ReadFile } from "./files.ts";
import { catchRejection, Rejected, type Rejection, type Verdict } from "./verdict.ts";

export type { Rejection, RejectionReason, Verdict } from "./verdict.ts";

/** `local` covers the agent's own kubeconfig; `all` covers those in Secrets too. */
export type OptIn = "local" | "all";

export interface KubeconfigPolicy {
  /** Where an `exec` credential plugin may run. Nowhere by default. */
  allowExec?: OptIn;
  /** Where `insecure-skip-tls-verify` and `http://` servers are accepted. Nowhere by default. */
  allowInsecureTls?: OptIn;
}

export interface CheckOptions extends KubeconfigPolicy {
  /** Judge it as held in a Secret: on every entry, and with no paths to files. */
  untrusted?: boolean;
  /** The context to use. Defaults to `current-context`. */
  context?: string;
  /** What relative paths start from. Defaults to the working directory. */
  directory?: string;
  /** The time at which certificates must be valid. Defaults to now. */
  now?: number;
}

/** A verdict that, if positive, carries credentials: never log one. */
export type Admission = { valid: true; connection: Connection } | Rejection;

/**
 * Judges a kubeconfig without dialling or running anything. Files that it names are opened only if it is
 * local and its text has passed.
 *
 * @example
 * ```ts
 * const verdict = checkKubeconfig("users: [{ name: a, user: { exec: { command: sh } } }]", { untrusted: true });
 * console.log(verdict.reason); // KubeConfigExecNotAllowed
 * ```
 */
export function checkKubeconfig(content: Uint8Array | string, options: CheckOptions = {}): Verdict {
  return verdictOf(admitKubeconfig(content, options));
}

export function admitKubeconfig(content: Uint8Array | string, options: CheckOptions): Admission {
  return admit(() => parseKubeconfig(content, "kubeconfig", options.directory ?? "."), options);
}

export function verdictOf(admission: Admission): Verdict {
  if (!admission.valid) return admission;
  const { context, server } = admission.connection;
  const message = `context ${JSON.stringify(context)} (${server}) passes the policy`;
  return { valid: true, reason: "KubeConfigValid", message };
}

export function admit(
  load: () => Kubeconfig,
  options: CheckOptions,
  read: ReadFile = readBoundedFile,
): Admission {
  return catchRejection(() => {
    const config = load();
    const now = options.now ?? Date.now();
    if (options.untrusted) {
      const clusters = [...config.clusters.values()];
      const users = [...config.users.values()];
      refuseUnsafe(clusters, users, options);
      refuseFileReferences(clusters, users);
      for (const cluster of clusters) authorityOf(cluster, read);
      for (const user of users) clientCertificateOf(user, read, now);
    }
    const { context, cluster, user } = selectContext(config, options.context);
    refuseUnsafe([cluster], user ? [user] : [], options);
    return { valid: true, connection: connectionOf(context, cluster, user, read, now) };
  });
}

export function selectContext(
  config: Kubeconfig,
  chosen: string | undefined,
): { context: string; cluster: ClusterEntry; user?: UserEntry } {
  const name = chosen || config.currentContext;
  if (!name) {
    throw new Rejected(
      config.contexts.size > 0
        ? "no context is selected: set current-context"
        : "the kubeconfig has no contexts",
    );
  }
  const context = config.contexts.get(name);
  if (!context) throw new Rejected(`context ${JSON.stringify(name.slice(0, 253))} is not defined`);
  const cluster = config.clusters.get(context.cluster);
  if (!cluster) {
    throw new Rejected(`${context.label}: cluster ${JSON.stringify(context.cluster)} is not defined`);
  }
  const user = config.users.get(context.user);
  if (!user && context.user) {
    throw new Rejected(`${context.label}: user ${JSON.stringify(context.user)} is not defined`);
  }
  return { context: name, cluster, user };
}

function refuseUnsafe(clusters: ClusterEntry[], users: UserEntry[], options: CheckOptions): void {
  const needed: OptIn = options.untrusted ? "all" : "local";
  const allows = (optIn?: OptIn): boolean => optIn === "all" || optIn === needed;
  const isSet = (value: unknown): boolean => value !== undefined && value !== null;

  const withExec = users.find((user) => isSet(user.exec));
  if (withExec && !allows(options.allowExec)) {
    throw new Rejected(
      `${withExec.label} runs a command (exec); use a token or a client certificate, or pass --allow-exec ${needed}`,
      "KubeConfigExecNotAllowed",
    );
  }
  const withProvider = users.find((user) => isSet(user["auth-provider"]));
  if (withProvider) {
    throw new Rejected(
      `${withProvider.label} has an auth-provider, which can run commands and read files; use a token or a client certificate`,
      "KubeConfigAuthProviderNotAllowed",
    );
  }
  if (allows(options.allowInsecureTls)) return;
  for (const cluster of clusters) {
    const fault = cluster["insecure-skip-tls-verify"]
      ? "sets insecure-skip-tls-verify"
      : serverOf(cluster)?.protocol === "http:" && "has an http:// server";
    if (fault) {
      throw new Rejected(
        `${cluster.label} ${fault}; use https:// with the server's CA, or pass --allow-insecure-tls ${needed}`,
        "KubeConfigInsecureTLSNotAllowed",
      );
    }
  }
}

function refuseFileReferences(clusters: ClusterEntry[], users: UserEntry[]): void {
  function refuse(label: string, field: string): never {
    throw new Rejected(
      `${label}: ${field} names a file, which a kubeconfig in a Secret may not; put the content inline`,
      "KubeConfigFileReferenceNotAllowed",
    );
  }
  for (const cluster of clusters) {
    if (cluster["certificate-authority"]) refuse(cluster.label, "certificate-authority");
  }
  for (const user of users) {
    for (const field of ["client-certificate", "client-key", "tokenFile", "token-file"] as const) {
      if (user[field]) refuse(user.label, field);
    }
  }
}
