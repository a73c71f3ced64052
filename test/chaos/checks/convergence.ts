/** How the cluster and the hub differ from the model. */
import { isDeepStrictEqual } from "node:util";
import { base64 } from "../../support/objects.ts";
import type { LiveObject } from "../../support/site.ts";
import { CLUSTER } from "../documents.ts";
import {
  activeOwners,
  APPS,
  KINDS,
  NAMESPACES,
  wantedObjects,
  wantedResources,
  type World,
} from "../model.ts";
import type { Rig } from "../rig.ts";

/** An agent gives a silent watch up well within this. The proxy does not always see it hang up. */
const DEAD_WATCH_MS = 15_000;

/** By `resource/namespace/name`. */
export type Snapshot = Map<string, LiveObject>;

export async function takeSnapshot({ site }: Rig): Promise<Snapshot> {
  const snapshot: Snapshot = new Map();
  for (const kind of ["Secret", "ConfigMap", "ClusterFanout", "Fanout", "Bundle"]) {
    const isCore = ["Secret", "ConfigMap"].includes(kind);
    for (const live of await site.client.list({ apiVersion: isCore ? "v1" : "farspoke.io/v1alpha1", kind })) {
      const { namespace = "", name } = live.metadata;
      if (isCore && ![APPS, ...NAMESPACES].includes(namespace)) continue;
      snapshot.set(`${kind.toLowerCase()}s/${namespace}/${name}`, live);
    }
  }
  return snapshot;
}

export async function differences(
  rig: Rig,
  snapshot: Snapshot,
  world: World,
  foreign: ReadonlyMap<string, unknown>,
): Promise<string[]> {
  const [objects, resources] = [wantedObjects(world), wantedResources(world)];
  const blocked = [...objects].filter(([id]) => foreign.has(id));
  /** A ClusterFanout in a Placement answers only for its copies. */
  const isBlocked = (owner: string, copiesOnly = false): boolean =>
    blocked.some(([id, wanted]) => wanted.owner === owner && !(copiesOnly && id.includes(`/${APPS}/`)));
  const found: string[] = [];

  for (const [id, { value }] of objects) {
    const live = snapshot.get(id);
    const data = { value: id.startsWith("secrets/") ? base64(value) : value };
    if (foreign.has(id) || isDeepStrictEqual(live?.data, data)) continue;
    found.push(
      `${id} ${live ? `holds ${JSON.stringify(live.data)}, not ${JSON.stringify(data)}` : "is missing"}`,
    );
  }
  for (const id of snapshot.keys()) {
    const isGoing = world.namespaces[id.split("/")[1]!] === "Terminating";
    if (!objects.has(id) && !resources.has(id) && !foreign.has(id) && !isGoing) {
      found.push(`${id} is left over`);
    }
  }
  for (const [id, owner] of resources) {
    const { metadata, status } = snapshot.get(id) ?? {} as Partial<LiveObject>;
    const ready = status?.conditions?.find(({ type }: { type: string }) => type === "Ready")?.status;
    const expected = isBlocked(owner, id.endsWith("-fanout")) ? "False" : "True";
    if (ready === expected && status.observedGeneration === metadata?.generation) continue;
    found.push(
      `${id} should be Ready=${expected} at generation ${metadata?.generation}: ${JSON.stringify(status)}`,
    );
  }

  const { state, targets } = await rig.hub.call("getCluster", { name: CLUSTER });
  if (state !== "Online") found.push(`the hub shows the cluster as ${state}`);
  const placements = activeOwners(world).map(([name]) => name).filter((name) => KINDS[name] === "Placement");
  for (const name of new Set([...placements, ...targets.map(({ placement }) => placement)])) {
    const target = targets.find(({ placement }) => placement === name);
    const isCurrent = placements.includes(name) && target &&
      target.deliveredRevision === target.desiredRevision;
    if (isCurrent && (target.state === "Ready") !== isBlocked(name)) continue;
    found.push(`the hub shows the Placement ${name} as ${JSON.stringify(target)}`);
  }

  // Or what it has missed would surface in the next round, and be judged against that round's worlds.
  for (const { name, proxy } of rig.agents) {
    const dead = proxy.openWatches((watch) =>
      rig.swallowed.has(watch) && performance.now() - watch.at < DEAD_WATCH_MS
    );
    found.push(...dead.map(({ path }) => `${name} still trusts a dead watch of ${path}`));
  }
  return found;
}
