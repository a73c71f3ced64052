import { groupOf, type ObjectType } from "../api/object.ts";
import { hasCode } from "./errors.ts";

export interface ApiResource extends ObjectType {
  plural: string;
  namespaced: boolean;
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/;

export function pathOfApi(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** Finds kinds one group version at a time, so a broken APIService affects only its own. */
export class Discovery {
  readonly #get: (path: string) => Promise<unknown>;
  readonly #known = new Map<string, Map<string, ApiResource>>();
  readonly #loading = new Map<string, Promise<void>>();

  constructor(get: (path: string) => Promise<unknown>) {
    this.#get = get;
  }

  /** Undefined only when the server has just said that it has no such kind; throws when it cannot say. */
  async find({ apiVersion, kind }: ObjectType): Promise<ApiResource | undefined> {
    if (!this.#known.get(apiVersion)?.has(kind) && API_VERSION.test(apiVersion)) await this.#load(apiVersion);
    return this.#known.get(apiVersion)?.get(kind);
  }

  /** The kind in the version given or, once that is no longer served, in any other. */
  async findInAnyVersion(type: ObjectType): Promise<ApiResource | undefined> {
    const exact = await this.find(type);
    const group = groupOf(type.apiVersion);
    if (exact || !group || !API_VERSION.test(type.apiVersion)) return exact;
    const { versions = [] } = await this.#getOrEmpty<{ versions?: { groupVersion: string }[] }>(
      `/apis/${group}`,
    );
    for (const { groupVersion } of versions) {
      const other = await this.find({ apiVersion: groupVersion, kind: type.kind });
      if (other) return other;
    }
    return undefined;
  }

  forget(apiVersion: string): void {
    this.#known.delete(apiVersion);
  }

  #load(apiVersion: string): Promise<void> {
    const loading = this.#loading.get(apiVersion) ?? this.#getOrEmpty<ResourceList>(pathOfApi(apiVersion))
      .then(({ resources = [] }) => {
        const kinds = resources.filter(({ name }) => !name.includes("/")).map((
          { name, kind, namespaced },
        ): ApiResource => ({
          apiVersion,
          kind,
          plural: name,
          namespaced,
        }));
        if (kinds.length > 0) this.#known.set(apiVersion, new Map(kinds.map((found) => [found.kind, found])));
        else this.forget(apiVersion);
      })
      .finally(() => this.#loading.delete(apiVersion));
    this.#loading.set(apiVersion, loading);
    return loading;
  }

  async #getOrEmpty<T>(path: string): Promise<Partial<T>> {
    try {
      return await this.#get(path) as T;
    } catch (error) {
      if (hasCode(error, 404)) return {};
      throw error;
    }
  }
}
