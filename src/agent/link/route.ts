/** The way to the hub: its address, the proxy in between, and the authorities to trust. */
import { getCACertificates } from "node:tls";
import { hostOf } from "../../api/address.ts";
import { type DialOptions, linkUrl } from "../../link/dial.ts";
import { proxyFor } from "../../link/proxy.ts";
import type { Membership } from "./identity.ts";
import type { HubLinkOptions } from "./options.ts";
import { readAuthorities } from "./settings.ts";

export type Route = Pick<DialOptions, "url" | "ca" | "otherHostname" | "agent">;

/** Worked out for each attempt, so a replaced CA file is picked up. `signal` closes the connection to a proxy. */
export async function routeTo(hub: Membership, options: HubLinkOptions, signal: AbortSignal): Promise<Route> {
  const { hubUrl, caFile } = options;
  const url = hubUrl ?? hub.url;
  const own = hub.ca === undefined ? [] : [hub.ca];
  const added = caFile === undefined ? [] : await readAuthorities(caFile);
  const ca = (hubUrl ?? caFile) === undefined ? hub.ca : [...own, ...added, ...getCACertificates()];
  const otherHostname = hubUrl === undefined ? undefined : hostOf(linkUrl(hub.url));
  const proxy = proxyFor(linkUrl(url));
  if (!proxy) return { url, ca, otherHostname };
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  const agent = new HttpsProxyAgent(proxy, { signal, ca: [...added, ...getCACertificates()] });
  return { url, ca, otherHostname, agent };
}
