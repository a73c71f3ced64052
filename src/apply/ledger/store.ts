import * as v from "valibot";
import { type Ledger, ledger, LEDGER_KEY, LEDGER_LABEL, LEDGER_VERSION } from "../../api/ledger.ts";
import { CONFIG_MAP, describeRef, groupKindOf, type KubeObject, type ObjectRef } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { isNewer, watch } from "../../kube/watch.ts";
import { ReconcileError } from "../failure.ts";

const storedLedger = v.pipe(v.string(), v.parseJson(), ledger);

function getConfigMapName(ownerId: string): string {
  return `ledger-${ownerId}`;
}

function serializeLedger(unsaved: Ledger): string {
  return JSON.stringify(v.parse(ledger, unsaved));
}

/** The ledgers in the agent's namespace, one ConfigMap an owner. */
export class LedgerStore {
  /** Resolves once all are known. */
  readonly listed: Promise<void>;
  readonly namespace: string;
  /** By ConfigMap name. One with no `ledger` cannot be read, and is never written or deleted. */
  readonly #stored = new Map<string, { version?: string; ledger?: Ledger }>();
  /** The readable ones, by `describeRef` of their owner. */
  readonly #byOwner = new Map<string, Ledger[]>();

  /** `onChange` receives each ledger that another process wrote or deleted. */
  constructor(
    client: KubeClient,
    namespace: string,
    onChange: (ledger: Ledger) => void,
    signal: AbortSignal,
  ) {
    this.namespace = namespace;
    const listed = Promise.withResolvers<void>();
    void watch(client, { ...CONFIG_MAP, namespace: this.namespace, labelSelector: LEDGER_LABEL }, {
      changed: (object, origin) => {
        const before = this.#stored.get(object.metadata.name);
        const version = object.metadata.resourceVersion;
        if (version === before?.version || (origin === "event" && !isNewer(version, before?.version))) return;
        const read = this.#cache(object);
        if (read) onChange(read);
      },
      deleted: ({ name }, last) => {
        const before = this.#stored.get(name);
        if (last && isNewer(before?.version, last.metadata.resourceVersion)) return;
        this.#evict(name);
        if (before?.ledger) onChange(before.ledger);
      },
      listed: listed.resolve,
    }, signal).then(listed.resolve);
    this.listed = listed.promise;
  }

  get(ownerId: string): Ledger | undefined {
    const stored = this.#stored.get(getConfigMapName(ownerId));
    if (!stored || stored.ledger) return stored?.ledger;
    throw new ReconcileError(
      "LedgerUnreadable",
      `${describeRef(this.#getRef(ownerId))} is damaged or newer than version ${LEDGER_VERSION}, ` +
        "and is left untouched: upgrade the agent, or delete it to start a new one",
    );
  }

  /** More than one when the owner was recreated for another cluster. */
  listByOwner(owner: ObjectRef): readonly Ledger[] {
    return this.#byOwner.get(describeRef(owner)) ?? [];
  }

  /** Returns every readable ledger. */
  list(): IteratorObject<Ledger> {
    return this.#byOwner.values().flatMap((ledgers) => ledgers);
  }

  /** Writes only if something differs. A kind that another agent has added since `read` stays, or its objects would. */
  async save(client: KubeClient, read: Ledger, changes: Partial<Ledger> = {}): Promise<Ledger> {
    const { kinds = read.kinds } = changes;
    const known = new Set([...read.kinds, ...kinds].map(groupKindOf));
    const current = this.get(read.ownerId);
    const added = current?.kinds.filter((kind) => !known.has(groupKindOf(kind))) ?? [];
    const next = { ...read, ...changes, kinds: [...kinds, ...added] };
    const text = serializeLedger(next);
    if (client.dryRun || text === JSON.stringify(current)) return next;
    const ref = this.#getRef(next.ownerId);
    const { name, namespace } = ref;
    // The watch may not yet show that a newer agent has written it. Version 1 only creates.
    const resourceVersion = this.#stored.get(name)?.version ?? "1";
    const metadata = { name, namespace, resourceVersion, labels: { [LEDGER_LABEL]: next.owner.kind } };
    try {
      this.#cache(
        await client.apply({ ...CONFIG_MAP, metadata, data: { [LEDGER_KEY]: text } }, { force: true }),
      );
      return next;
    } catch (error) {
      const live = hasCode(error, 409) && await client.get(ref);
      if (!live || live.metadata.resourceVersion === resourceVersion) throw error;
      this.#cache(live);
      return await this.save(client, next);
    }
  }

  /** False if it has changed since `expected` was read: it may now name more to clean up, or be a newer agent's. */
  async remove(client: KubeClient, expected: Ledger): Promise<boolean> {
    const ref = this.#getRef(expected.ownerId);
    const stored = this.#stored.get(ref.name);
    if (!stored) return true;
    if (JSON.stringify(stored.ledger) !== serializeLedger(expected)) return false;
    try {
      await client.delete(ref, { resourceVersion: stored.version });
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      const live = await client.get(ref);
      if (live) {
        if (live.metadata.resourceVersion === stored.version) throw error;
        this.#cache(live);
        return false;
      }
    }
    this.#evict(ref.name);
    return true;
  }

  #getRef(ownerId: string): ObjectRef {
    return { ...CONFIG_MAP, namespace: this.namespace, name: getConfigMapName(ownerId) };
  }

  #cache({ metadata, data }: KubeObject): Ledger | undefined {
    const parsed = v.safeParse(storedLedger, (data as Record<string, string> | undefined)?.[LEDGER_KEY]);
    const read = parsed.success && getConfigMapName(parsed.output.ownerId) === metadata.name
      ? parsed.output
      : undefined;
    this.#evict(metadata.name);
    this.#stored.set(metadata.name, { version: metadata.resourceVersion, ledger: read });
    if (read) this.#byOwner.set(describeRef(read.owner), [...this.listByOwner(read.owner), read]);
    return read;
  }

  #evict(name: string): void {
    const gone = this.#stored.get(name)?.ledger;
    this.#stored.delete(name);
    if (!gone) return;
    const others = this.listByOwner(gone.owner).filter((other) => other !== gone);
    if (others.length > 0) this.#byOwner.set(describeRef(gone.owner), others);
    else this.#byOwner.delete(describeRef(gone.owner));
  }
}
