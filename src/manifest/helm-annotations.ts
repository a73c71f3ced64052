/** Parses Helm's hook and resource-policy annotations. */
import { ANNOTATION } from "../api/names.ts";
import type { KubeObject, Labels } from "../api/object.ts";
import { ManifestError } from "./errors.ts";

/** The events for which Farspoke runs hooks. */
export const HOOK_EVENTS = [
  "pre-install",
  "post-install",
  "pre-upgrade",
  "post-upgrade",
  "pre-rollback",
  "post-rollback",
] as const;
const IGNORED_EVENTS = ["pre-delete", "post-delete", "test", "test-success", "test-failure"];
/** Helm 2's marker for a CRD, which is applied like any other CRD. */
const CRD_EVENT = "crd-install";
const DELETE_POLICIES = ["before-hook-creation", "hook-succeeded", "hook-failed"] as const;

export type HookEvent = typeof HOOK_EVENTS[number];
export type HookDeletePolicy = typeof DELETE_POLICIES[number];

export interface Hook {
  /** Empty for a test or delete hook, which never runs. */
  events: HookEvent[];
  weight: number;
  deletePolicies: HookDeletePolicy[];
}

/**
 * Parses the hook annotations of `object`.
 * @returns undefined if the object is not a hook.
 * @throws ManifestError for an unknown event or delete policy, or a weight that is not an integer.
 */
export function parseHook({ kind, metadata: { name, annotations = {} } }: KubeObject): Hook | undefined {
  if (!annotations[ANNOTATION.helmHook]) return undefined;

  function throwInvalid(key: string, problem: string): never {
    throw new ManifestError(problem, { source: `${kind}/${name}`, path: ["metadata", "annotations", key] });
  }

  function parseList(key: string, allowed: readonly string[]): string[] {
    const values = (annotations[key] ?? "").split(",").map((value) => value.trim().toLowerCase()).filter(
      Boolean,
    );
    if (values.every((value) => allowed.includes(value))) return values;
    throwInvalid(key, `must be a comma-separated list of ${allowed.join(", ")}`);
  }

  const events = parseList(ANNOTATION.helmHook, [...HOOK_EVENTS, ...IGNORED_EVENTS, CRD_EVENT]);
  if (events.every((event) => event === CRD_EVENT)) return undefined;
  const runnableEvents = HOOK_EVENTS.filter((event) => events.includes(event));
  if (runnableEvents.length === 0) return { events: [], weight: 0, deletePolicies: [] };
  const weight = Number(annotations[ANNOTATION.helmHookWeight] ?? 0);
  if (!Number.isInteger(weight)) throwInvalid(ANNOTATION.helmHookWeight, "must be an integer");
  const policies = parseList(ANNOTATION.helmHookDeletePolicy, DELETE_POLICIES) as HookDeletePolicy[];
  return {
    events: runnableEvents,
    weight,
    deletePolicies: policies.length > 0 ? policies : ["before-hook-creation"],
  };
}

/** Returns the value of `farspoke.io/deletion-policy`, which `helm.sh/resource-policy: keep` defaults to `Orphan`. */
export function getDeletionPolicy(annotations: Labels = {}): string | undefined {
  return annotations[ANNOTATION.deletionPolicy] ??
    (annotations[ANNOTATION.helmResourcePolicy]?.trim().toLowerCase() === "keep" ? "Orphan" : undefined);
}
