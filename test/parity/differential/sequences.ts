/** Generates sequences of edits from a seed. */
import { isDeepStrictEqual } from "node:util";
import type { Random } from "../../chaos/random.ts";
import { object } from "../../support/objects.ts";
import type { LiveObject } from "../../support/site.ts";
import { deriveEdits, type Edit, type EditContext, populateField } from "./edits.ts";
import { KIND_MODELS, type KindModel } from "./kinds.ts";

/** What creates the object. Unless that is the Bundle, the Bundle adopts it in the second step. */
export type Creator = "Bundle" | "kubectl" | "kubectl --server-side" | "helm" | "helm --server-side";

export interface Step {
  /** The kind of edit. */
  name: string;
  manifest: LiveObject;
  /** Computes a manual change to the live object, which is made before `manifest` is applied again. */
  editLiveObject?(live: LiveObject): LiveObject;
}

export interface Sequence {
  /** The object's name, unique among the sequences of one seed. */
  name: string;
  model: KindModel;
  creator: Creator;
  /** The first step creates the object. */
  steps: Step[];
}

const ADOPTION_CREATORS: Creator[] = ["kubectl", "kubectl --server-side", "helm", "helm --server-side"];
const ADOPTION_PERCENT = 40;
const PATCH_PERCENT = 20;
const BLANK_INITIAL_VALUE_PERCENT = 25;
const MAX_ATTEMPT_COUNT = 10_000;
const IDS_PER_STEP = 200;

export const isHelm = (creator: Creator): boolean => creator.startsWith("helm");

/** kubectl drops all of an object's annotations if one of them is null. */
const EXCLUDED_EDIT = "null a value of ConfigMap metadata.annotations";

const EDITS = new Map(KIND_MODELS.map((model) => {
  const edits = [
    ...model.fields.flatMap((field) => deriveEdits(model.kind, field)),
    ...model.extraEdits ?? [],
  ];
  return [model, edits.filter(({ name }) => name !== EXCLUDED_EDIT)];
}));

function listEdits(model: KindModel, ...usages: Edit["usage"]): Edit[] {
  return EDITS.get(model)!.filter(({ usage }) => usages.some((entry) => usage.includes(entry)));
}

function createContext(random: Random, stepIndex: number): EditContext {
  let id = stepIndex * IDS_PER_STEP;
  return { random, allocateId: () => ++id };
}

function shuffleItems<T>(items: T[], random: Random): T[] {
  return items.map((item) => ({ item, rank: random.between(0, 2 ** 30) }))
    .sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

/** Returns an edited copy of `source`. The same arguments always give the same result. */
function applyEdit(
  model: KindModel,
  edit: Edit,
  source: LiveObject,
  random: Random,
  stepIndex: number,
): LiveObject {
  const edited = structuredClone(source);
  edit.mutate(edited, createContext(random.fork(`${stepIndex}/${edit.name}`), stepIndex));
  model.repair?.(edited);
  return edited;
}

/**
 * A port's key includes its protocol for server-side apply only, which therefore drops the port's foreign fields
 * when the protocol changes. Such an edit does not follow a manual patch.
 */
function allowsEdit(previousSteps: Step[], { name }: Edit): boolean {
  return !(name.endsWith("ports.*.protocol") && previousSteps.some((step) => step.editLiveObject));
}

function generateManifest(model: KindModel, name: string, random: Random): LiveObject {
  // The JSON round trip separates the values that `base` shares between fields.
  const manifest: LiveObject = JSON.parse(
    JSON.stringify(object(model.apiVersion, model.kind, name, model.base)),
  );
  const context = createContext(random, 0);
  for (const field of model.fields) populateField(manifest, field, context);
  model.repair?.(manifest);
  return manifest;
}

/** Generates one sequence, preferring the edits in `uncoveredEdits`. */
function generateSequence(
  model: KindModel,
  name: string,
  editCount: number,
  uncoveredEdits: Set<string>,
  random: Random,
): Sequence {
  const adoptionCreators: Creator[] = model.kubectlDefect ? ["kubectl"] : ADOPTION_CREATORS;
  const creator = random.chance(ADOPTION_PERCENT) ? random.pick(adoptionCreators) : "Bundle";
  let manifest = generateManifest(model, name, random);

  /** Finds the first of `edits` that changes `manifest`. */
  function findEdit(edits: Edit[], stepIndex: number): [Edit, LiveObject] | undefined {
    for (const edit of edits) {
      const edited = applyEdit(model, edit, manifest, random, stepIndex);
      if (!isDeepStrictEqual(edited, manifest)) return [edit, edited];
    }
    return undefined;
  }

  const steps: Step[] = [{ name: "create", manifest }];
  // A server-side creator rejects some of these values.
  if (!creator.endsWith("--server-side") && random.chance(BLANK_INITIAL_VALUE_PERCENT)) {
    const [edit, edited] = findEdit(shuffleItems(listEdits(model, "blank"), random), editCount + 1)!;
    manifest = edited;
    steps[0] = { name: `create after ${edit.name}`, manifest };
  }

  for (let stepIndex = 1; stepIndex <= editCount; stepIndex++) {
    // `kubectl replace`, the reference for a `kubectlDefect`, deletes foreign fields.
    if (!model.kubectlDefect && random.chance(PATCH_PERCENT)) {
      const [edit] = findEdit(shuffleItems(listEdits(model, "patch"), random), stepIndex)!;
      const editLiveObject = (live: LiveObject): LiveObject =>
        applyEdit(model, edit, live, random, stepIndex);
      steps.push({ name: `kubectl patch: ${edit.name}`, manifest, editLiveObject });
      continue;
    }
    const usages: Edit["usage"] = stepIndex === editCount ? ["manifest", "invalid"] : ["manifest"];
    const edits = shuffleItems(listEdits(model, ...usages), random).filter((edit) => allowsEdit(steps, edit));
    const [edit, edited] = findEdit(
      [...edits.filter(({ name }) => uncoveredEdits.has(name)), ...edits],
      stepIndex,
    )!;
    manifest = edited;
    steps.push({ name: edit.name, manifest });
  }
  return { name, model, creator, steps };
}

/** Generates sequences of `editCount` edits each, until every manifest edit occurs in one of them. */
export function generateSequences(random: Random, editCount: number): Sequence[] {
  const listEditNames = (model: KindModel): string[] =>
    listEdits(model, "manifest", "invalid").map(({ name }) => name);
  const uncoveredEdits = new Set(KIND_MODELS.flatMap(listEditNames));
  const sequences: Sequence[] = [];
  for (let attemptCount = 0; uncoveredEdits.size > 0; attemptCount++) {
    if (attemptCount === MAX_ATTEMPT_COUNT) {
      throw new Error(
        `No manifest in ${attemptCount} attempts allows the edits: ${[...uncoveredEdits].join("; ")}`,
      );
    }
    const model = random.pick(
      KIND_MODELS.filter((model) => listEditNames(model).some((name) => uncoveredEdits.has(name))),
    );
    const name = `${model.kind.toLowerCase()}-${sequences.length}`;
    const sequence = generateSequence(
      model,
      name,
      editCount,
      uncoveredEdits,
      random.fork(String(attemptCount)),
    );
    if (!sequence.steps.some((step) => uncoveredEdits.has(step.name))) continue;
    sequences.push(sequence);
    // Each edit must occur with kubectl as the reference.
    if (isHelm(sequence.creator)) continue;
    for (const step of sequence.steps) uncoveredEdits.delete(step.name);
  }
  return sequences;
}
