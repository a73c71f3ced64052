/** Times every contender alike: by a metadata-only watch, and then a check of the content, off the clock. */
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { describeRef, type KubeObject, refOf } from "../../../src/api/object.ts";
import { type BareClient, collectionPath, inParallel } from "./bare-client.ts";
import { PATIENCE_MS, Watch } from "./watch.ts";

export type Outcome = "present" | "absent";

function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

function byKind(objects: KubeObject[]): [string, KubeObject[]][] {
  return [...Map.groupBy(objects, ({ kind }) => kind)];
}

/** How the cluster differs from the outcome, if it does. */
async function findDifference(
  client: BareClient,
  objects: KubeObject[],
  outcome: Outcome,
): Promise<string | undefined> {
  let difference: string | undefined;
  await inParallel(byKind(objects), async ([, wanted]) => {
    const first = wanted[0]!;
    const alone = wanted.length === 1 ? first.metadata.namespace : undefined;
    const { items } = await client.json<{ items: KubeObject[] }>(collectionPath(first, alone));
    const live = new Map(items.map((item) => [keyOf(item), item]));
    for (const object of wanted) {
      const found = live.get(keyOf(object));
      const right = outcome === "absent" ? !found : found && isDeepStrictEqual(found.data, object.data);
      if (!right) difference ??= `${describeRef(refOf(object))} is ${found ? "not as wanted" : "missing"}`;
    }
  });
  return difference;
}

export async function verify(client: BareClient, objects: KubeObject[]): Promise<void> {
  const difference = await findDifference(client, objects, "present");
  if (difference) throw new Error(`Wrong result: ${difference}`);
}

export class Observer implements Disposable {
  readonly #watches = new Map<string, Watch>();

  constructor(private readonly client: BareClient) {}

  /** Milliseconds from the start of `act` until it has returned and all the objects have reached the outcome. */
  async time(objects: KubeObject[], outcome: Outcome, act: () => Promise<unknown>): Promise<number> {
    const kinds = byKind(objects);
    for (const [kind, [first]] of kinds) {
      if (!this.#watches.has(kind)) this.#watches.set(kind, await Watch.open(this.client, first!));
    }
    using listening = new DisposableStack();
    let endedAt = 0;
    const seen = kinds.map(([kind, wanted]) => {
      const watch = this.#watches.get(kind)!;
      const keys = new Set(wanted.map(keyOf));
      const pending = new Set(keys);
      const stamp = ({ object }: { object: KubeObject }): void => {
        if (keys.has(keyOf(object))) endedAt = performance.now();
      };
      watch.listeners.add(stamp);
      listening.defer(() => watch.listeners.delete(stamp));
      return watch.until(({ type, object }) => {
        if ((type === "DELETED") === (outcome === "absent")) pending.delete(keyOf(object));
        return pending.size === 0;
      }, () => `${pending.size} of ${keys.size} objects of kind ${kind} to be ${outcome}`);
    });

    const startedAt = performance.now();
    await Promise.all([...seen, act().then(() => endedAt = performance.now())]);
    // A contender may touch an object before it writes the content: then its later writes are on the clock.
    while (true) {
      const difference = await findDifference(this.client, objects, outcome);
      if (!difference) return endedAt - startedAt;
      if (performance.now() - endedAt > PATIENCE_MS) throw new Error(`Wrong result: ${difference}`);
      await sleep(1000);
    }
  }

  [Symbol.dispose](): void {
    for (const watch of this.#watches.values()) watch[Symbol.dispose]();
  }
}
