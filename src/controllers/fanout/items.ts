/** What each item of a fan-out gives a namespace. */
import type { FanoutResource, FanoutSpec } from "../../api/fanout.ts";
import { describeRef, type KubeObject, refOf } from "../../api/object.ts";
import { type Content, createContent } from "../../apply/content.ts";
import { classifyError, type Failure, ReconcileError } from "../../apply/failure.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import type { Scope } from "../../manifest/cel.ts";
import { LimitError, ManifestError } from "../../manifest/errors.ts";
import { prepareObject } from "../../manifest/prepare.ts";
import { matchesSelector } from "../../manifest/selector.ts";
import { expanderOf, inResources } from "../owner/items.ts";
import type { Namespace } from "../owner/namespaces.ts";
import type { Rendering } from "../owner/owner-kind.ts";
import { copyOf, readSources } from "./copy.ts";

/** Throws for a namespace that it cannot give objects. */
export type Giver = (namespace: Namespace) => Iterable<Content>;

export interface ItemContext {
  rendering: Rendering<FanoutSpec>;
  scope: Scope;
  tenantLabel: string;
}

/** A source that cannot be read is a `Failure`, so that the other items go on. A bad spec throws. */
export async function giverOf(
  item: FanoutResource,
  index: number,
  context: ItemContext,
): Promise<Giver | Failure> {
  const give = await (item.copy ? copyGiver(item.copy, index, context) : objectGiver(item, index, context));
  const { namespaceSelector } = item;
  if (typeof give !== "function" || !namespaceSelector) return give;
  return (namespace) => matchesSelector(namespaceSelector, namespace.labels) ? give(namespace) : [];
}

async function objectGiver(
  item: FanoutResource,
  index: number,
  { rendering: { resource, budget }, scope, tenantLabel }: ItemContext,
): Promise<Giver> {
  const locate = inResources(index);
  const { expand, sensitive } = await expanderOf(item, locate, resource.spec, budget);

  function content(object: KubeObject, namespace?: string): Content {
    if ((object.metadata.namespace ?? namespace) === namespace) return createContent(object, { sensitive });
    const path = [item.template ? "template" : "manifest", "metadata", "namespace"];
    throw new ManifestError("must be left out, since the selectors choose the namespaces", locate(path));
  }

  if (item.template) {
    return (namespace) => {
      const name = namespace.labels[tenantLabel];
      const objects = expand({ ...scope, namespace, ...(name && { tenant: { name } }) });
      return objects.map((object) => content(object, namespace.name));
    };
  }
  const contents = expand(scope).map((object) => content(object)).toArray();
  return () => (budget.addObjects(1), contents);
}

async function copyGiver(
  copy: NonNullable<FanoutResource["copy"]>,
  index: number,
  { rendering: { resource, reader, target, budget, discovery } }: ItemContext,
): Promise<Giver | Failure> {
  const field = `spec.resources[${index}].copy`;
  const from = (copy.namespace ?? resource.metadata.namespace)!;
  try {
    const type = await discovery.find(copy);
    if (!type) throw new KindNotFoundError(copy);
    if (!type.namespaced) {
      throw new ReconcileError("ClusterScoped", "it is cluster-scoped, and cannot be fanned out");
    }
    const contents = (await readSources(copy, from, reader)).map((source) =>
      createContent(prepareObject(copyOf(source, copy), resource.spec), {
        copyOf: describeRef(refOf(source)),
      })
    );
    return ({ name }) =>
      target.isLocal && name === from ? [] : (budget.addObjects(contents.length), contents);
  } catch (error) {
    if (error instanceof LimitError) throw error;
    const object = copy.name ? describeRef({ kind: copy.kind, namespace: from, name: copy.name }) : field;
    return { object, ...classifyError(error) };
  }
}
