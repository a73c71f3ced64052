/** Another tool on the cluster: it damages Farspoke's objects, and makes objects of its own in their way. */
import { randomUUID } from "node:crypto";
import { hasCode } from "../../src/kube/errors.ts";
import { base64, object } from "../support/objects.ts";
import type { LiveObject, Site } from "../support/site.ts";
import type { Violation } from "./history.ts";
import { APPS, NAMESPACES, wantedObjects, type World } from "./model.ts";
import { persistently } from "./operator.ts";
import type { Random } from "./random.ts";

const TOKEN = "chaos.test/foreign";
/** A Placement's own Secret is the source of its ClusterFanout, which would rightly copy a foreign one. */
const FANNED_OUT = new RegExp(`^secrets/${APPS}/(fleet|canary)-secret$`);

function objectAt(id: string, fields: Record<string, unknown> = {}): LiveObject {
  const [resource, ...path] = id.split("/");
  return object("v1", resource === "secrets" ? "Secret" : "ConfigMap", path.join("/"), fields);
}

/** For a write that lost a race with the agent, or whose namespace is going. */
function unlessBeaten(error: unknown): undefined {
  if (!hasCode(error, 403, 404, 409)) throw error;
}

export class Neighbour {
  /** Its objects as it made them, by `resource/namespace/name`. */
  readonly own = new Map<string, LiveObject>();
  /** Farspoke's objects that it deleted in this round. */
  readonly deleted = new Set<string>();
  readonly #violations: Violation[] = [];

  constructor(private readonly site: Site) {}

  beginRound(sweptNamespaces: string[]): void {
    this.deleted.clear();
    for (const id of this.own.keys()) if (sweptNamespaces.includes(id.split("/")[1]!)) this.own.delete(id);
  }

  async drift(world: World, random: Random): Promise<string> {
    const id = this.#pickWanted(world, random);
    const how = random.pick(["overwrite", "empty", "delete"]);
    if (!id) return "nothing";
    if (how === "delete") await this.#delete(id);
    else {
      const data = how === "empty" ? null : { value: base64("drift") };
      await persistently(() => this.site.patch(objectAt(id), { data }).catch(unlessBeaten));
    }
    return `${how} ${id}`;
  }

  /** Takes the name of a wanted object, if it is quicker than the repair. */
  async squat(world: World, random: Random): Promise<string> {
    const id = this.#pickWanted(world, random);
    if (!id) return "nothing";
    await this.#delete(id);
    return await this.#create(id, {});
  }

  /** Copies a managed object, with all of its labels and annotations, to where it is not wanted now. */
  async imitate(world: World, random: Random): Promise<string> {
    const id = this.#pickWanted(world, random);
    const original = id && await persistently(() => this.site.find(objectAt(id)));
    if (!original) return "nothing";
    const [resource, , name] = id.split("/");
    const elsewhere = [APPS, ...NAMESPACES].filter((other) => other !== original.metadata.namespace);
    const { labels, annotations } = original.metadata;
    return `${id} as ${await this.#create(`${resource}/${random.pick(elsewhere)}/${name}`, {
      labels,
      annotations,
    })}`;
  }

  /** Deletes its oldest object. */
  async leave(): Promise<string> {
    const [id] = this.own.keys();
    if (!id) return "nothing";
    await this.#inspect(id);
    this.own.delete(id);
    await this.#delete(id);
    return id;
  }

  async violations(): Promise<Violation[]> {
    for (const id of this.own.keys()) await this.#inspect(id);
    return this.#violations.splice(0);
  }

  /** Any change to an object moves its resource version. */
  async #inspect(id: string): Promise<void> {
    const live = await persistently(() => this.site.find(objectAt(id)));
    if (live?.metadata.resourceVersion === this.own.get(id)!.metadata.resourceVersion) return;
    const evidence = `${id} ${live ? `is now ${JSON.stringify(live.metadata)}` : "is gone"}`;
    this.#violations.push({ invariant: "no foreign object is changed", evidence });
  }

  #pickWanted(world: World, random: Random): string | undefined {
    const id = random.pick([undefined, ...wantedObjects(world).keys()]);
    return id && !this.own.has(id) ? id : undefined;
  }

  async #delete(id: string): Promise<void> {
    this.deleted.add(id);
    await persistently(() => this.site.delete(objectAt(id)));
  }

  async #create(id: string, { labels, annotations }: Partial<LiveObject["metadata"]>): Promise<string> {
    if (FANNED_OUT.test(id)) return "nothing";
    const token = randomUUID();
    const metadata = { labels, annotations: { ...annotations, [TOKEN]: token } };
    const wanted = objectAt(id, { metadata, data: { value: base64("foreign") } });
    // After a lost answer, the token tells its own object from the agent's.
    const live = await persistently(async () =>
      await this.site.client.create(wanted).catch(unlessBeaten) ?? await this.site.find(wanted)
    );
    if (live?.metadata.annotations?.[TOKEN] !== token) return `${id}, which it did not get`;
    this.own.set(id, live);
    return id;
  }
}
