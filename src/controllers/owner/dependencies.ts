/** `dependsOn`. */
import { EDGE_KINDS } from "../../api/kinds.ts";
import { describeRef, type ObjectRef, refOf } from "../../api/object.ts";
import type { Dependency } from "../../api/owner.ts";
import { findCondition } from "../../api/status.ts";
import { ReconcileError } from "../../apply/failure.ts";
import type { Resource } from "../runner/controller.ts";
import type { Reader } from "../runner/inputs.ts";

const MOST_RESOURCES_FOLLOWED = 1000;

type Dependent = Resource<{ dependsOn?: Dependency[] }>;

/** Returns the resources in `spec.dependsOn`. */
export function listDependencies(
  { apiVersion, kind: ownKind, metadata, spec }: Dependent,
  agentNamespace: string,
): ObjectRef[] {
  return (spec?.dependsOn ?? []).map(({ kind = ownKind, name }) => {
    const { namespaced } = EDGE_KINDS.find((candidate) => candidate.kind === kind)!;
    return {
      apiVersion,
      kind,
      name,
      namespace: namespaced ? metadata.namespace ?? agentNamespace : undefined,
    };
  });
}

/** What `resource` still waits for, in words. Throws a `ReconcileError` for a cycle. */
export async function unmetDependency(
  resource: Dependent,
  reader: Reader,
  agentNamespace: string,
): Promise<string | undefined> {
  const self = describeRef(refOf(resource));
  const found = new Map<string, Dependent | undefined>();

  async function follow(dependent: Dependent, path: string[]): Promise<void> {
    for (const ref of listDependencies(dependent, agentNamespace)) {
      const name = describeRef(ref);
      if (name === self) {
        throw new ReconcileError("DependencyCycle", `spec.dependsOn: ${[...path, name].join(" → ")}`);
      }
      if (found.has(name)) continue;
      if (found.size === MOST_RESOURCES_FOLLOWED) {
        throw new ReconcileError(
          "LimitExceeded",
          `spec.dependsOn leads to more than ${MOST_RESOURCES_FOLLOWED} resources`,
        );
      }
      const dependency = await reader.get<Dependent>(ref);
      found.set(name, dependency);
      if (dependency) await follow(dependency, [...path, name]);
    }
  }

  await follow(resource, [self]);
  for (const name of listDependencies(resource, agentNamespace).map(describeRef)) {
    const dependency = found.get(name);
    if (!dependency) return `${name} does not exist`;
    const ready = findCondition(dependency.status, "Ready");
    if (ready?.status !== "True" || ready.observedGeneration !== dependency.metadata.generation) {
      return `${name} is not Ready`;
    }
  }
  return undefined;
}
