/** Kept connections to one server as one identity, direct or through a proxy. */
import http from "node:http";
import https from "node:https";
import type { TlsOptions } from "./endpoint.ts";

const KEPT = { keepAlive: true, noDelay: true };
/** Destroying a request does not close a tunnel that the proxy has yet to grant. */
const PROXY_PATIENCE_MS = 30_000;

export function directPool(server: URL, tls: TlsOptions): http.Agent {
  return underOneName(new (server.protocol === "http:" ? http : https).Agent({ ...KEPT, ...tls }));
}

/** Each request brings the TLS options for the server, since the agent's are for the proxy. */
export async function proxyPool(proxy: string | URL): Promise<http.Agent> {
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  return underOneName(new HttpsProxyAgent(proxy, { ...KEPT, timeout: PROXY_PATIENCE_MS }));
}

/** The stock name spells out every certificate for each request, and the proxy agent's never finds a kept tunnel. */
function underOneName(agent: http.Agent): http.Agent {
  return Object.assign(agent, { getName: () => "pool" });
}
