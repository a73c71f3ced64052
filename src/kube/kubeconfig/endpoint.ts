/** Turns an accepted kubeconfig into credentials for the client, and keeps them fresh. */
import { isDeepStrictEqual } from "node:util";
import type { Credentials, Endpoint } from "../endpoint.ts";
import type { Connection } from "./connection.ts";
import { credentialsFrom } from "./credentials.ts";
import type { Admission } from "./policy.ts";

const RECHECK_MS = 1000;

export function sameServer(a: Connection, b: Connection): boolean {
  return a.server === b.server && a.proxyUrl === b.proxyUrl;
}

/** `latest` gives the kubeconfig as it is now. It is asked at most once a second, and after a 401. */
export function endpointFor(first: Connection, latest?: (reread: boolean) => Admission): Endpoint {
  let connection = first;
  let fetchCredentials = credentialsFrom(first);
  let cached: Credentials | undefined;
  let pending: Promise<Credentials> | undefined;
  let checkedAt = -Infinity;
  let refreshedAt = -Infinity;

  async function check(refresh: boolean): Promise<Credentials> {
    const admission = latest?.(refresh);
    // A file may be half written, or name another server, which must not get this one's requests or
    // give it its credentials. The last good ones serve until the endpoint's owner acts.
    const next = admission?.valid && sameServer(first, admission.connection)
      ? admission.connection
      : connection;
    const forgetPluginOutput = refresh && performance.now() - refreshedAt >= RECHECK_MS;
    if (forgetPluginOutput || !isDeepStrictEqual(next, connection)) fetchCredentials = credentialsFrom(next);
    if (forgetPluginOutput) refreshedAt = performance.now();
    connection = next;

    const { tls, headers } = await fetchCredentials();
    checkedAt = performance.now();
    return cached = { tls: cached && isDeepStrictEqual(cached.tls, tls) ? cached.tls : tls, headers };
  }

  return {
    server: first.server,
    proxyUrl: first.proxyUrl,
    credentials({ refresh = false } = {}): Promise<Credentials> {
      if (cached && !refresh && performance.now() - checkedAt < RECHECK_MS) return Promise.resolve(cached);
      return pending ??= check(refresh).finally(() => pending = undefined);
    },
  };
}
