/** The phase that gives each desired object its identity, from the kinds that the cluster serves. */
import { describeRef, groupKindOf, type ObjectType } from "../../api/object.ts";
import type { ApiResource, Discovery } from "../../kube/discovery.ts";
import { KindNotFoundError } from "../../kube/errors.ts";
import { keyOf } from "../../kube/watch.ts";
import { LimitError } from "../../manifest/errors.ts";
import { inPool } from "../../util/pool.ts";
import { ChangeSet } from "../change-set.ts";
import type { ReadContext } from "../context.ts";
import { type ApplyGroup, getObjectId, type ResolvedObject } from "../desired.ts";
import { classifyError, type Failure, ReconcileError } from "../failure.ts";
import { isBuiltIn } from "../order.ts";

const MAX_KIND_COUNT = 1000;

export interface Resolution {
  /** By id, all desired objects but the hooks. */
  objects: Map<string, ResolvedObject>;
  /** Hooks for different events may have the same id. */
  hooks: ResolvedObject[];
  /** By group key: the number of desired objects, including those that could not be rendered or resolved. */
  desiredCounts: Map<string, number>;
  changeSet: ChangeSet;
  /** The failures of ordinary custom resources, whose kind the revision itself may come to provide. */
  customKindFailures: Set<Failure>;
  hasUnresolvedHooks: boolean;
}

type Scope = { namespaced: boolean; resource?: ApiResource } | { error: unknown };

/** An object fails if its kind is unknown, or if another object has the same id and different content. */
export async function resolveObjects(
  groups: ApplyGroup[],
  { client, state }: ReadContext,
): Promise<Resolution> {
  const scopes = await readScopes(groups, client.discovery);
  const objects = new Map<string, ResolvedObject>();
  const hooks = new Map<string, ResolvedObject>();
  const duplicates = new Map<string, ResolvedObject>();
  const desiredCounts = new Map(groups.map(({ key }) => [key, 0]));
  const changeSet = new ChangeSet();
  const customKindFailures = new Set<Failure>();
  let hasUnresolvedHooks = false;

  function addFailure(groupKey: string, failure: Failure): void {
    changeSet.failures.push({ groupKey, ...failure });
    changeSet.unappliedGroupKeys.push(groupKey);
    desiredCounts.set(groupKey, desiredCounts.get(groupKey)! + 1);
  }

  function addObject(index: Map<string, ResolvedObject>, key: string, object: ResolvedObject): void {
    if ((index.get(key) ?? object).content.digest !== object.content.digest) duplicates.set(key, object);
    index.set(key, object);
  }

  for (const { key: groupKey, objects: declared, failures } of groups) {
    for (const failure of failures) addFailure(groupKey, failure);
    for (const { content, namespace } of declared) {
      const { apiVersion, kind, metadata: { name }, hook } = content;
      const scope = scopes.get(`${apiVersion} ${kind}`)!;
      if ("error" in scope) {
        if (hook?.events.length === 0) continue;
        addFailure(groupKey, {
          object: describeRef({ kind, namespace, name }),
          ...classifyError(scope.error),
        });
        if (hook) hasUnresolvedHooks = true;
        else if (!isBuiltIn(content)) customKindFailures.add(changeSet.failures.at(-1)!);
        continue;
      }
      if (!scope.namespaced && state.groupsByNamespace) {
        throw new ReconcileError(
          "ClusterScoped",
          `${kind}/${name} is cluster-scoped, and cannot be fanned out`,
        );
      }
      const ref = { apiVersion, kind, namespace: scope.namespaced ? namespace : undefined, name };
      const key = keyOf(ref);
      const object = { id: getObjectId(ref, key), key, ref, content, groupKey, resource: scope.resource };
      if (!hook) addObject(objects, object.id, object);
      else if (hook.events.length === 0) hooks.set(`ignored ${object.id}`, object);
      else for (const event of hook.events) addObject(hooks, `${event} ${object.id}`, object);
    }
  }
  for (const [key, { ref, groupKey }] of duplicates) {
    objects.delete(key);
    const message = "it is given more than once, with different content";
    addFailure(groupKey, { object: describeRef(ref), reason: "DuplicateObject", message });
  }
  for (const { groupKey } of objects.values()) desiredCounts.set(groupKey, desiredCounts.get(groupKey)! + 1);
  return {
    objects,
    hooks: [...new Set(hooks.values())],
    desiredCounts,
    changeSet,
    customKindFailures,
    hasUnresolvedHooks,
  };
}

/** Returns the scope of each kind, by `apiVersion kind`. */
async function readScopes(groups: ApplyGroup[], discovery: Discovery): Promise<Map<string, Scope>> {
  const types = new Map<string, ObjectType>();
  const defined = new Map<string, Scope>();
  for (const { objects } of groups) {
    for (const { content } of objects) {
      types.set(`${content.apiVersion} ${content.kind}`, content);
      if (content.defines) defined.set(content.defines.groupKind, content.defines);
    }
  }
  if (types.size > MAX_KIND_COUNT) {
    throw new LimitError(`the kinds of one resource exceed the limit of ${MAX_KIND_COUNT}`);
  }
  const scopes = new Map<string, Scope>();
  await inPool(types, async ([key, type]) => {
    try {
      const resource = await discovery.find(type);
      const scope = resource ? { namespaced: resource.namespaced, resource } : defined.get(groupKindOf(type));
      scopes.set(key, scope ?? { error: new KindNotFoundError(type) });
    } catch (error) {
      scopes.set(key, { error });
    }
  });
  return scopes;
}
