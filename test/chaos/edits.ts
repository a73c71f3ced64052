/** Random changes to the model's world. Each changes one document, so the cluster passes through the same worlds. */
import {
  ITEMS,
  KINDS,
  type Labels,
  NAMESPACES,
  type Owner,
  type Selector,
  TENANT,
  TENANT_LABEL,
  type World,
} from "./model.ts";
import type { Random } from "./random.ts";

/** Changes `world`, and says how. */
type Edit = (world: World, random: Random) => string;

const LABELS: Record<string, string[]> = { tier: ["a", "b", "c"], zone: ["x", "y"] };
const OWNERS = Object.keys(KINDS);
/** Owners stall without these, so they are edited and never deleted. */
const LASTING_SOURCES = ["required", "local-manifests", "nearby-manifests"];
const SOURCES = [
  ...LASTING_SOURCES,
  "optional",
  ...["wide", "broad", "tenant"].flatMap((owner) => [`${owner}-one`, `${owner}-two`]),
];

function labels(random: Random): Labels {
  return {
    tier: random.pick(LABELS.tier!),
    ...random.chance(70) && { zone: random.pick(LABELS.zone!) },
    ...random.chance(90) && { [TENANT_LABEL]: random.chance(80) ? TENANT : "red" },
  };
}

function selector(random: Random): Selector {
  const [key, values] = random.pick(Object.entries(LABELS));
  return { key, values: [...new Set([random.pick(values), random.pick(values)])] };
}

function owner(name: string, edition: number, random: Random): Owner {
  const items = ITEMS[KINDS[name]!].filter(() => random.chance(75));
  return { edition, items, selectors: [selector(random)] };
}

/** Makes the owner anew if it is missing. */
function editOwner(change: (spec: Owner, name: string, random: Random) => void): Edit {
  return (world, random) => {
    const name = random.pick(OWNERS);
    const spec = world.owners[name];
    if (spec) change(Object.assign(spec, { edition: world.edition }), name, random);
    else world.owners[name] = owner(name, world.edition, random);
    return `${spec ? "" : "create "}${KINDS[name]} ${name} ${JSON.stringify(world.owners[name])}`;
  };
}

export const EDITS: Record<string, { weight: number; edit: Edit }> = {
  "edit source": {
    weight: 6,
    edit(world, random) {
      const name = random.pick(["required", ...SOURCES]);
      world.sources[name] = { edition: world.edition, selected: random.chance(80) };
      return `${name} ${JSON.stringify(world.sources[name])}`;
    },
  },
  "delete source": {
    weight: 1,
    edit(world, random) {
      const name = random.pick(SOURCES.slice(LASTING_SOURCES.length));
      delete world.sources[name];
      return name;
    },
  },
  "label namespace": {
    weight: 6,
    edit(world, random) {
      const name = random.pick(NAMESPACES);
      if (world.namespaces[name] !== "Terminating") world.namespaces[name] = labels(random);
      return `${name} ${JSON.stringify(world.namespaces[name])}`;
    },
  },
  "delete namespace": {
    weight: 1,
    edit(world, random) {
      const name = random.pick(NAMESPACES);
      world.namespaces[name] &&= "Terminating";
      if (!world.namespaces[name]) delete world.namespaces[name];
      return name;
    },
  },
  "edit selectors": {
    weight: 5,
    edit: editOwner((spec, _name, random) => {
      spec.selectors = [selector(random), ...spec.selectors.slice(0, random.between(0, 1))];
    }),
  },
  "edit items": {
    weight: 5,
    edit: editOwner((spec, name, random) => {
      const item = random.pick(ITEMS[KINDS[name]!]);
      const others = spec.items.filter((other) => other !== item);
      spec.items = random.chance(35) ? others : [item, ...others];
    }),
  },
  "delete owner": {
    weight: 2,
    edit(world, random) {
      const name = random.pick(OWNERS);
      delete world.owners[name];
      return `${KINDS[name]} ${name}`;
    },
  },
  "edit cluster": {
    weight: 3,
    edit(world, random) {
      world.cluster = { edition: world.edition, ring: random.chance(80) ? "canary" : "rest" };
      return JSON.stringify(world.cluster);
    },
  },
  "set hub secret": { weight: 1, edit: (world) => `edition ${world.keyEdition = world.edition}` },
};

export function firstWorld(random: Random): World {
  const each = <T>(names: string[], make: (name: string) => T): Record<string, T> =>
    Object.fromEntries(names.map((name) => [name, make(name)]));
  return {
    edition: 0,
    namespaces: each(NAMESPACES, () => labels(random)),
    sources: each(SOURCES, () => ({ edition: 0, selected: true })),
    owners: each(OWNERS, (name) => owner(name, 0, random)),
    cluster: { edition: 0, ring: "canary" },
    keyEdition: 0,
  };
}
