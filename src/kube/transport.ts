/** HTTP/1.1 to an API server over kept-alive connections. Some API proxies speak nothing newer. */
import { Buffer } from "node:buffer";
import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { VERSION } from "../version.ts";
import { directPool, proxyPool } from "./connection-pool.ts";
import type { Endpoint, TlsOptions } from "./endpoint.ts";

const USER_AGENT = `farspoke/${VERSION}`;

/** Text goes out with the headers in one write. Bytes are written apart, so that many requests can share them. */
export type BodyPiece = string | Uint8Array;

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: BodyPiece[];
  timeoutMs: number;
  signals: readonly AbortSignal[];
  /** Takes a successful answer piece by piece, in place of `HttpResponse.text`. */
  onText?: (text: string) => void;
}

export interface HttpResponse {
  code: number;
  retryAfter?: string;
  text: string;
}

/** The server closed a kept connection just as it was reused. */
class StaleConnectionError extends Error {}

export class Transport {
  readonly #endpoint: Endpoint;
  readonly #host: string;
  readonly #pathPrefix: string;
  readonly #address: http.RequestOptions;
  readonly #protocol: typeof http | typeof https;
  #pool?: { tls: TlsOptions; agent: Promise<http.Agent> };

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    const url = new URL(endpoint.server);
    const { hostname, port } = urlToHttpOptions(url);
    this.#host = url.host;
    this.#pathPrefix = url.pathname.replace(/\/$/, "");
    this.#address = { hostname, port };
    this.#protocol = url.protocol === "http:" ? http : https;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    const response = await this.#attempt(request, false).catch((error: unknown) => {
      if (error instanceof StaleConnectionError && request.method !== "POST") {
        return this.#attempt(request, false);
      }
      throw error;
    });
    return response.code === 401 ? await this.#attempt(request, true) : response;
  }

  close(): void {
    void this.#pool?.agent.then((agent) => agent.destroy());
    this.#pool = undefined;
  }

  async #attempt(request: HttpRequest, refresh: boolean): Promise<HttpResponse> {
    const { tls, headers } = await this.#endpoint.credentials({ refresh });
    // A replaced pool is left to drain: its watches end, and its idle connections time out.
    if (this.#pool?.tls !== tls) this.#pool = { tls, agent: this.#createAgent(tls) };
    const agent = await this.#pool.agent;
    for (const signal of request.signals) signal.throwIfAborted();
    const outgoing = this.#protocol.request({
      ...this.#address,
      ...(this.#endpoint.proxyUrl ? tls : undefined),
      agent,
      method: request.method,
      path: this.#pathPrefix + request.path,
      headers: headerList(this.#host, { ...headers, ...request.headers }, request.body),
    });
    return await exchange(outgoing, request);
  }

  async #createAgent(tls: TlsOptions): Promise<http.Agent> {
    const { server, proxyUrl } = this.#endpoint;
    return proxyUrl ? await proxyPool(proxyUrl) : directPool(new URL(server), tls);
  }
}

/** Names and values in turn, which node:http sends without building a table of them. */
function headerList(host: string, headers: Record<string, string>, body?: BodyPiece[]): string[] {
  const list = ["host", host, "user-agent", USER_AGENT];
  for (const name in headers) list.push(name, headers[name]!);
  const bytes = body?.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
  if (bytes !== undefined) list.push("content-length", String(bytes));
  return list;
}

function exchange(outgoing: http.ClientRequest, request: HttpRequest): Promise<HttpResponse> {
  const { promise, resolve, reject } = Promise.withResolvers<HttpResponse>();
  const fail = (error: unknown): void => {
    reject(error);
    outgoing.destroy();
  };
  const abort = (): void => fail(request.signals.find(({ aborted }) => aborted)?.reason);
  const deadline = setTimeout(
    () =>
      fail(new Error(`the API server did not finish answering in ${Math.round(request.timeoutMs / 1000)}s`)),
    request.timeoutMs,
  );
  for (const signal of request.signals) signal.addEventListener("abort", abort);

  let answered = false;
  outgoing.on("error", (error: NodeJS.ErrnoException) => {
    const stale = !answered && outgoing.reusedSocket && ["ECONNRESET", "EPIPE"].includes(error.code ?? "");
    fail(stale ? new StaleConnectionError(error.message) : error);
  });
  // The proxy agent would pass a proxy's refusal off as the API server's answer.
  outgoing.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
    if (statusCode !== 200) fail(new Error(`the proxy answered ${statusCode} to CONNECT`));
  });
  outgoing.on("response", (incoming) => {
    answered = true;
    const response = {
      code: incoming.statusCode ?? 0,
      retryAfter: incoming.headers["retry-after"],
      text: "",
    };
    const take = (response.code === 200 && request.onText) ||
      ((text: string): string => response.text += text);
    incoming.setEncoding("utf8");
    incoming.on("data", (text: string) => {
      try {
        take(text);
      } catch (error) {
        fail(error);
      }
    });
    incoming.on("end", () => resolve(response));
    incoming.on("error", fail);
  });

  sendBody(outgoing, request.body);
  return promise.finally(() => {
    clearTimeout(deadline);
    for (const signal of request.signals) signal.removeEventListener("abort", abort);
  });
}

function sendBody(outgoing: http.ClientRequest, body?: BodyPiece[]): void {
  if (body?.every((piece) => typeof piece === "string")) return void outgoing.end(body.join(""));
  for (const piece of body ?? []) outgoing.write(piece);
  outgoing.end();
}
