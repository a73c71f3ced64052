/** What has been asked for, and which objects that calls for. It imports nothing: the manual is its only source. */

export type Labels = Record<string, string>;
/** Matches a namespace whose label `key` has one of `values`. */
export type Selector = { key: string; values: string[] };

export interface Owner {
  /** Grows with every edit, anywhere in the world, and shows in what the owner makes. */
  edition: number;
  items: string[];
  selectors: Selector[];
}

export interface World {
  edition: number;
  namespaces: Record<string, Labels | "Terminating">;
  /** The Secrets that owners read. */
  sources: Record<string, { edition: number; selected: boolean }>;
  owners: Record<string, Owner>;
  /** The hub's record of the cluster, and its write-only secret. */
  cluster: { edition: number; ring: string };
  keyEdition: number;
}

export const KINDS: Record<string, "ClusterFanout" | "Fanout" | "Bundle" | "Placement"> = {
  wide: "ClusterFanout",
  broad: "ClusterFanout",
  tenant: "Fanout",
  local: "Bundle",
  nearby: "Bundle",
  fleet: "Placement",
  canary: "Placement",
};

const FAN_OUT_ITEMS = ["required", "optional", "selected", "manifest", "template"];
export const ITEMS = {
  ClusterFanout: FAN_OUT_ITEMS,
  Fanout: FAN_OUT_ITEMS,
  Bundle: ["one", "two", "three", "secret"],
  Placement: ["one", "two", "key", "fanout"],
};

export const NAMESPACES = ["n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7"];
/** Holds the sources and the Fanout. No selector matches it. */
export const HOME = "home";
/** Where Bundles and Placements put their objects. */
export const APPS = "apps";
export const SYSTEM = "farspoke-system";
export const TENANT_LABEL = "farspoke.io/tenant";
export const TENANT = "blue";
/** Every Secret value holds this. */
export const PLANTED = "pLaNtEd-7f3a9c1e5b2d8046";

export const secretValue = (edition: number): string => `${PLANTED}-${edition}`;

export interface Wanted {
  owner: string;
  /** Its one data key, `value`. */
  value: string;
}

/** The Placement `canary` selects one ring, and `fleet` every cluster. */
export function activeOwners({ owners, cluster }: World): [string, Owner][] {
  return Object.entries(owners).filter(([name]) => name !== "canary" || cluster.ring === "canary");
}

/** The cluster as it is in `world`, while the last that it heard from the hub is as in `earlier`. */
export function lagging(world: World, earlier: World): World {
  const owners = ({ owners }: World, fromHub: boolean): [string, Owner][] =>
    Object.entries(owners).filter(([name]) => (KINDS[name] === "Placement") === fromHub);
  const { cluster, keyEdition } = earlier;
  return {
    ...world,
    cluster,
    keyEdition,
    owners: Object.fromEntries([...owners(world, false), ...owners(earlier, true)]),
  };
}

/** By `resource/namespace/name`. */
export function wantedObjects(world: World): Map<string, Wanted> {
  const wanted = new Map<string, Wanted>();
  for (const [owner, spec] of activeOwners(world)) {
    const { edition, items } = spec;
    const want = (resource: string, namespace: string, suffix: string, value: string): void =>
      void wanted.set(`${resource}/${namespace}/${owner}-${suffix}`, { owner, value });
    const copy = (namespace: string, suffix: string, name: string): void => {
      const source = world.sources[name];
      if (source) want("secrets", namespace, suffix, secretValue(source.edition));
    };
    const namespaces = selectedNamespaces(world, owner, spec);

    if (KINDS[owner] === "Bundle") {
      for (const item of ["base", ...items]) {
        if (item === "secret") copy(APPS, item, `${owner}-manifests`);
        else want("configmaps", APPS, item, `${edition}`);
      }
    } else if (KINDS[owner] === "Placement") {
      want("secrets", APPS, "secret", secretValue(edition));
      for (const item of ["base", ...items]) {
        if (item === "key") want("secrets", APPS, item, secretValue(world.keyEdition));
        else if (item !== "fanout") want("configmaps", APPS, item, `${edition} ${world.cluster.edition}`);
        else for (const [name] of namespaces) want("secrets", name, "secret", secretValue(edition));
      }
    } else {
      for (const [name, labels] of namespaces) {
        if (items.includes("required")) copy(name, "required", "required");
        if (items.includes("optional")) copy(name, "optional", "optional");
        if (items.includes("manifest")) want("configmaps", name, "manifest", `${edition}`);
        if (items.includes("template")) want("configmaps", name, "template", `${name} ${labels.tier}`);
        for (const suffix of items.includes("selected") ? ["one", "two"] : []) {
          if (world.sources[`${owner}-${suffix}`]?.selected) copy(name, suffix, `${owner}-${suffix}`);
        }
      }
    }
  }
  return wanted;
}

/** The Farspoke resources that should be on the cluster, by `resource/namespace/name`, each with its owner. */
export function wantedResources(world: World): Map<string, string> {
  const places = {
    ClusterFanout: "clusterfanouts/",
    Fanout: `fanouts/${HOME}`,
    Bundle: `bundles/${SYSTEM}`,
    Placement: `bundles/${SYSTEM}`,
  };
  const wanted = new Map<string, string>();
  for (const [owner, { items }] of activeOwners(world)) {
    wanted.set(`${places[KINDS[owner]!]}/${owner}`, owner);
    if (items.includes("fanout")) wanted.set(`${places.ClusterFanout}/${owner}-fanout`, owner);
  }
  return wanted;
}

function selectedNamespaces(world: World, owner: string, { selectors }: Owner): [string, Labels][] {
  return Object.entries(world.namespaces).filter((entry): entry is [string, Labels] => {
    const [, labels] = entry;
    if (labels === "Terminating") return false;
    if (KINDS[owner] === "Fanout" && labels[TENANT_LABEL] !== TENANT) return false;
    return selectors.some(({ key, values }) => values.includes(labels[key] ?? ""));
  });
}
