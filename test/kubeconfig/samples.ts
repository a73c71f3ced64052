import { createAuthority } from "../support/authority.ts";
import { base64 } from "../support/objects.ts";

export const authority = await createAuthority();
export const valid = await authority.issue({ commonName: "agent" });
export const expired = await authority.issue({
  commonName: "agent",
  notAfter: new Date(Date.now() - 60_000),
});

export const inline = ({ cert, key }: { cert: string; key: string }) => ({
  "client-certificate-data": base64(cert),
  "client-key-data": base64(key),
});

export const exec = (command: string, ...args: string[]) => ({
  exec: { apiVersion: "client.authentication.k8s.io/v1", command, args, interactiveMode: "Never" },
});

export interface Entry {
  cluster?: object;
  user?: object;
}

/** A kubeconfig with a context, cluster and user for each entry, named c0, c1 and so on. c0 is current. */
export function kubeconfig(...entries: Entry[]) {
  const safe = { "server": "https://127.0.0.1:1", "certificate-authority-data": base64(authority.cert) };
  return {
    "apiVersion": "v1",
    "kind": "Config",
    "current-context": "c0",
    "contexts": entries.map((_, i) => ({ name: `c${i}`, context: { cluster: `c${i}`, user: `c${i}` } })),
    "clusters": entries.map(({ cluster }, i) => ({ name: `c${i}`, cluster: { ...safe, ...cluster } })),
    "users": entries.map(({ user = { token: "t" } }, i) => ({ name: `c${i}`, user })),
  };
}
