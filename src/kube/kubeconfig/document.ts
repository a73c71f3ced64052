/** A kubeconfig as data: parsing and merging. Nothing here opens a file or runs a command. */
import * as v from "valibot";
import { type Origin, readDocuments } from "../../manifest/read.ts";
import { validate } from "../../manifest/validate.ts";
import { Rejected } from "./verdict.ts";

export const MAX_KUBECONFIG_BYTES = 4 * 1024 * 1024;

// As in kubectl, null and "" mean unset, and unknown fields are dropped.
const text = v.pipe(v.nullish(v.string(), ""), v.transform((value) => value || undefined));
const name = v.pipe(v.nullish(v.string(), ""), v.maxLength(1024));

const cluster = v.object({
  "server": text,
  "tls-server-name": text,
  "insecure-skip-tls-verify": v.nullish(v.boolean(), false),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "proxy-url": text,
  "extensions": v.nullish(v.array(v.object({ name, extension: v.optional(v.unknown()) })), []),
});

const user = v.object({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  "token": text,
  "tokenFile": text,
  // How @kubernetes/client-node spells tokenFile.
  "token-file": text,
  "username": text,
  "password": text,
  "as": text,
  "as-uid": text,
  "as-groups": v.nullish(v.array(v.string()), []),
  "as-user-extra": v.nullish(v.record(v.string(), v.unknown()), {}),
  // Any shape counts, so that a malformed one gets its own reason too.
  "exec": v.nullish(v.unknown()),
  "auth-provider": v.nullish(v.unknown()),
});

const context = v.object({ cluster: name, user: name });

const document = v.object({
  "kind": v.nullish(v.picklist(["Config", ""])),
  "current-context": text,
  "clusters": v.nullish(v.array(v.object({ name, cluster: v.nullish(cluster, {}) })), []),
  "users": v.nullish(v.array(v.object({ name, user: v.nullish(user, {}) })), []),
  "contexts": v.nullish(v.array(v.object({ name, context: v.nullish(context, {}) })), []),
});

interface Placed {
  /** `user "admin"`, as messages name the entry. */
  label: string;
  /** What the entry's relative paths start from. */
  directory: string;
}

export type ClusterEntry = v.InferOutput<typeof cluster> & Placed;
export type UserEntry = v.InferOutput<typeof user> & Placed;

export interface Kubeconfig {
  currentContext?: string;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
  contexts: Map<string, v.InferOutput<typeof context> & Placed>;
}

export function kubeconfigFrom(value: unknown, origin: Origin | string, directory: string): Kubeconfig {
  const parsed = validate(document, value, origin);
  const source = typeof origin === "string" ? origin : origin.source;
  function byName<E extends { name: string }, K extends keyof E & string>(
    kind: K,
    entries: E[],
  ): Map<string, E[K] & Placed> {
    const named = new Map<string, E[K] & Placed>();
    for (const entry of entries) {
      const label = `${kind} ${JSON.stringify(entry.name)}`;
      if (named.has(entry.name)) throw new Rejected(`${source}: ${label} is defined twice`);
      named.set(entry.name, { ...entry[kind], label, directory });
    }
    return named;
  }
  return {
    currentContext: parsed["current-context"],
    clusters: byName("cluster", parsed.clusters),
    users: byName("user", parsed.users),
    contexts: byName("context", parsed.contexts),
  };
}

export function parseKubeconfig(content: Uint8Array | string, source: string, directory: string): Kubeconfig {
  if (content.length > MAX_KUBECONFIG_BYTES) {
    throw new Rejected(`${source} is larger than the limit of ${MAX_KUBECONFIG_BYTES} bytes`);
  }
  const [first, second] = readDocuments(content, source);
  if (second) {
    throw new Rejected(`${source}:${second.line}: a kubeconfig is one YAML document, not several`);
  }
  return kubeconfigFrom(first?.value ?? {}, first ?? source, directory);
}

/** kubectl's rule for `KUBECONFIG`: the first file to set a name, or the current context, wins. */
export function mergeKubeconfigs(configs: Kubeconfig[]): Kubeconfig {
  const lastFirst = configs.toReversed();
  return {
    currentContext: configs.find((config) => config.currentContext)?.currentContext,
    clusters: new Map(lastFirst.flatMap((config) => [...config.clusters])),
    users: new Map(lastFirst.flatMap((config) => [...config.users])),
    contexts: new Map(lastFirst.flatMap((config) => [...config.contexts])),
  };
}
