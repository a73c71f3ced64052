/** What an accepted context comes to. Only this reaches a client library: it holds no path to a credential. */
import { Buffer } from "node:buffer";
import { resolve } from "node:path";
import * as v from "valibot";
import { validate } from "../../manifest/validate.ts";
import { authorityOf, type ClientCertificate, clientCertificateOf } from "./certificates.ts";
import { type ClusterEntry, type UserEntry } from "./document.ts";
import type { ReadFile } from "./files.ts";
import { Rejected } from "./verdict.ts";

const HEADER_VALUE = /^[\x20-\x7e]+$/;

const exec = v.object({
  apiVersion: v.picklist(["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]),
  command: v.pipe(v.string(), v.minLength(1)),
  args: v.nullish(v.array(v.string()), []),
  env: v.nullish(v.array(v.object({ name: v.string(), value: v.string() })), []),
  provideClusterInfo: v.nullish(v.boolean(), false),
  interactiveMode: v.nullish(v.picklist(["Never", "IfAvailable"])),
});

export interface Connection {
  context: string;
  server: string;
  proxyUrl?: string;
  serverName?: string;
  skipVerify: boolean;
  ca?: string;
  client?: ClientCertificate;
  token?: string;
  username?: string;
  password?: string;
  as?: string;
  exec?: Pick<v.InferOutput<typeof exec>, "command" | "args" | "env">;
}

/** The server's URL. Without a scheme it is HTTPS only if the entry has TLS settings, as in kubectl. */
export function serverOf(cluster: ClusterEntry): URL | null {
  const server = cluster.server?.trim() ?? "";
  if (server.includes("://")) return URL.parse(server);
  const tls = cluster["certificate-authority"] ?? cluster["certificate-authority-data"];
  return URL.parse(`${tls || cluster["insecure-skip-tls-verify"] ? "https" : "http"}://${server}`);
}

function isHttp(url: URL | null): url is URL {
  return url?.protocol === "https:" || url?.protocol === "http:";
}

export function connectionOf(
  context: string,
  cluster: ClusterEntry,
  user: UserEntry | undefined,
  read: ReadFile,
  now: number,
): Connection {
  const server = serverOf(cluster);
  if (!isHttp(server) || server.username || server.password || server.search || server.hash) {
    throw new Rejected(
      `${cluster.label}: server must be a URL such as https://host:6443, with no user or query`,
    );
  }
  const proxyUrl = cluster["proxy-url"];
  if (proxyUrl && !isHttp(URL.parse(proxyUrl))) {
    throw new Rejected(`${cluster.label}: proxy-url must be an http:// or https:// URL`);
  }
  const ca = authorityOf(cluster, read);
  return {
    context,
    server: server.href.replace(/\/+$/, ""),
    proxyUrl,
    serverName: cluster["tls-server-name"],
    skipVerify: cluster["insecure-skip-tls-verify"],
    ca,
    ...user && {
      as: impersonationOf(user),
      exec: execOf(user, cluster, ca),
      client: clientCertificateOf(user, read, now),
      token: tokenOf(user, read),
      username: user.username,
      password: user.password,
    },
  };
}

function tokenOf(user: UserEntry, read: ReadFile): string | undefined {
  const path = user.tokenFile ?? user["token-file"];
  const token = (path ? read(resolve(user.directory, path)).toString() : user.token)?.trim();
  if (token === undefined) return undefined;
  if (!HEADER_VALUE.test(token)) {
    throw new Rejected(`${user.label}: the token must be one line of ASCII text`);
  }
  if (user.username) throw new Rejected(`${user.label} has both a token and a username; keep one`);
  return token;
}

function impersonationOf(user: UserEntry): string | undefined {
  // These would stay on a request that impersonates a tenant, and add to the tenant's rights.
  if (user["as-uid"] || user["as-groups"].length + Object.keys(user["as-user-extra"]).length > 0) {
    throw new Rejected(`${user.label}: as-groups, as-uid and as-user-extra are not supported; use as alone`);
  }
  if (user.as && !HEADER_VALUE.test(user.as)) {
    throw new Rejected(`${user.label}: as must be one line of ASCII text`);
  }
  return user.as;
}

function execOf(user: UserEntry, cluster: ClusterEntry, ca: string | undefined): Connection["exec"] {
  if (user.exec === undefined || user.exec === null) return undefined;
  const { apiVersion, command, args, env, provideClusterInfo } = validate(
    exec,
    user.exec,
    `${user.label}: exec`,
  );
  const clusterInfo = {
    "server": cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"],
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    "config": cluster.extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  // Plugins expect this variable, and client-node does not set it.
  const info = JSON.stringify({
    apiVersion,
    kind: "ExecCredential",
    spec: { interactive: false, cluster: provideClusterInfo ? clusterInfo : undefined },
  });
  return {
    command: command.includes("/") ? resolve(user.directory, command) : command,
    args,
    env: [...env, { name: "KUBERNETES_EXEC_INFO", value: info }],
  };
}
