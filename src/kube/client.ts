import { setMaxListeners } from "node:events";
import { type Logger, silentLogger } from "../api/logger.ts";
import { ANNOTATION } from "../api/names.ts";
import { type KubeObject, type ObjectRef, type ObjectType, refOf } from "../api/object.ts";
import { parseExactly } from "../manifest/exact-json.ts";
import { toApplyJson } from "./apply-json.ts";
import { Discovery, pathOfApi } from "./discovery.ts";
import type { Endpoint } from "./endpoint.ts";
import { ApiError, hasCode, InvalidNameError, KindNotFoundError } from "./errors.ts";
import { Limiter } from "./limiter.ts";
import { type BodyPiece, type HttpResponse, Transport } from "./transport.ts";
import { pause } from "./wait.ts";

export const FIELD_MANAGER = "farspoke";
const REQUEST_TIMEOUT_MS = 65_000;
const MOST_THROTTLED_TRIES = 8;
const LONGEST_RETRY_AFTER_S = 30;
const PAGE_SIZE = 500;

export interface Query extends ObjectType {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface ClientOptions {
  log?: Logger;
  /** A watch is renewed after half to all of this, which bounds how long a dead one goes unseen. @default 60 */
  watchSeconds?: number;
}

export interface ViewOptions {
  /** Aborts this view's requests, as do the signals of the views that it derives from. */
  signal?: AbortSignal;
  /** A user name, such as `system:serviceaccount:team:deployer`. */
  impersonate?: string;
  /** Writes are checked by the server and not stored. */
  dryRun?: boolean;
}

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  /** JSON, or its text in pieces. */
  body?: unknown;
  pieces?: BodyPiece[];
  contentType?: string;
  /** Asks for `PartialObjectMetadata`, or a list of it. */
  as?: "PartialObjectMetadata" | "PartialObjectMetadataList";
}

export interface WriteOptions {
  /** @default "farspoke" */
  manager?: string;
  subresource?: string;
  /** Answer with the object's metadata alone. */
  metadataOnly?: boolean;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

interface Connection {
  transport: Transport;
  limiter: Limiter;
  discovery: Discovery;
}

/** A Kubernetes client for raw JSON of any kind. Its views share connections and take turns on them. */
export class KubeClient {
  readonly log: Logger;
  readonly watchSeconds: number;
  readonly #endpoint: Endpoint;
  #connection: Connection;
  #view: Omit<ViewOptions, "signal"> = {};
  #signals: readonly AbortSignal[] = [];

  constructor(endpoint: Endpoint, { log = silentLogger, watchSeconds = 60 }: ClientOptions = {}) {
    this.log = log;
    this.watchSeconds = watchSeconds;
    this.#endpoint = endpoint;
    this.#connection = {
      transport: new Transport(endpoint),
      limiter: new Limiter(),
      discovery: new Discovery((path) => this.request("GET", path)),
    };
  }

  get discovery(): Discovery {
    return this.#connection.discovery;
  }

  get dryRun(): boolean {
    return this.#view.dryRun ?? false;
  }

