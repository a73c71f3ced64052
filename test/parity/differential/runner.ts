/** Runs sequences in lockstep in a namespace for each side, and compares the objects after each step. */
import assert from "node:assert/strict";
import { refOf } from "../../../src/api/object.ts";
import { hasCode } from "../../../src/kube/errors.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { type LiveObject, namespace, type Site } from "../../support/site.ts";
import { installWidgetCrd } from "../widget-crd.ts";
import { computeDifferences, createMergePatch, type Difference, listLeafPaths } from "./diff.ts";
import { normalizeObject } from "./normalize.ts";
import { evaluateStep, listDeclaredPaths, type StepResult, type Verdict } from "./oracle.ts";
import { isHelm, type Sequence } from "./sequences.ts";
import { applyBundle, type ApplyErrors, MAX_BUNDLE_OBJECT_COUNT, runHelm, runKubectl } from "../tools.ts";

/** Also the name of its namespace. */
type Side = "reference" | "candidate" | "alternative";
const SIDES: Side[] = ["reference", "candidate", "alternative"];

/** The tool under test. `kubectl` tests the harness. */
export type Candidate = "Bundle" | "kubectl";

type Tool =
  | "Bundle"
  | "kubectl"
  | "kubectl --server-side"
  | "kubectl replace"
  | "helm"
  | "helm --server-side";

/** The state of one sequence. It ends at the first verdict that is not `equal`. */
export interface SequenceRun {
  sequence: Sequence;
  /** The last step that was run, and its outcome. */
  stepIndex: number;
  result: StepResult;
  verdict: Verdict;
  /** What each manual patch changed, by step index. */
  patches: Map<number, Difference[]>;
  bundleName: string;
  aliases: Record<Side, Map<string, string>>;
}

/** How long a drift repair may follow the reconciliation that the step requested. */
const REPAIR_TIMEOUT_MS = 5000;

/**
 * Without these flags kubectl parses an OpenAPI document for each object, which is nine times slower. With them
 * it reads the same merge keys from its built-in types. The candidate `kubectl` omits them, to verify that.
 */
const NO_OPENAPI_FLAGS = ["--openapi-patch=false", "--validate=false"];

function runsOnSide({ sequence }: SequenceRun, side: Side): boolean {
  return side !== "alternative" || isHelm(sequence.creator);
}

function selectTool({ sequence, stepIndex }: SequenceRun, side: Side, candidate: Candidate): Tool {
  const { creator, model } = sequence;
  if (side === "alternative") return "kubectl";
  if (stepIndex === 0 && creator !== "Bundle") return creator;
  if (side === "candidate" && candidate === "Bundle") return "Bundle";
  if (side === "reference" && isHelm(creator)) return creator;
  return stepIndex > 0 && model.kubectlDefect ? "kubectl replace" : "kubectl";
}

const getManifest = ({ sequence, stepIndex }: SequenceRun): LiveObject => sequence.steps[stepIndex]!.manifest;

function setNamespace(object: LiveObject, namespace: string): LiveObject {
  return { ...object, metadata: { ...object.metadata, namespace } };
}

async function runTool(site: Site, side: Side, tool: Tool, runs: SequenceRun[]): Promise<ApplyErrors> {
  const objects = runs.map(getManifest);
  switch (tool) {
    case "kubectl": {
      const isUnderTest = side === "candidate" && runs[0]!.stepIndex > 0;
      return await runKubectl(site, side, ["apply", ...isUnderTest ? [] : NO_OPENAPI_FLAGS], objects);
    }
    case "kubectl --server-side":
      return await runKubectl(site, side, ["apply", "--server-side", ...NO_OPENAPI_FLAGS], objects);
    case "kubectl replace":
      return await runKubectl(site, side, ["replace", "--validate=false"], objects);
    case "helm":
    case "helm --server-side":
      return await runHelm(site, side, objects, { serverSide: tool !== "helm" });
    case "Bundle": {
      const errors = await Promise.all(
        [...Map.groupBy(runs, (run) => run.bundleName)].map(([name, members]) =>
          applyBundle(site, side, name, members.map(getManifest), {
            adopt: members[0]!.sequence.creator !== "Bundle",
          })
        ),
      );
      return new Map(errors.flatMap((entries) => [...entries]));
    }
  }
}

