import { describeRef, type KubeObject, type ObjectRef, refOf } from "../../api/object.ts";
import type { Occurrence, Reporter } from "../../api/report.ts";
import type { JournalEntry, ResourceName, ResourceStatus } from "../../api/wire.ts";
import { bounded, standingOf } from "./health.ts";
import { isMarked } from "./marks.ts";

/** How many entries are kept for a journal that is not open yet. */
const MAX_EARLY_ENTRIES = 1000;

export interface Observer {
  entry(entry: JournalEntry): void;
  /** A resource changed or went; without one, the first listing is complete. */
  resource(name?: ResourceName): void;
  /** A Bundle that a hub delivered changed; without `bundle`, it went or lost its mark. */
  delivered(name: string, bundle?: KubeObject): void;
}

/** What the controllers have reported, kept from the start because the rest of the link loads later, or never. */
export class Observations implements Reporter {
  /** By `describeRef`. Delivered Bundles are not among them. */
  readonly resources: Map<string, ResourceStatus> = new Map();
  listed = false;

  readonly #namespace: string;
  readonly #early: JournalEntry[] = [];
  #dropped = 0;
  #observer: Observer | undefined;

  constructor(namespace: string) {
    this.#namespace = namespace;
  }

  observe(observer: Observer): void {
    this.#observer = observer;
    if (this.#dropped > 0) {
      const message = `${this.#dropped} entries were lost before the journal could be opened`;
      observer.entry({ at: this.#early[0]!.at, type: "Warning", reason: "JournalGap", message });
      this.#dropped = 0;
    }
    for (const entry of this.#early.splice(0)) observer.entry(entry);
  }

  /** New controllers are about to list everything again. */
  reset(): void {
    this.resources.clear();
    this.listed = false;
  }

  record({ resource, type, ...problem }: Occurrence): void {
    const entry = { at: Math.max(0, Date.now()), resource: nameOf(resource), type, ...bounded(problem) };
    if (this.#observer) this.#observer.entry(entry);
    else if (this.#early.push(entry) > MAX_EARLY_ENTRIES) this.#dropped += this.#early.splice(0, 1).length;
  }

  resourceChanged(resource: KubeObject): void {
    const name = nameOf(refOf(resource));
    const delivered = this.#mayBeDelivered(name) && isMarked(resource);
    if (this.#mayBeDelivered(name)) this.#observer?.delivered(name.name, delivered ? resource : undefined);
    if (delivered) this.resources.delete(describeRef(name));
    else this.resources.set(describeRef(name), { ...name, ...standingOf(resource).health });
    this.#observer?.resource(name);
  }

  resourceDeleted(resource: ObjectRef): void {
    if (this.#mayBeDelivered(resource)) this.#observer?.delivered(resource.name);
    this.resources.delete(describeRef(resource));
    this.#observer?.resource(nameOf(resource));
  }

  resourcesListed(): void {
    this.listed = true;
    this.#observer?.resource();
  }

  #mayBeDelivered({ kind, namespace }: ResourceName): boolean {
    return kind === "Bundle" && namespace === this.#namespace;
  }
}

function nameOf({ kind, namespace, name }: ObjectRef): ResourceName {
  return { kind, namespace, name };
}
