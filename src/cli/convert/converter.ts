/** What a converter is, and what several have in common. */
import * as v from "valibot";
import { duration, parseDuration } from "../../api/duration.ts";
import type { EdgeKind } from "../../api/kinds.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";
import { type LabelSelector, labelSelector } from "../../api/selector.ts";
import type { Field } from "./field.ts";

export interface Step {
  purpose: string;
  command: string;
}

export interface Conversion {
  kind: EdgeKind;
  spec: Record<string, unknown>;
  /** What to do before the output is applied, and after it is Ready. */
  before: Step[];
  after: Step[];
}

export interface Context {
  /** The old resource as kubectl takes it: `-n NAMESPACE KIND.GROUP NAME`. */
  old: string;
  /** The input's objects of a kind, such as `Tenant.capsule.clastix.io`. */
  objects(groupKind: string): KubeObject[];
}

/** Undefined, after a note that says why, when nothing that is safe to apply can be made. */
export type Converter = (root: Field, context: Context) => Conversion | undefined;

/** The objects exist already, with the old controller's fields and owner references on them. */
export const TAKE_OVER = { adopt: "Own", forceConflicts: true } as const;

/** To these projects an empty selector means everything. */
export function takeSelector(field: Field): LabelSelector | "everything" | undefined {
  if (!isRecord(field.value)) return field.take(labelSelector);
  if (
    Object.keys(field.value).every((key) => /^match(Labels|Expressions)$/.test(key) && field.at(key).isBlank)
  ) {
    return field.accept(), "everything";
  }
  return field.take(labelSelector);
}

export function takeResyncPeriod(field: Field): string | undefined {
  if (field.value === undefined) return undefined;
  if (v.is(duration, field.value) && parseDuration(field.value) > 0) return field.take(duration);
  return field.drop("not a period that Farspoke takes, so the default holds");
}

export function mergePatch(old: string, patch: object): string {
  return `kubectl patch ${old} --type merge -p '${JSON.stringify(patch)}'`;
}
