/** A Placement's `resources`, from its own text, from `file:` globs, and from plain manifests. */
import { existsSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { ANNOTATION } from "../../api/names.ts";
import { describeRef, refOf } from "../../api/object.ts";
import type { ResourceItem } from "../../api/owner.ts";
import type { AuthoredPlacement } from "../../api/placement.ts";
import { located, ManifestError } from "../../manifest/errors.ts";
import { classifyHook, getConstantAnnotations } from "../../manifest/item-hook.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { type Origin, originAt, placeIn, readObjects, type SourcedObject } from "../../manifest/read.ts";
import { Budget, type CompiledItem, compileItem } from "../../manifest/template.ts";
import { CliError } from "../frame/errors.ts";
import { filesUnder, isDirectory, isManifestName, readInput } from "../frame/files.ts";
import { note } from "../frame/terminal.ts";
import { isHubKind, placeOf } from "./origin.ts";
import { portable } from "./portable.ts";

export interface SourcedItem {
  item: ResourceItem;
  /** Of the manifest or template. */
  origin: Origin;
}

/** Runs `work`, and puts the file and line on a complaint about the object at `origin`. */
export function at<T>(origin: Origin, work: () => T): T {
  return located((path) => placeIn(origin, path[0] === "template" ? path.slice(1) : path), work);
}

/**
 * Validates `item`, and removes server-populated fields from a manifest.
 * @returns The item, or an empty list for a Helm test or delete hook.
 */
function prepareItem(item: ResourceItem, origin: Origin): SourcedItem[] {
  const { manifest, template } = item;
  if (at(origin, () => classifyHook(item)) === "ignored") {
    const { kind, metadata: { name, namespace } } = (manifest ?? template)!;
    const object = describeRef({ kind, namespace: String(namespace ?? ""), name: String(name) });
    const events = getConstantAnnotations(item)[ANNOTATION.helmHook];
    note(`${placeOf(origin)}: ${object} is left out: it is a Helm ${events} hook`, "yellow");
    return [];
  }
  return [{
    item: manifest ? { manifest: at(origin, () => portable(manifest, prepareObject(manifest))) } : item,
    origin,
  }];
}

/** Compiles the items of one Placement within one budget, as an agent does. */
export function compileItems(items: SourcedItem[]): (CompiledItem & { origin: Origin })[] {
  const budget = new Budget();
  return items.map(({ item, origin }) => ({ ...at(origin, () => compileItem(item, budget)), origin }));
}

export function wrapManifests(
  objects: SourcedObject[],
): SourcedItem[] {
  return objects.flatMap((found) => {
    const name = `${placeOf(found)}: ${describeRef(refOf(found.object))}`;
    if (isHubKind(found)) {
      throw new CliError(
        `${name} is for the hub, so it cannot be inside a Placement`,
        "Keep it out of --name and of file: globs.",
      );
    }
    const form = /\.tmpl\.(ya?ml|json)$/i.test(found.source) ? "template" : "manifest";
    return prepareItem({ [form]: found.object }, found);
  });
}

/** The items of a Placement with each `file` replaced by its objects. Adds the files' paths to `inlined`. */
export async function inlineFiles(
  { spec }: AuthoredPlacement,
  origin: Origin,
  directory: string,
  inlined: Set<string>,
): Promise<SourcedItem[]> {
  const items: SourcedItem[][] = [];
  const taken = new Set([resolve(origin.source)]);
  for (const [index, { file: glob, ...item }] of spec.resources.entries()) {
    const path = ["spec", "resources", index];
    if (glob === undefined) {
      items.push(prepareItem(item, originAt(origin, [...path, item.manifest ? "manifest" : "template"])));
      continue;
    }
    const files = (await matching(glob, directory)).filter((file) =>
      resolve(file) !== resolve(origin.source)
    );
    if (files.length === 0) {
      const place = placeIn(origin, [...path, "file"]);
      throw new ManifestError(`"${glob}" matches no file under ${resolve(directory)}`, place);
    }
    for (const file of files.filter((file) => !taken.has(resolve(file)))) {
      taken.add(resolve(file));
      inlined.add(resolve(file));
      const objects = readObjects((await readInput(file)).bytes, file);
      if (objects.length === 0) note(`${file} holds no object`, "yellow");
      items.push(wrapManifests(objects));
    }
  }
  return items.flat();
}

/** A file, the manifests under a directory, or those that a glob matches. */
async function matching(pattern: string, directory: string): Promise<string[]> {
  const { base, glob } = picomatch.scan(pattern, { unescape: true });
  const root = isAbsolute(base) ? base : join(directory, base);
  if (!existsSync(root)) return [];
  if (!await isDirectory(root)) return glob ? [] : [root];
  const matches = picomatch(glob || "**");
  return (await filesUnder(root, isManifestName)).filter((file) => matches(relative(root, file)));
}
