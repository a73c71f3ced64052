/**
 * Decides whether the candidate's result of a step is correct: it must equal the reference's. The exceptions:
 *
 * - `rejectedByReference`: the candidate must reject the step and leave the object unchanged. If the manifest
 *   is a valid update, and only the reference's merge is not, the candidate may instead store every field of
 *   the manifest. A Bundle must do so to repair a manual patch of an object that it already owns.
 * - `duplicateMergeKeys`: kubectl's patch drops or confuses list items that share a merge key, so the reference
 *   is `kubectl replace`. `env` and `imagePullSecrets` are compared by their effect on a pod.
 * - `staleStringData`: kubectl keeps a key that is removed from `stringData`, so the reference is
 *   `kubectl replace`.
 * - `helmDiffersFromKubectl`: where `helm upgrade` and `kubectl apply` give different results, either is correct.
 * - `foreignFields`: Farspoke keeps the fields that another manager added, and owns an atomic map as a whole.
 *   So a manually added field may survive where kubectl deletes it, a key that is manually added to an atomic
 *   map may be reverted, and a manually added list item may have another index.
 * - `nullValues`: where the server accepts null, in a string map or a custom resource, Farspoke sends it, as
 *   `helm install` and `kubectl create` do. `kubectl apply` omits the key.
 * - `emptyLists`: server-side apply does not distinguish an empty keyed list of a custom resource from an absent one.
 * - `derivedDefaults`: the server derives an omitted `policyTypes` from a NetworkPolicy's rules only while the field
 *   is unset, so with every tool the value depends on the object's history.
 *
 * `sequences.ts` omits two edits that have no single correct result.
 */
import { isDeepStrictEqual } from "node:util";
import type { LiveObject } from "../../support/site.ts";
import { listPullSecretNames, resolveEnvironment } from "../pod-effects.ts";
import { computeDifferences, type Difference, listLeafPaths } from "./diff.ts";
import type { Sequence } from "./sequences.ts";

/** The result of a step on one side. Objects are normalized, and `undefined` if they do not exist. */
export interface SideResult {
  /** The object before the manifest was applied. */
  before?: LiveObject;
  after?: LiveObject;
  error?: string;
}

export interface StepResult {
  reference: SideResult;
  candidate: SideResult;
  /** If the reference is Helm: the result of the same steps with `kubectl apply`. */
  alternative: SideResult;
  /** If the reference rejected the step: what `kubectl replace` would store, unless that is rejected too. */
  replacement?: LiveObject;
  /** The step is a manual patch of an object that a Bundle already owns. */
  isDriftRepair?: boolean;
  /** The leaf paths that manual patches wrote, and that no manifest has declared since. */
  foreignPaths: Set<string>;
}

type ExceptionName = "foreignFields" | "nullValues" | "emptyLists" | "derivedDefaults";

export type Verdict =
  | { type: "equal" }
  /** Correct, but the sides may differ from here on, so the sequence ends. */
  | { type: "exception"; name: "rejectedByReference" | "helmDiffersFromKubectl" | ExceptionName }
  | { type: "mismatch"; summary: string; differences: Difference[] };

const ATOMIC_MAP_PATH = /\.(nodeSelector|podSelector|selector)\./;
/** The Widget's map list and set, which kubectl replaces as a whole. */
const CUSTOM_MERGED_LIST_PATH = /^\.spec\.(endpoints|tags)$/;

const createMismatch = (summary: string, differences: Difference[] = []): Verdict => ({
  type: "mismatch",
  summary,
  differences,
});

function omitNulls(object: LiveObject): LiveObject {
  return JSON.parse(JSON.stringify(object, (_key, value) => value ?? undefined));
}

/** Lists the leaf paths to which `manifest` gives a value. */
export function listDeclaredPaths(manifest: LiveObject): string[] {
  return listLeafPaths(omitNulls(manifest));
}

/** Applies the exception `duplicateMergeKeys`. */
function reduceToEffect(
  { model }: Sequence,
  object: LiveObject | undefined,
): LiveObject | undefined {
  if (model.kubectlDefect !== "duplicateMergeKeys" || !object?.spec.template) return object;
  const reduced = structuredClone(object);
  const podSpec = reduced.spec.template.spec;
  podSpec.imagePullSecrets = listPullSecretNames(podSpec.imagePullSecrets ?? []);
  for (const container of podSpec.containers) container.env = resolveEnvironment(container.env ?? []);
  return reduced;
}

