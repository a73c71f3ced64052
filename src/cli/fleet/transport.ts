/** One HTTP exchange with a hub, through HTTPS_PROXY where that is set. */
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import type { ApiRequest } from "../../api/hub-api-request.ts";
import type { HubConfig } from "../../api/hub-api.ts";
import { messageOf } from "../../api/logger.ts";
import { proxyPool } from "../../kube/connection-pool.ts";
import { proxyFor } from "../../link/proxy.ts";
import { CliError } from "../frame/errors.ts";

const SILENCE_LIMIT_MS = 120_000;

export interface Reply {
  status: number;
  text: string;
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127\.[0-9.]+|\[::1\])$/.test(hostname);
}

const tunnels = new WeakMap<HubConfig, Promise<http.Agent>>();

/** Unset for a hub that is reached directly. */
function tunnelsTo(hub: HubConfig): Promise<http.Agent> | undefined {
  const url = new URL(hub.url);
  const proxy = !isLoopback(url) && proxyFor(url);
  if (proxy && !tunnels.has(hub)) tunnels.set(hub, proxyPool(proxy));
  return tunnels.get(hub);
}

export async function send(
  hub: HubConfig,
  { method, path, body }: ApiRequest,
  signal?: AbortSignal,
): Promise<Reply> {
  const { url, token, ca } = hub;
  const secure = url.startsWith("https:");
  const agent = await tunnelsTo(hub);
  const bytes = body === undefined ? undefined : new TextEncoder().encode(body);
  const headers = {
    authorization: `Bearer ${token}`,
    ...bytes && { "content-type": "application/json", "content-length": bytes.length },
  };
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (secure ? https : http).request(
        url + path,
        { method, headers, ca, agent, signal },
        resolve,
      );
      request.setTimeout(SILENCE_LIMIT_MS, () => request.destroy(new Error("it does not answer")));
      request.on("error", reject).end(bytes);
    });
    return { status: response.statusCode!, text: await text(response) };
  } catch (cause) {
    const problem = messageOf(cause) || String((cause as NodeJS.ErrnoException).code);
    const hint = /certificate|issuer/i.test(problem)
      ? "Use the hub's current admin.json and a name that its certificate has, or give its CA with --ca-file."
      : "Check that the hub runs, and that --hub-config names the right one.";
    throw new CliError(`Cannot reach the hub at ${url}: ${problem}`, hint, { cause });
  }
}
