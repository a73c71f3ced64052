/** The least that a Kubernetes client can do. It shares no code with Farspoke, so it is a fixed yardstick. */
import type { IncomingMessage } from "node:http";
import { Agent, type AgentOptions, request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject, ObjectType } from "../../../src/api/object.ts";

const IN_FLIGHT = 32;
const RETRY_MS = 50;

export function pluralOf(kind: string): string {
  return `${kind.toLowerCase()}s`;
}

export function collectionPath({ apiVersion, kind }: ObjectType, namespace?: string): string {
  const scope = namespace ? `/namespaces/${namespace}` : "";
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${scope}/${pluralOf(kind)}`;
}

export function pathOf(object: KubeObject): string {
  return `${collectionPath(object, object.metadata.namespace)}/${object.metadata.name}`;
}

/** Runs `work` on every item, a fixed number at a time. */
export async function inParallel<T>(
  items: T[],
  work: (item: T) => Promise<unknown>,
  width = IN_FLIGHT,
): Promise<void> {
  const queue = items.values();
  await Promise.all(Array.from({ length: width }, async () => {
    for (const item of queue) await work(item);
  }));
}

interface Call {
  method?: string;
  headers?: Record<string, string>;
  body?: unknown;
}

export class BareClient implements Disposable {
  readonly #server: URL;
  readonly #agent: Agent;
  readonly #headers: Record<string, string>;

  constructor(server: string, tls: AgentOptions, headers: Record<string, string>) {
    this.#server = new URL(server);
    this.#agent = new Agent({ ...tls, keepAlive: true });
    this.#headers = headers;
  }

  /** A successful response, unread. A 429 is retried almost at once, since the floor is what the server admits. */
  async open(path: string, call: Call = {}): Promise<IncomingMessage> {
    const { method = "GET", headers, body } = call;
    const { hostname, port } = this.#server;
    const options = {
      hostname,
      port,
      path,
      method,
      agent: this.#agent,
      headers: { ...this.#headers, ...headers },
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(options, resolve).on("error", reject).end(body === undefined ? undefined : JSON.stringify(body))
    );
    if (response.statusCode! < 300) return response;
    const reply = await textOf(response);
    if (response.statusCode !== 429) {
      throw new Error(`${method} ${path} answered ${response.statusCode}: ${reply.slice(0, 500)}`);
    }
    await sleep(RETRY_MS);
    return this.open(path, call);
  }

  async text(path: string, call?: Call): Promise<string> {
    return textOf(await this.open(path, call));
  }

  async json<T = KubeObject>(path: string, call?: Call): Promise<T> {
    return JSON.parse(await this.text(path, call));
  }

  /** Server-side apply. The reply is left unparsed. */
  apply(object: KubeObject, moreQuery = ""): Promise<string> {
    return this.text(`${pathOf(object)}?fieldManager=bench&force=true${moreQuery}`, {
      method: "PATCH",
      headers: { "content-type": "application/apply-patch+yaml" },
      body: object,
    });
  }

  applyAll(objects: KubeObject[]): Promise<void> {
    return inParallel(objects, (object) => this.apply(object));
  }

  patch(object: KubeObject, patch: object, subresource = ""): Promise<string> {
    return this.text(pathOf(object) + subresource, {
      method: "PATCH",
      headers: { "content-type": "application/merge-patch+json" },
      body: patch,
    });
  }

  delete(object: KubeObject): Promise<string> {
    return this.text(pathOf(object), { method: "DELETE" });
  }

  deleteAll(objects: KubeObject[]): Promise<void> {
    return inParallel(objects, (object) => this.delete(object));
  }

  [Symbol.dispose](): void {
    this.#agent.destroy();
  }
}

function textOf(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Uint8Array[] = [];
    response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
  });
}
