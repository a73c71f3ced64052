/** Turns `-f` input into the Clusters and Placements that a hub takes. */
import { resolve } from "node:path";
import { type Cluster, cluster } from "../../api/cluster.ts";
import { dnsLabel } from "../../api/fields.ts";
import type { RouteInput } from "../../api/hub-api.ts";
import { API_VERSION } from "../../api/names.ts";
import { describeRef, refOf } from "../../api/object.ts";
import { authoredPlacement, type Placement, placement } from "../../api/placement.ts";
import { type Origin, readObjects, type SourcedObject } from "../../manifest/read.ts";
import { parseSelector } from "../../manifest/selector.ts";
import { validate } from "../../manifest/validate.ts";
import { CliError } from "../frame/errors.ts";
import { readInputs } from "../frame/files.ts";
import type { InputFlags } from "./input-flags.ts";
import { compileItems, inlineFiles, type SourcedItem, wrapManifests } from "./items.ts";
import { isHubKind, placeOf } from "./origin.ts";

export interface SourcedPlacement {
  placement: Placement;
  /** `spec.resources`, each with where it was written. */
  items: SourcedItem[];
}

export interface FleetInput {
  clusters: Cluster[];
  placements: SourcedPlacement[];
}

/** Keeps wrapped Placements out of reach of a directory's `--prune`. */
const WRAPPED_SET = "wrapped";

export async function readApplyRequest(
  flags: InputFlags & { set?: string; prune?: boolean },
): Promise<RouteInput<"apply">> {
  const wrapped = flags.name !== undefined;
  if (wrapped && !flags.selector && !flags.allClusters) {
    throw new CliError(
      "--name needs to know which clusters get the Placement",
      "Add --selector region=eu, or --all-clusters.",
    );
  }
  const { clusters, placements } = await readFleet(flags);
  // Objects that leave a wrapped Placement are pruned in any case, and it has no siblings.
  const pruning = wrapped ? { set: WRAPPED_SET } : { set: flags.set, prune: flags.prune };
  return { clusters, placements: placements.map(({ placement }) => placement), ...pruning };
}

export async function readFleet(flags: InputFlags): Promise<FleetInput> {
  const files = (await readInputs(flags.file)).map((input) => ({
    input,
    objects: readObjects(input.bytes, input.source),
  }));
  const objects = files.flatMap((file) => file.objects);
  if (objects.length === 0) {
    const where = files.map(({ input }) => input.source).join(", ");
    throw new CliError(
      `There is no object in ${where}`,
      "Check the path, or the command that made the input. Nothing was changed.",
    );
  }
  if (flags.name !== undefined) return { clusters: [], placements: [wrap(flags.name, objects, flags)] };
  if (flags.selector !== undefined || flags.allClusters || flags.namespace !== undefined) {
    throw new CliError(
      "--selector, --all-clusters and --namespace go with --name",
      "Add --name, or set them in the Placement.",
    );
  }

  const fleet: FleetInput = { clusters: [], placements: [] };
  const inlined = new Set<string>();
  const places = new Map<string, Origin>();
  for (const { input, objects } of files) {
    for (const found of objects.filter(isHubKind)) {
      if (found.object.kind === "Cluster") fleet.clusters.push(validate(cluster, found.object, found));
      else {
        const authored = validate(authoredPlacement, found.object, found);
        const items = await inlineFiles(authored, found, input.directory, inlined);
        fleet.placements.push(withItems(authored, items, found));
      }
      const name = describeRef(refOf(found.object));
      const earlier = places.get(name);
      if (earlier) {
        throw new CliError(
          `${placeOf(found)}: ${name} is also at ${placeOf(earlier)}`,
          "Keep one of the two.",
        );
      }
      places.set(name, found);
    }
  }
  const stray = objects.find((found) => !isHubKind(found) && !inlined.has(resolve(found.source)));
  if (stray) {
    throw new CliError(
      `${
        placeOf(stray)
      }: ${stray.object.apiVersion} ${stray.object.kind} is not a ${API_VERSION} Placement or Cluster`,
      "Wrap plain manifests with --name and --selector, or list their files in a Placement's resources as file: GLOB. " +
        "For one cluster and no hub, use kubectl apply.",
    );
  }
  return fleet;
}

function wrap(name: string, objects: SourcedObject[], { selector, namespace }: InputFlags): SourcedPlacement {
  const spec = {
    ...selector === undefined ? { allClusters: true } : { clusterSelectors: [parseSelector(selector)] },
    ...namespace !== undefined && { targetNamespace: validate(dnsLabel, namespace, "--namespace") },
  };
  const head = {
    apiVersion: API_VERSION,
    kind: "Placement",
    metadata: { name: validate(dnsLabel, name, "--name") },
  };
  return withItems({ ...head, spec }, wrapManifests(objects), `Placement/${name}`);
}

function withItems(
  document: { spec: object },
  items: SourcedItem[],
  origin: Origin | string,
): SourcedPlacement {
  // A template that cannot compile fails here, and not on the clusters.
  compileItems(items);
  const spec = { ...document.spec, resources: items.map(({ item }) => item) };
  return { placement: validate(placement, { ...document, spec }, origin), items };
}
