/** Expands Placements as an agent would. */
import process from "node:process";
import type { KubeObject } from "../../api/object.ts";
import { plural } from "../../api/wording.ts";
import { ManifestError } from "../../manifest/errors.ts";

import { maskSecrets } from "../../manifest/mask.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { matchesAnySelector } from "../../manifest/selector.ts";
import { Budget } from "../../manifest/template.ts";
import { CliError, EXIT } from "../frame/errors.ts";
import { type OutputFormat, printList } from "../frame/output.ts";
import { note } from "../frame/terminal.ts";
import type { SourcedPlacement } from "./documents.ts";
import { at, compileItems } from "./items.ts";
import { readsLookups, resolveLookups } from "./lookups.ts";
import { placeOf } from "./origin.ts";
import type { RenderScope } from "./scopes.ts";

interface Renderer {
  name: string;
  selects(scope: RenderScope): boolean;
  /** Throws `ManifestError`. */
  render(scope: RenderScope): KubeObject[];
}

function rendererOf(
  { placement: { metadata, spec }, items }: SourcedPlacement,
  live: KubeObject[] | undefined,
): Renderer {
  const blind = live === undefined && (spec.lookups ?? []).length > 0;
  const compiled = compileItems(items.filter(({ item, origin }) => {
    if (!blind || !readsLookups(item)) return true;
    note(`${placeOf(origin)}: left out, since it reads live objects: give them with --lookups`, "yellow");
    return false;
  }));
  const secrets = Object.fromEntries((spec.secrets ?? []).map((name) => [name, `(secret ${name})`]));
  return {
    name: metadata.name,
    selects: ({ cluster, standIn }) =>
      standIn || !spec.clusterSelectors || matchesAnySelector(spec.clusterSelectors, cluster.labels),
    render({ cluster, secrets: set }: RenderScope): KubeObject[] {
      const unset = set && spec.secrets?.find((name) => !set.includes(name));
      if (unset) throw new ManifestError(`the secret ${unset} is not set: see "farspoke secret set"`);
      const scope = { cluster, secrets, lookups: live ? resolveLookups(spec.lookups ?? [], live) : {} };
      const budget = new Budget();
      return compiled.flatMap(({ origin, expand }) =>
        at(origin, () => expand(scope, budget).map((object) => prepareObject(object, spec)))
      );
    },
  };
}

export function renderFor(
  placements: SourcedPlacement[],
  scope: RenderScope,
  { live, showSecrets }: { live?: KubeObject[]; showSecrets?: boolean },
): unknown[] {
  const objects = placements.map((placement) => rendererOf(placement, live)).flatMap((renderer) => {
    if (!renderer.selects(scope)) {
      note(`Placement ${renderer.name} does not select ${scope.cluster.name}`, "dim");
      return [];
    }
    try {
      return renderer.render(scope);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      const hint = scope.standIn
        ? "Mend the template, or give the values that it reads with --values or --cluster."
        : `Mend the template, or give the Cluster ${scope.cluster.name} what it reads.`;
      throw new CliError(error.message, hint, { exitCode: EXIT.negative });
    }
  });
  return showSecrets ? objects : maskSecrets(objects, () => "(hidden)");
}

/** Renders every Placement for every cluster that it selects, and lists the failures. */
export async function checkAll(
  placements: SourcedPlacement[],
  scopes: RenderScope[],
  live: KubeObject[] | undefined,
  output: OutputFormat | undefined,
): Promise<void> {
  const failures: { cluster: string; placement: string; message: string }[] = [];
  // Manifests are the same on every cluster, and were checked as they were read.
  const templates = placements.map(({ placement, items }) => ({
    placement,
    items: items.filter(({ item }) => item.template),
  }));
  for (const renderer of templates.map((placement) => rendererOf(placement, live))) {
    for (const scope of scopes.filter(renderer.selects)) {
      try {
        renderer.render(scope);
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
        failures.push({ cluster: scope.cluster.name, placement: renderer.name, message: error.message });
      }
    }
  }
  await printList(failures, output, {
    none: `No failure in ${plural(placements.length, "Placement")} on ${plural(scopes.length, "cluster")}.`,
    header: ["CLUSTER", "PLACEMENT", "FAILURE"],
    row: ({ cluster, placement, message }) => [cluster, placement, message],
  });
  if (failures.length > 0) process.exitCode = EXIT.negative;
}
