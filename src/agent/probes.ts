/** /healthz, /readyz and /metrics. They need no credentials, so they give reasons and never messages. */
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import type { Registry } from "prom-client";
import { type Address, originOf } from "../api/address.ts";

export interface Readiness {
  ready: boolean;
  reason: string;
}

export interface ProbeSources {
  readiness(): Readiness;
  injectionReadiness(name: string): Promise<Readiness>;
  registry: Registry;
}

export interface Probes {
  url: string;
  close(): void;
}

const MAX_CONNECTIONS = 256;
const IDLE_TIMEOUT_MS = 10_000;

type Answer = [code: number, body: string, contentType?: string];

async function answer({ method, url = "" }: IncomingMessage, sources: ProbeSources): Promise<Answer> {
  if (method !== "GET" && method !== "HEAD") return [405, "use GET\n"];
  const target = URL.parse(url, "http://agent");
  switch (target?.pathname) {
    case "/healthz":
      return [200, "ok\n"];
    case "/readyz": {
      const { searchParams } = target;
      // A misspelt parameter would otherwise pass for the plain check.
      if ([...searchParams.keys()].some((key) => key !== "caInjection")) {
        return [400, "the only parameter is caInjection\n"];
      }
      const names = [...new Set(searchParams.getAll("caInjection"))];
      const checks = names.length > 0 ? [] : [sources.readiness()];
      for (const name of names) checks.push(await sources.injectionReadiness(name));
      const unready = checks.find(({ ready }) => !ready);
      return unready ? [503, `${unready.reason}\n`] : [200, "ok\n"];
    }
    case "/metrics":
      return [200, await sources.registry.metrics(), sources.registry.contentType];
    default:
      return [404, "the paths are /healthz, /readyz and /metrics\n"];
  }
}

export async function serveProbes(address: Address, sources: ProbeSources): Promise<Probes> {
  const server = createServer(async (request, response) => {
    const [code, body, contentType = "text/plain; charset=utf-8"] = await answer(request, sources)
      .catch((): Answer => [500, "InternalError\n"]);
    response.writeHead(code, { "content-type": contentType, "cache-control": "no-store" }).end(body);
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.setTimeout(IDLE_TIMEOUT_MS);
  await once(server.listen(address), "listening");
  const { address: host, port } = server.address() as AddressInfo;
  return {
    url: originOf("http", host, port),
    close(): void {
      server.close();
      server.closeAllConnections();
    },
  };
}