  with({ signal, impersonate, dryRun }: ViewOptions): KubeClient {
    const view = new KubeClient(this.#endpoint, this);
    view.#connection = this.#connection;
    view.#view = { impersonate: impersonate ?? this.#view.impersonate, dryRun: dryRun ?? this.#view.dryRun };
    view.#signals = signal ? [...this.#signals, signal] : this.#signals;
    if (signal) setMaxListeners(Infinity, signal);
    return view;
  }

  /** Closes the connections of every view. */
  close(): void {
    this.#connection.transport.close();
  }

  /** Undefined when the server says that there is no such object; throws when it has no such kind. */
  async get<T extends KubeObject = KubeObject>(
    ref: ObjectRef,
    options: { metadataOnly?: boolean } = {},
  ): Promise<T | undefined> {
    try {
      return await this.#onObject<T>("GET", ref, options, {});
    } catch (error) {
      if (isMissingObject(error)) return undefined;
      throw error;
    }
  }

  /** Every match, or an error: never some of them. */
  async list<T extends KubeObject = KubeObject>(query: Query): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(query)) items.push(...page.items);
    return items;
  }

  async *pages<T extends KubeObject = KubeObject>(
    query: Query,
    limit: number = PAGE_SIZE,
  ): AsyncGenerator<Page<T>> {
    const { labelSelector, fieldSelector, metadataOnly } = query;
    let next: string | undefined;
    do {
      const { items, metadata } = await this.#onKind<
        { items: T[] | null; metadata: { resourceVersion: string; continue?: string } }
      >("GET", query, "", {
        query: { labelSelector, fieldSelector, limit, continue: next },
        as: metadataOnly ? "PartialObjectMetadataList" : undefined,
      });
      yield {
        items: (items ?? []).map((item) => received(item, query)),
        resourceVersion: metadata.resourceVersion,
      };
      next = metadata.continue;
    } while (next);
  }

  /** Server-side apply. */
  apply<T extends KubeObject = KubeObject>(
    object: KubeObject,
    options: WriteOptions & { force?: boolean } = {},
  ): Promise<T> {
    return this.applyPieces(refOf(object), [toApplyJson(object)], options);
  }

  /** Server-side apply of what `toApplyJson` gave. */
  applyPieces<T extends KubeObject = KubeObject>(
    ref: ObjectRef,
    pieces: BodyPiece[],
    options: WriteOptions & { force?: boolean } = {},
  ): Promise<T> {
    return this.#onObject("PATCH", ref, options, {
      pieces,
      contentType: "application/apply-patch+yaml",
      // The default only adds warnings, and parses the body again to find repeated keys, which ours cannot have.
      query: {
        fieldManager: options.manager ?? FIELD_MANAGER,
        force: options.force,
        fieldValidation: "Ignore",
      },
    });
  }

  async create<T extends KubeObject = KubeObject>(
    object: KubeObject,
    options: WriteOptions & { strict?: boolean } = {},
  ): Promise<T> {
    const query = {
      fieldManager: options.manager ?? FIELD_MANAGER,
      fieldValidation: options.strict ? "Strict" : undefined,
    };
    return received(await this.#onKind<T>("POST", refOf(object), "", { body: object, query }), object);
  }

  replace<T extends KubeObject = KubeObject>(object: KubeObject, options: WriteOptions = {}): Promise<T> {
    const query = { fieldManager: options.manager ?? FIELD_MANAGER };
    return this.#onObject("PUT", refOf(object), options, { body: object, query });
  }

  patch<T extends KubeObject = KubeObject>(
    ref: ObjectRef,
    patch: unknown,
    options: WriteOptions & { type?: "merge" | "json" } = {},
  ): Promise<T> {
    return this.#onObject("PATCH", ref, options, {
      body: patch,
      contentType: `application/${options.type ?? "merge"}-patch+json`,
      query: { fieldManager: options.manager ?? FIELD_MANAGER },
    });
  }

  /** Whether the object is gone now, and not merely terminating. A failed precondition throws a 409. */
  async delete(
    ref: ObjectRef,
    preconditions: { uid?: string; resourceVersion?: string } = {},
  ): Promise<boolean> {
    // With a body, the server reads dryRun from it and not from the query.
    const body = {
      preconditions,
      propagationPolicy: "Background",
      dryRun: this.dryRun ? ["All"] : undefined,
    };
    try {
      const answer = await this.#onKind<Partial<KubeObject>>("DELETE", ref, namePath(ref), { body });
      return !answer.metadata?.deletionTimestamp;
    } catch (error) {
      if (isMissingObject(error)) return true;
      throw error;
    }
  }

  /** Any request. It waits out a 429, and throws an `ApiError` for any other refusal. */
  async request<T = unknown>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const { transport, limiter } = this.#connection;
    const body = options.pieces ??
      (options.body === undefined ? undefined : [JSON.stringify(options.body)]);
    const query = method !== "GET" && this.dryRun ? { ...options.query, dryRun: "All" } : options.query;
    const request = {
      method,
      path: path + queryString(query),
      headers: {
        ...this.#headers(options.as),
        ...(body && { "content-type": options.contentType ?? "application/json" }),
      },
      body,
      timeoutMs: REQUEST_TIMEOUT_MS,
      signals: this.#signals,
    };
    for (let tries = 1;; tries++) {
      const response = await limiter.run(this, async () => {
        const answer = await transport.send(request);
        // A read is also refused while its kind's cache warms up, which says nothing of the load.
        if (answer.code === 429 && method !== "GET") limiter.slowDown();
        return answer;
      });
      if (response.code < 300) return parseAnswer(response) as T;
      if (response.code !== 429 || tries === MOST_THROTTLED_TRIES) throw refusal(response);
      await pause(Math.min(Number(response.retryAfter) || 1, LONGEST_RETRY_AFTER_S) * 1000, ...this.#signals);
    }
  }

  /** One watch request, which ends when the server ends it. `watch` builds on this. */
  async stream(query: Query, resourceVersion: string, onText: (text: string) => void): Promise<void> {
    const { labelSelector, fieldSelector } = query;
    const timeoutSeconds = Math.ceil(this.watchSeconds * (1 - Math.random() / 2));
    const parameters = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const response = await this.#connection.transport.send({
      method: "GET",
      path: await this.#collectionPath(query) + queryString({ ...parameters, labelSelector, fieldSelector }),
      headers: this.#headers(query.metadataOnly ? "PartialObjectMetadata" : undefined),
      timeoutMs: (timeoutSeconds + 5) * 1000,
      signals: this.#signals,
      onText,
    });
    if (response.code !== 200) throw refusal(response);
  }

  #headers(as: RequestOptions["as"]): Record<string, string> {
    return {
      accept: as ? `application/json;as=${as};g=meta.k8s.io;v=v1,application/json` : "application/json",
      ...(this.#view.impersonate && { "impersonate-user": this.#view.impersonate }),
    };
  }

  async #onObject<T extends KubeObject>(
    method: string,
    ref: ObjectRef,
    { subresource, metadataOnly }: WriteOptions,
    options: RequestOptions,
  ): Promise<T> {
    const path = namePath(ref) + (subresource ? `/${subresource}` : "");
    const as = metadataOnly ? "PartialObjectMetadata" : undefined;
    return received(await this.#onKind<T>(method, ref, path, { ...options, as }), ref);
  }

  async #onKind<T>(method: string, query: Query, rest: string, options: RequestOptions): Promise<T> {
    try {
      return await this.request<T>(method, await this.#collectionPath(query) + rest, options);
    } catch (error) {
      if (!hasCode(error, 404) || isMissingObject(error)) throw error;
      // A 404 that names no object is about the path itself.
      this.discovery.forget(query.apiVersion);
      throw await this.discovery.find(query) ? error : new KindNotFoundError(query);
    }
  }

  async #collectionPath(query: Query): Promise<string> {
    const resource = await this.discovery.find(query);
    if (!resource) throw new KindNotFoundError(query);
    const scope = resource.namespaced && query.namespace
      ? `/namespaces${namePath({ ...query, name: query.namespace })}`
      : "";
    return `${pathOfApi(query.apiVersion)}${scope}/${resource.plural}`;
  }
}

