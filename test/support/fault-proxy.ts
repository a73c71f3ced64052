/** An HTTPS proxy in front of an API server, in which a test makes requests go wrong. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { Agent, createServer, request as httpsRequest } from "node:https";
import type { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { ADMIN, type ControlPlane, type Identity, type TestEndpoint } from "./control-plane.ts";
import { freePort } from "./ports.ts";

export interface SeenRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  watch: boolean;
  /** `performance.now()` on arrival. */
  at: number;
  /** Set once it has been answered. */
  status?: number;
}

/** A pattern for `METHOD /path?query`, or a predicate. */
export type Match = RegExp | ((request: SeenRequest) => boolean);

export type Fault =
  /** Answer with a Status, in place of the API server. */
  | { type: "fail"; status: number; reason?: string; retryAfterSeconds?: number }
  | { type: "delay"; ms: number }
  /** Forward only once the fault is lifted. */
  | { type: "hold" }
  /** Cut the request off before the API server sees it. */
  | { type: "drop" }
  /** Let the API server act, and cut its answer off. */
  | { type: "drop-answer" };

export interface InjectedFault extends Disposable {
  readonly hits: number;
  lift(): void;
}

export interface FaultProxyOptions {
  /** Whom the API server sees, unless a request carries a bearer token. @default ADMIN */
  identity?: Identity;
  /** Offer HTTP/2 as an API server does; `false` is a proxy that speaks only HTTP/1.1. @default true */
  http2?: boolean;
}

export interface FaultProxy extends AsyncDisposable {
  server: string;
  kubeconfigPath: string;
  endpoint: TestEndpoint;
  /** Applies `fault` to matching requests until it is lifted or has hit `times`. The oldest match wins. */
  inject(match: Match, fault: Fault, options?: { times?: number }): InjectedFault;
  requests(match?: Match): SeenRequest[];
  /** The watches that the client holds open, swallowed ones included. */
  openWatches(match?: Match): SeenRequest[];
  /** Silences, for good, the matching watches that are open now, and gives their number. */
  swallowWatches(match?: Match): number;
  /** Ends the matching watches that are open now, and gives their number. */
  endWatches(match?: Match): number;
  dropConnections(): void;
  stop(): Promise<void>;
}

interface Rule {
  match: Match;
  fault: Fault;
  times: number;
  hits: number;
  lifted: PromiseWithResolvers<void>;
}

interface OpenWatch {
  swallow(): void;
  end(): void;
}

const API_SERVER_IDLE_MS = 90_000;
const HOP_HEADERS = /^(:.*|host|connection|keep-alive|transfer-encoding|te)$/;
const REASONS: Record<number, string> = {
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  409: "Conflict",
  410: "Expired",
  429: "TooManyRequests",
  503: "ServiceUnavailable",
};

function matches(match: Match | undefined, request: SeenRequest): boolean {
  if (!(match instanceof RegExp)) return match?.(request) ?? true;
  return match.test(`${request.method} ${request.path}${request.query.size ? `?${request.query}` : ""}`);
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.test(name)));
}

function fail(response: Http2ServerResponse, fault: Extract<Fault, { type: "fail" }>): void {
  const { status: code, reason = REASONS[code] ?? "InternalError", retryAfterSeconds } = fault;
  if (retryAfterSeconds !== undefined) response.setHeader("retry-after", retryAfterSeconds);
  response.writeHead(code, { "content-type": "application/json" });
  const message = "injected fault";
  response.end(
    JSON.stringify({ apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message }),
  );
}