/** Removes from `differences` those that the exception `foreignFields` covers. */
function omitForeignDifferences(
  differences: Difference[],
  manifest: LiveObject,
  { candidate, foreignPaths }: StepResult,
): Difference[] {
  if (foreignPaths.size === 0) return differences;
  const declaredPaths = listDeclaredPaths(manifest);
  const changedPaths = computeDifferences(candidate.before, candidate.after).map(({ path }) => path);
  const isDeclared = (prefix: string): boolean => declaredPaths.some((path) => path.startsWith(prefix));
  const isForeign = (value: unknown, path: string): boolean =>
    value !== undefined && listLeafPaths(value, path).every((leaf) => foreignPaths.has(leaf));

  function hasSurvived({ type, path, actual }: Difference): boolean {
    if (type !== "value" || !isForeign(actual, path) || changedPaths.includes(path)) return false;
    // kubectl removes an item from a list that the manifest declares only if it treats the list as atomic.
    const listPath = path.match(/^(.*)\[[^[]*\]$/)?.[1];
    return !listPath || !isDeclared(`${listPath}[`) || CUSTOM_MERGED_LIST_PATH.test(listPath);
  }

  function isCovered(difference: Difference): boolean {
    const { type, path, expected, actual } = difference;
    if (type === "order") {
      const filterDeclared = (keys: unknown): string[] =>
        (keys as string[]).filter((key) => isDeclared(`${path}[${key}]`));
      return isDeepStrictEqual(filterDeclared(expected), filterDeclared(actual));
    }
    if (actual !== undefined) return hasSurvived(difference);
    if (isForeign(expected, path)) return ATOMIC_MAP_PATH.test(`${path}.`);
    // A default that the API server sets only where kubectl deleted a foreign field.
    return !isDeclared(path) && differences.some(hasSurvived);
  }

  return differences.filter((difference) => !isCovered(difference));
}

/** Returns the exception, other than `foreignFields`, that covers a difference. */
function findException(
  { path, expected, actual }: Difference,
  manifest: LiveObject,
): ExceptionName | undefined {
  if (path.startsWith(".spec.policyTypes") && !manifest.spec.policyTypes?.length) return "derivedDefaults";
  const isEmptyList = (value: unknown): boolean => isDeepStrictEqual(value ?? [], []);
  if (CUSTOM_MERGED_LIST_PATH.test(path) && isEmptyList(expected) && isEmptyList(actual)) return "emptyLists";
  if (expected !== undefined || actual === undefined) return undefined;
  const nullPaths = new Set(listLeafPaths(manifest)).difference(new Set(listDeclaredPaths(manifest)));
  const isBlank = (value: unknown): boolean =>
    value === null || value === "" || (typeof value === "object" && Object.values(value).every(isBlank));
  const isDeclaredNull = isBlank(actual) && listLeafPaths(actual, path).every((leaf) => nullPaths.has(leaf));
  return isDeclaredNull ? "nullValues" : undefined;
}

function evaluateRejectedStep(
  sequence: Sequence,
  stepIndex: number,
  { candidate, replacement, isDriftRepair }: StepResult,
): Verdict {
  const accepted: Verdict = { type: "exception", name: "rejectedByReference" };
  if (candidate.error) {
    if (replacement && isDriftRepair) return createMismatch("a manual patch was not repaired");
    const changes = computeDifferences(candidate.before, candidate.after);
    return changes.length === 0 ? accepted : createMismatch("rejected, but the object changed", changes);
  }
  if (!replacement) return createMismatch("applied, but the API server rejects the manifest");
  // A replacement also resets foreign fields and earlier defaults, so only what the manifest declares is compared.
  const declaredPaths = listDeclaredPaths(sequence.steps[stepIndex]!.manifest);
  const differences = computeDifferences(
    reduceToEffect(sequence, replacement),
    reduceToEffect(sequence, candidate.after),
  )
    .filter(({ path, expected }) =>
      expected !== undefined && declaredPaths.some((leaf) => leaf.startsWith(path))
    );
  return differences.length === 0
    ? accepted
    : createMismatch("the object differs from the manifest", differences);
}

function compareWithReference(sequence: Sequence, stepIndex: number, result: StepResult): Verdict {
  const { reference, candidate } = result;
  if (reference.error) return evaluateRejectedStep(sequence, stepIndex, result);
  if (candidate.error) return createMismatch("rejected, but the reference applied it");
  const differences = computeDifferences(
    reduceToEffect(sequence, reference.after),
    reduceToEffect(sequence, candidate.after),
  );
  if (differences.length === 0) return { type: "equal" };
  const { manifest } = sequence.steps[stepIndex]!;
  const unexplained = omitForeignDifferences(differences, manifest, result)
    .filter((difference) => !findException(difference, manifest));
  if (unexplained.length === 0) {
    return { type: "exception", name: findException(differences[0]!, manifest) ?? "foreignFields" };
  }
  return createMismatch("the objects differ", unexplained);
}

/** Evaluates the candidate's result of `sequence.steps[stepIndex]`. */
export function evaluateStep(sequence: Sequence, stepIndex: number, result: StepResult): Verdict {
  const verdict = compareWithReference(sequence, stepIndex, result);
  const { after, error } = result.alternative;
  if (verdict.type !== "mismatch" || !after || error) return verdict;
  const alternative = compareWithReference(sequence, stepIndex, { ...result, reference: result.alternative });
  if (alternative.type === "mismatch") return verdict;
  return { type: "exception", name: "helmDiffersFromKubectl" };
}