/** Gives an object from the server its type, and drops kubectl's copy of it, which may hold Secret values. */
export function received<T extends KubeObject>(object: T, type: ObjectType): T {
  if (!object.kind || object.kind === "PartialObjectMetadata") {
    object.apiVersion = type.apiVersion;
    object.kind = type.kind;
  }
  delete object.metadata.annotations?.[ANNOTATION.lastApplied];
  return object;
}

function namePath(ref: ObjectRef): string {
  if (/^\.{0,2}$|[/%]/.test(ref.name)) throw new InvalidNameError(ref);
  return `/${encodeURIComponent(ref.name)}`;
}

function isMissingObject(error: unknown): boolean {
  return hasCode(error, 404) && error.details.name !== undefined;
}

function queryString(query: RequestOptions["query"] = {}): string {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return pairs.map(([key, value], index) => `${index ? "&" : "?"}${key}=${encodeURIComponent(value!)}`).join(
    "",
  );
}

/** A parser's own error would quote the text. */
export function parseAnswer({ code, text }: HttpResponse): unknown {
  try {
    return parseExactly(text);
  } catch {
    throw new ApiError(code < 300 ? 502 : code, {
      message: `the API server answered ${code}, and not in JSON`,
    });
  }
}

function refusal(response: HttpResponse): ApiError {
  return new ApiError(response.code, response.text.startsWith("{") ? parseAnswer(response) : undefined);
}