export async function startFaultProxy(
  plane: ControlPlane,
  { identity = ADMIN, http2 = true }: FaultProxyOptions = {},
): Promise<FaultProxy> {
  const endpoint = await plane.endpointFor(identity);
  const asIdentity = new Agent({ keepAlive: true, ...(await endpoint.credentials()).tls });
  const asBearer = new Agent({ keepAlive: true, ca: plane.authority.cert });
  const seen: SeenRequest[] = [];
  const rules = new Set<Rule>();
  const watches = new Map<SeenRequest, OpenWatch>();
  const sockets = new Set<Socket>();

  function relay(record: SeenRequest, answer: IncomingMessage, response: Http2ServerResponse): void {
    record.status = answer.statusCode!;
    response.writeHead(record.status, endToEnd(answer.headers));
    let detached = false;
    const detach = (): void => {
      detached = true;
      answer.destroy();
    };
    // In one piece: under Deno, an answer written in several may never finish, which blocks its connection.
    const pieces: Uint8Array[] = [];
    answer.on("data", (chunk) => record.watch ? detached || response.write(chunk) : pieces.push(chunk));
    answer.on("end", () => detached || response.end(Buffer.concat(pieces)));
    answer.on("error", () => detached || response.destroy(new Error("The API server went away")));
    if (!record.watch || record.status !== 200) return;
    // HTTP/1.1 keeps headers back until the first byte of the body.
    if ("flushHeaders" in response && typeof response.flushHeaders === "function") response.flushHeaders();
    watches.set(record, { swallow: detach, end: () => (detach(), response.end()) });
  }

  async function handle(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { pathname: path, searchParams: query } = new URL(request.url, plane.server);
    const { method, headers } = request;
    const watch = ["true", "1"].includes(query.get("watch") ?? "");
    const record: SeenRequest = { method, path, query, headers, watch, at: performance.now() };
    seen.push(record);
    const closed = new AbortController();
    const cut = (): void => void response.destroy(new Error("Dropped"));
    request.on("error", () => {});
    response.on("error", () => {}).on("close", () => {
      watches.delete(record);
      if (watch) closed.abort();
    });

    const rule = rules.values().find((rule) => rule.hits < rule.times && matches(rule.match, record));
    if (rule) rule.hits++;
    const body: Uint8Array[] = await Array.fromAsync<Uint8Array>(request);
    switch (rule?.fault.type) {
      case "fail":
        record.status = rule.fault.status;
        return fail(response, rule.fault);
      case "drop":
        return cut();
      case "delay":
        await delay(rule.fault.ms);
        break;
      case "hold":
        await rule.lifted.promise;
    }

    const agent = headers.authorization ? asBearer : asIdentity;
    const options = { method, headers: endToEnd(headers), agent, signal: closed.signal };
    const upstream = httpsRequest(plane.server + request.url, options, (answer) => {
      // Under Deno an answer can still arrive after the abort.
      if (closed.signal.aborted) answer.destroy();
      else if (rule?.fault.type === "drop-answer") answer.resume().on("error", cut).on("end", cut);
      else relay(record, answer, response);
    }).on("error", () => record.status ?? cut());
    for (const chunk of body) upstream.write(chunk);
    upstream.end();
  }

  const tls = await plane.authority.issue({ commonName: "proxy", hosts: ["127.0.0.1", "localhost"] });
  const listener = http2 ? createSecureServer({ ...tls, allowHTTP1: true }) : createServer(tls);
  // A request whose client left while it was being read needs no answer.
  listener.on("request", (request: Http2ServerRequest, response: Http2ServerResponse) => {
    handle(request, response).catch(() => response.destroy());
  });
  Object.assign(listener, { keepAliveTimeout: API_SERVER_IDLE_MS });
  listener.on("secureConnection", (socket: Socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
  });
  const port = freePort();
  await once(listener.listen(port, "127.0.0.1"), "listening");
  const server = `https://127.0.0.1:${port}`;

  const watchesMatching = (match?: Match): [SeenRequest, OpenWatch][] =>
    [...watches].filter(([request]) => matches(match, request));
  const dropConnections = (): void => sockets.forEach((socket) => socket.destroy());
  const stop = (): Promise<void> => {
    listener.close();
    dropConnections();
    asIdentity.destroy();
    asBearer.destroy();
    return Promise.resolve();
  };
  return {
    server,
    kubeconfigPath: await plane.kubeconfigFor(identity, { server }),
    endpoint: { ...endpoint, server },
    inject(match, fault, { times = Infinity } = {}) {
      const rule: Rule = { match, fault, times, hits: 0, lifted: Promise.withResolvers() };
      rules.add(rule);
      const lift = (): void => {
        rules.delete(rule);
        rule.lifted.resolve();
      };
      return {
        get hits() {
          return rule.hits;
        },
        lift,
        [Symbol.dispose]: lift,
      };
    },
    requests: (match) => seen.filter((request) => matches(match, request)),
    openWatches: (match) => watchesMatching(match).map(([request]) => request),
    swallowWatches: (match) => watchesMatching(match).map(([, watch]) => watch.swallow()).length,
    endWatches: (match) => watchesMatching(match).map(([, watch]) => watch.end()).length,
    dropConnections,
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
