import process from "node:process";
import { getProxyForUrl } from "proxy-from-env";
import { LinkError } from "./error.ts";

/** The proxy for a TLS connection to this host, from `HTTPS_PROXY` and `NO_PROXY`. */
export function proxyFor({ host }: URL): URL | undefined {
  const found = getProxyForUrl(`https://${host}`);
  if (!found) return undefined;
  // The library takes a bare host:port for an https proxy; curl and Go take it for a plain one.
  const bare = found === `https://${process.env.https_proxy || process.env.HTTPS_PROXY}`;
  const proxy = URL.parse(bare ? found.replace("https", "http") : found);
  if (proxy?.protocol === "http:" || proxy?.protocol === "https:") return proxy;
  throw new LinkError("InvalidProxy", "HTTPS_PROXY must be an http:// or https:// URL");
}
