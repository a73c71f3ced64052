/** Digests of a revision's content, which let the hub compare revisions without loading them. Pure. */
import type { ResourceItem } from "../../api/owner.ts";
import { ManifestError } from "../../manifest/errors.ts";
import { classifyHook } from "../../manifest/item-hook.ts";
import { sortKeys } from "../../util/sort-keys.ts";
import type { ContentSummary } from "../store/records.ts";
import type { Vault } from "../store/vault.ts";
import { declareObject, type HandoverSpec, listBundleDependencies, projectItem } from "./declarations.ts";

/** Content that the first release stored may have an invalid hook annotation, which counts as a hook. */
function isRunnableHook(item: ResourceItem): boolean {
  try {
    return classifyHook(item) === "runnable";
  } catch (error) {
    if (error instanceof ManifestError) return true;
    throw error;
  }
}

/** The digest is keyed, because a hook can be a Secret and records are stored unencrypted. */
function digestSet(values: readonly unknown[], vault: Vault): string {
  return vault.nameOf(`set ${values.map((value) => JSON.stringify(sortKeys(value))).sort().join("\n")}`);
}

/** Returns a digest of the runnable hooks in `items`, or undefined if there is none. */
export function digestHooks(items: readonly ResourceItem[], vault: Vault): string | undefined {
  const hooks = items.filter(isRunnableHook);
  return hooks.length > 0 ? digestSet(hooks, vault) : undefined;
}

export function summarizeContent(
  spec: HandoverSpec,
  items: readonly ResourceItem[],
  vault: Vault,
): ContentSummary {
  const projections = items.map(projectItem);
  const declarations = projections.flatMap(({ manifest }) => manifest ? declareObject(manifest, spec) : []);
  // A template's names and policies are known only for a cluster, so its text stands for them.
  const templates = projections.filter(({ template }) => template)
    .map((item) => [item, spec.targetNamespace, spec.commonMetadata?.annotations]);
  const orphans = declarations.filter(({ isOrphan }) => isOrphan);
  return {
    objectsDigest: digestSet([...declarations.map(({ pattern }) => pattern), ...templates], vault),
    orphansDigest: digestSet([...orphans.map(({ pattern }) => pattern), ...templates], vault),
    hooksDigest: digestHooks(items, vault),
    hasTemplatedNames: templates.length > 0 || undefined,
    dependencies: listBundleDependencies(spec),
  };
}
