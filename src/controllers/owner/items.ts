/** Turns an item of `resources` into content. */
import type { EmbeddedObject, OwnerSpec, ResourceItem } from "../../api/owner.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Budget } from "../../manifest/budget.ts";
import type { Scope } from "../../manifest/cel.ts";
import { located, type Locator } from "../../manifest/errors.ts";
import { prepareObject } from "../../manifest/prepare.ts";

export interface Expander {
  /** Lazy, so that the caller can breathe between objects. */
  expand(scope: Scope): IteratorObject<KubeObject>;
  /** Its objects may hold secret values. */
  sensitive: boolean;
}

const READS_SECRETS = /\b(secrets|lookups|item|cluster(?!\.name|\.labels))\b/;

export function inResources(index: number): Locator {
  return (path) => ({ path: ["spec", "resources", index, ...path] });
}

/** Compiling and expanding throw a `ManifestError` that says where the item was written. */
export async function expanderOf(
  item: ResourceItem,
  locate: Locator,
  spec: Pick<OwnerSpec, "commonMetadata">,
  budget: Budget,
): Promise<Expander> {
  const { manifest, template } = item;
  const prepare = (object: EmbeddedObject): KubeObject =>
    located(
      (path) => locate([template ? "template" : "manifest", ...path]),
      () => prepareObject(object, spec),
    );
  if (manifest) {
    return { sensitive: false, expand: () => (budget.addObjects(1), [manifest].values().map(prepare)) };
  }
  // An agent with no templates never loads CEL.
  const { compileItem } = await import("../../manifest/template.ts");
  const compiled = located(locate, () => compileItem(item, budget));
  return {
    sensitive: holdsSecretExpression(template),
    expand: (scope) => located(locate, () => compiled.expand(scope, budget)).values().map(prepare),
  };
}

function holdsSecretExpression(template: unknown): boolean {
  const text = JSON.stringify(template);
  const first = text.indexOf("${{");
  return first >= 0 && READS_SECRETS.test(text.slice(first));
}
