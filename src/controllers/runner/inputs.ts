import { groupKindOf, type KubeObject, type ObjectRef, type ObjectType } from "../../api/object.ts";
import type { LabelSelector } from "../../api/selector.ts";
import type { ChangeListener, KindWatches } from "../../apply/inventory/kind-watches.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf } from "../../kube/watch.ts";
import { matchesSelector, selectorToString } from "../../manifest/selector.ts";

export interface Selection extends ObjectType {
  namespace?: string;
  /** Unset selects every object. */
  selector?: LabelSelector;
  metadataOnly?: boolean;
}

/** Live reads that also watch what they read. The watch only triggers: it never supplies a value. */
export interface Reader {
  get<T extends KubeObject = KubeObject>(ref: ObjectRef): Promise<T | undefined>;
  list<T extends KubeObject = KubeObject>(selection: Selection): Promise<T[]>;
  /** Watches an object, or with no name every object of a kind, without reading it. */
  watch(ref: ObjectType & Partial<ObjectRef>): Promise<void>;
}

/** Sees each object as it is read, and throws when they add up to too much. */
type Weigh = (object: KubeObject) => void;

/** Small, so that little is read before `Weigh` can refuse it. */
const WEIGHED_PAGE_SIZE = 25;

/** What is read of one kind on one cluster. */
class Interest {
  readonly keys = new Set<string>();
  readonly selections: Selection[] = [];
  readonly subscribed: Promise<() => void>;

  constructor(watches: KindWatches, type: ObjectType, onChange: () => void) {
    const { watch, release } = watches.use(type);
    const listener: ChangeListener = (object) => {
      if (!object || this.#covers(object)) onChange();
    };
    this.subscribed = watch.subscribe(listener).then((unsubscribe) => () => {
      unsubscribe();
      release();
    });
  }

  #covers({ metadata }: KubeObject): boolean {
    return this.keys.has(keyOf(metadata)) ||
      this.selections.some(({ namespace, selector }) =>
        (!namespace || namespace === metadata.namespace) &&
        (!selector || matchesSelector(selector, metadata.labels ?? {}))
      );
  }
}

/** The live objects that one resource depends on: whatever its last round of reads touched. */
export class Inputs {
  readonly #onChange: () => void;
  #interests: Interest[] = [];

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /**
   * Runs a round of reads, which replaces the last round. `reader(watches, client)` reads
   * with `client`, which may impersonate, and is told of changes by the shared `watches` of the same cluster.
   */
  async read<T>(
    round: (reader: (watches: KindWatches, client: KubeClient, weigh?: Weigh) => Reader) => Promise<T>,
  ): Promise<T> {
    const previous = this.#interests;
    const interests: Interest[] = this.#interests = [];
    try {
      return await round((watches, client, weigh) => this.#reader(watches, client, interests, weigh));
    } finally {
      end(previous);
    }
  }

  close(): void {
    end(this.#interests.splice(0));
  }

  #reader(watches: KindWatches, client: KubeClient, interests: Interest[], weigh?: Weigh): Reader {
    const byKind = new Map<string, Interest>();
    const interestIn = async (type: ObjectType): Promise<Interest | undefined> => {
      if (!await client.discovery.find(type)) return undefined;
      let interest = byKind.get(groupKindOf(type));
      if (!interest) {
        byKind.set(groupKindOf(type), interest = new Interest(watches, type, this.#onChange));
        // A round that has already failed and been replaced may still have reads under way.
        if (interests === this.#interests) interests.push(interest);
        else end([interest]);
      }
      await interest.subscribed;
      return interest;
    };
    const watch: Reader["watch"] = async ({ name, ...type }) => {
      const interest = await interestIn(type);
      if (name === undefined) interest?.selections.push(type);
      else interest?.keys.add(keyOf({ namespace: type.namespace, name }));
    };
    return {
      watch,
      async get<T extends KubeObject>(ref: ObjectRef): Promise<T | undefined> {
        await watch(ref);
        const object = await client.get<T>(ref);
        if (object) weigh?.(object);
        return object;
      },
      async list<T extends KubeObject>(selection: Selection): Promise<T[]> {
        const { selector, ...query } = selection;
        const interest = await interestIn(selection);
        // Until the list is known, an object that stops matching could be any of them.
        const everything = { ...selection, selector: undefined };
        interest?.selections.push(everything);
        const narrowed = { ...query, labelSelector: selector && selectorToString(selector) };
        const objects: T[] = [];
        for await (const { items } of client.pages<T>(narrowed, weigh && WEIGHED_PAGE_SIZE)) {
          items.forEach((item) => weigh?.(item));
          objects.push(...items);
        }
        for (const { metadata } of objects) interest?.keys.add(keyOf(metadata));
        Object.assign(everything, { selector });
        return objects;
      },
    };
  }
}

function end(interests: Interest[]): void {
  for (const { subscribed } of interests) void subscribed.then((unsubscribe) => unsubscribe());
}
