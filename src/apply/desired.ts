/** The input of the engine: the objects that should exist. */
import { groupKindOf, type ObjectRef, type ObjectType } from "../api/object.ts";
import type { ApiResource } from "../kube/discovery.ts";
import { digest } from "../util/digest.ts";
import type { Content } from "./content.ts";
import type { Failure } from "./failure.ts";

/** Objects that are pruned only if all of them were applied: one namespace of a fan-out, or a whole Bundle. */
export interface ApplyGroup {
  key: string;
  /** `namespace` is ignored for a cluster-scoped kind. */
  objects: { content: Content; namespace: string }[];
  /** What could not be rendered. A group with any failure is not pruned. */
  failures: Failure[];
}

export interface DesiredState {
  groups: ApplyGroup[];
  /** Reports whether a group that is absent from `groups` is known to have no desired objects. */
  isKnownEmpty(groupKey: string): boolean;
  /** Render failures that concern all groups. With any, only groups that are known to be empty are pruned. */
  failures: Failure[];
  /** Called before pruning. Returns those of `groupKeys` that were rendered from input that a live read contradicts. */
  findOutdatedGroups?(groupKeys: ReadonlySet<string>): Promise<ReadonlySet<string>>;
}

/** A desired object whose scope and namespace are known. */
export interface ResolvedObject {
  id: string;
  /** `namespace/name`, the key of the inventory. */
  key: string;
  ref: ObjectRef;
  content: Content;
  groupKey: string;
  /** Undefined if the kind comes from a CRD that is among the desired objects and was not served yet. */
  resource?: ApiResource;
  /** The ids of desired objects that must be applied before this one changes. */
  prerequisiteIds?: string[];
}

/** Returns the identity of an object, which ignores its API version and its index in a list. */
export function getObjectId(type: ObjectType, key: string): string {
  return `${groupKindOf(type)} ${key}`;
}

/** Returns a short form of an object id, for lists in a ledger. */
export function hashObjectId(id: string): string {
  return digest(id).slice(0, 16);
}
