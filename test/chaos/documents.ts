/** A world as the YAML that a user would write. */
import { clusterOf, placementOf } from "../support/hub.ts";
import { bundle, clusterFanout, configMap, copyOf, fanout, object, secret } from "../support/objects.ts";
import { type LiveObject, namespace } from "../support/site.ts";
import { APPS, HOME, KINDS, type Owner, secretValue, SYSTEM, type World } from "./model.ts";

export const CLUSTER = "shop";
/** On a Placement's ConfigMaps: the editions of the Placement and of the Cluster that they came from. */
export const EDITIONS = "chaos.test/editions";
export const HUB_SECRET = "key";

type Item = Record<string, unknown>;

/** By `Kind/name`, in an order in which they can be applied. */
export function documentsOf(world: World): Map<string, LiveObject> {
  const { cluster, keyEdition } = world;
  const documents: LiveObject[] = [
    object("", "HubSecret", HUB_SECRET, { value: secretValue(keyEdition) }),
    clusterOf(CLUSTER, { ring: cluster.ring }, { values: { edition: `${cluster.edition}` } }),
    ...Object.entries(world.namespaces).flatMap(([name, labels]) =>
      labels === "Terminating" ? [] : [namespace(name, labels)]
    ),
    ...Object.entries(world.sources).map(([name, source]) => sourceOf(name, source)),
    ...Object.entries(world.owners).map(([name, spec]) => ownerOf(name, spec)),
  ];
  return new Map(documents.map((document) => [`${document.kind}/${document.metadata.name}`, document]));
}

function sourceOf(name: string, { edition, selected }: World["sources"][string]): LiveObject {
  const [owner, suffix] = name.split("-");
  const data = { value: secretValue(edition) };
  if (suffix === "manifests") {
    const manifest = object("v1", "Secret", `${owner}-secret`, { stringData: data });
    return secret(`${SYSTEM}/${name}`, { "secret.yaml": JSON.stringify(manifest) });
  }
  return secret(`${HOME}/${name}`, data, { metadata: { labels: selected ? { for: owner } : {} } });
}

function ownerOf(name: string, spec: Owner): LiveObject {
  switch (KINDS[name]!) {
    case "ClusterFanout":
      return clusterFanout(name, { ...selectorsOf(spec), resources: fanOutItems(name, spec) });
    case "Fanout":
      return fanout(`${HOME}/${name}`, { ...selectorsOf(spec), resources: fanOutItems(name, spec) });
    case "Bundle":
      return bundle(name, {
        targetNamespace: APPS,
        resources: ["base", ...spec.items].filter((item) => item !== "secret")
          .map((item) => ({ manifest: configMap(`${name}-${item}`, { value: `${spec.edition}` }) })),
        secretRefs: spec.items.includes("secret") ? [{ name: `${name}-manifests` }] : undefined,
      });
    case "Placement":
      return placementOf(name, {
        ...name === "canary" && { clusterSelectors: [{ matchLabels: { ring: "canary" } }] },
        targetNamespace: APPS,
        secrets: [HUB_SECRET],
        resources: placementItems(name, spec),
      });
  }
}

function selectorsOf({ selectors }: Owner): Item {
  return {
    namespaceSelectors: selectors.map(({ key, values }) =>
      values.length === 1
        ? { matchLabels: { [key]: values[0] } }
        : { matchExpressions: [{ key, operator: "In", values }] }
    ),
  };
}

function fanOutItems(name: string, { items, edition }: Owner): Item[] {
  const all: Record<string, Item> = {
    required: copyOf(secret(`${HOME}/required`), { as: `${name}-required` }),
    optional: copyOf(secret(`${HOME}/optional`), { as: `${name}-optional`, optional: true }),
    selected: copyOf(secret(`${HOME}/any`), { name: undefined, selector: { matchLabels: { for: name } } }),
    manifest: { manifest: configMap(`${name}-manifest`, { value: `${edition}` }) },
    template: {
      template: configMap(`${name}-template`, {
        value: "${{ namespace.name }} ${{ namespace.labels.tier }}",
      }),
    },
  };
  return items.map((item) => all[item]!);
}

function placementItems(name: string, spec: Owner): Item[] {
  const own = secret(`${APPS}/${name}-secret`, { value: secretValue(spec.edition) });
  const value = `${spec.edition} \${{ cluster.values.edition }}`;
  const metadata = { annotations: { [EDITIONS]: value } };
  const special: Record<string, Item> = {
    key: {
      template: object("v1", "Secret", `${name}-key`, {
        stringData: { value: `\${{ secrets["${HUB_SECRET}"] }}` },
      }),
    },
    fanout: { manifest: clusterFanout(`${name}-fanout`, { ...selectorsOf(spec), resources: [copyOf(own)] }) },
  };
  return [
    { manifest: own },
    ...["base", ...spec.items].map((item) =>
      special[item] ?? { template: configMap(`${name}-${item}`, { value }, { metadata }) }
    ),
  ];
}