async function applyManifests(
  site: Site,
  side: Side,
  runs: SequenceRun[],
  candidate: Candidate,
): Promise<void> {
  const groups = Map.groupBy(
    runs.filter((run) => runsOnSide(run, side)),
    (run) => selectTool(run, side, candidate),
  );
  await Promise.all([...groups].map(async ([tool, members]) => {
    const errors = await runTool(site, side, tool, members);
    for (const run of members) run.result[side].error = errors.get(run.sequence.name);
  }));
}

/** Gives kubectl the initial manifest of objects that another tool created, as the base of its next diff. */
async function recordLastApplied(
  site: Site,
  side: Side,
  runs: SequenceRun[],
  candidate: Candidate,
): Promise<void> {
  if (side === "alternative") return;
  const objects = runs
    .filter((run) => !["Bundle", "kubectl"].includes(run.sequence.creator))
    .filter((run) => selectTool(run, side, candidate) === "kubectl")
    .map((run) => run.sequence.steps[0]!.manifest);
  const errors = await runKubectl(site, side, ["apply", "set-last-applied", "--create-annotation"], objects);
  assert.deepEqual([...errors], []);
}

/** Sends the request of `kubectl patch --type=merge` to each side, without a process for each object. */
async function patchLiveObjects(site: Site, run: SequenceRun): Promise<void> {
  const { editLiveObject } = run.sequence.steps[run.stepIndex]!;
  if (!editLiveObject) return;
  for (const side of SIDES.filter((side) => runsOnSide(run, side))) {
    const live = await site.get(setNamespace(getManifest(run), side));
    const edited = editLiveObject(live);
    try {
      const patch = createMergePatch(live, edited);
      const patched = await site.client.patch(refOf(live), patch, { manager: "kubectl-patch" });
      run.result[side].before = normalizeObject(patched, run.aliases[side]);
      if (side !== "reference") continue;
      run.patches.set(run.stepIndex, computeDifferences(live, edited));
      for (const { type, path, actual } of computeDifferences(live, patched)) {
        if (type !== "value" || actual === undefined || path.startsWith(".metadata.managedFields")) continue;
        for (const leaf of listLeafPaths(actual, path)) run.result.foreignPaths.add(leaf);
      }
    } catch (error) {
      // An invalid patch changes no side, and the step only applies the manifest again.
      if (side !== "candidate" && hasCode(error, 422)) return;
      throw error;
    }
  }
}

async function readObjects(site: Site, side: Side, runs: SequenceRun[]): Promise<void> {
  await Promise.all(
    runs.filter((run) => runsOnSide(run, side)).map(async (run) => {
      const live = await site.find(setNamespace(getManifest(run), side));
      run.result[side].after = live && normalizeObject(live, run.aliases[side]);
    }),
  );
}

/** Dry-runs `kubectl replace` on the candidate's object, whose allocated values the result then shares. */
async function simulateReplace(site: Site, run: SequenceRun): Promise<LiveObject | undefined> {
  const manifest = setNamespace(getManifest(run), "candidate");
  const live = await site.find(manifest);
  if (!live) return undefined;
  const path = await resolvePath(site, manifest);
  manifest.metadata.resourceVersion = live.metadata.resourceVersion;
  try {
    const query = { dryRun: "All", fieldValidation: "Strict" };
    const replaced = await site.client.request<LiveObject>("PUT", path, { body: manifest, query });
    return normalizeObject(replaced, new Map(run.aliases.candidate));
  } catch (error) {
    if (hasCode(error, 400, 422)) return undefined;
    // The agent has written the object since it was read.
    if (hasCode(error, 409)) return await simulateReplace(site, run);
    throw error;
  }
}

