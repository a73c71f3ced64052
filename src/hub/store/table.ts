/** Immutable records by name, within an optional scope. A table over a parent holds only its own changes. */
export class Table<T> {
  /** Null marks a record of the parent as deleted. */
  readonly #scopes = new Map<string, Map<string, T | null>>();

  constructor(private readonly parent?: Table<T>) {}

  get(name: string, scope: string = ""): T | undefined {
    const own = this.#scopes.get(scope)?.get(name);
    return own === undefined ? this.parent?.get(name, scope) : own ?? undefined;
  }

  /** Null deletes. */
  set(name: string, record: T | null, scope: string = ""): void {
    let records = this.#scopes.get(scope);
    if (!records) this.#scopes.set(scope, records = new Map());
    if (record !== null || this.parent) records.set(name, record);
    else if (records.delete(name) && records.size === 0) this.#scopes.delete(scope);
  }

  entries(scope: string = ""): [name: string, record: T][] {
    const own = this.#scopes.get(scope);
    const inherited = this.parent?.entries(scope) ?? [];
    if (!own) return inherited;
    const all = inherited.filter(([name]) => !own.has(name));
    for (const [name, record] of own) if (record !== null) all.push([name, record]);
    return all;
  }

  values(scope: string = ""): T[] {
    return this.entries(scope).map(([, record]) => record);
  }

  /** What was set here, and not in the parent. */
  *changes(): Generator<{ scope: string; name: string; record: T | null }> {
    for (const [scope, records] of this.#scopes) {
      for (const [name, record] of records) yield { scope, name, record };
    }
  }

  mergeIntoParent(): void {
    for (const { scope, name, record } of this.changes()) this.parent?.set(name, record, scope);
  }
}