async function resolvePath(site: Site, { apiVersion, kind, metadata }: LiveObject): Promise<string> {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const { resources } = await site.client.request<{ resources: { name: string; kind: string }[] }>(
    "GET",
    root,
  );
  const resource = resources.find((entry) => entry.kind === kind && !entry.name.includes("/"))!;
  return `${root}/namespaces/${metadata.namespace}/${resource.name}/${metadata.name}`;
}

async function runStep(
  site: Site,
  runs: SequenceRun[],
  stepIndex: number,
  candidate: Candidate,
): Promise<void> {
  for (const run of runs) {
    const { reference, candidate, foreignPaths } = run.result;
    run.stepIndex = stepIndex;
    run.result = {
      reference: { before: reference.after },
      candidate: { before: candidate.after },
      alternative: {},
      foreignPaths,
    };
  }
  if (stepIndex === 1) await Promise.all(SIDES.map((side) => recordLastApplied(site, side, runs, candidate)));
  await Promise.all(runs.map((run) => patchLiveObjects(site, run)));
  await Promise.all(SIDES.map((side) => applyManifests(site, side, runs, candidate)));
  await Promise.all(SIDES.map((side) => readObjects(site, side, runs)));
  for (const run of runs) {
    for (const path of listDeclaredPaths(getManifest(run))) run.result.foreignPaths.delete(path);
    const wasOwned = candidate === "Bundle" && (run.sequence.creator === "Bundle" || stepIndex > 1);
    run.result.isDriftRepair = wasOwned && run.patches.has(stepIndex);
    if (run.result.reference.error) run.result.replacement = await simulateReplace(site, run);
    run.verdict = evaluateStep(run.sequence, stepIndex, run.result);
  }
  await waitForRepairs(site, runs.filter((run) => run.patches.has(stepIndex) && !run.result.candidate.error));
}

/** Evaluates mismatches again until `REPAIR_TIMEOUT_MS`, since the agent may see a patch after the Bundle's update. */
async function waitForRepairs(site: Site, patchedRuns: SequenceRun[]): Promise<void> {
  const deadline = performance.now() + REPAIR_TIMEOUT_MS;
  await waitUntil(async () => {
    const unrepaired = patchedRuns.filter((run) => run.verdict.type === "mismatch");
    await readObjects(site, "candidate", unrepaired);
    for (const run of unrepaired) run.verdict = evaluateStep(run.sequence, run.stepIndex, run.result);
    return unrepaired.length === 0 || performance.now() > deadline;
  });
}

/** Runs `sequences`, which must be of equal length, on an empty cluster. */
export async function runSequences(
  site: Site,
  sequences: Sequence[],
  candidate: Candidate,
): Promise<SequenceRun[]> {
  await site.apply(...SIDES.map((side) => namespace(side)));
  await installWidgetCrd(site);
  const groups = Map.groupBy(sequences, ({ creator }) => creator === "Bundle" ? "created" : "adopted");
  const runs = [...groups].flatMap(([group, members]) =>
    members.map((sequence, index): SequenceRun => ({
      sequence,
      stepIndex: 0,
      result: { reference: {}, candidate: {}, alternative: {}, foreignPaths: new Set() },
      verdict: { type: "equal" },
      patches: new Map(),
      bundleName: `${group}-${Math.floor(index / MAX_BUNDLE_OBJECT_COUNT)}`,
      aliases: { reference: new Map(), candidate: new Map(), alternative: new Map() },
    }))
  );
  for (const stepIndex of sequences[0]!.steps.keys()) {
    await runStep(site, runs.filter((run) => run.verdict.type === "equal"), stepIndex, candidate);
  }
  return runs;
}
