/** Formats the mismatches of a run. */
import { computeDifferences, type Difference } from "./diff.ts";
import type { SequenceRun } from "./runner.ts";

const formatValue = (value: unknown): string => JSON.stringify(value) ?? "(absent)";
const formatPath = ({ type, path }: Difference): string => type === "order" ? `order of ${path}` : path;
const indentLine = (line: string): string => `  ${line}`;
const getStepName = ({ sequence, stepIndex }: SequenceRun): string => sequence.steps[stepIndex]!.name;

function formatSteps({ sequence: { steps, creator }, stepIndex, patches }: SequenceRun): string[] {
  return steps.slice(0, stepIndex + 1).flatMap(({ name, manifest }, index) => {
    if (index === 0) return [`0. ${name}, by ${creator}`, indentLine(JSON.stringify(manifest))];
    const changes = patches.get(index) ?? computeDifferences(steps[index - 1]!.manifest, manifest);
    return [
      `${index}. ${name}${index === 1 && creator !== "Bundle" ? ", and adopt" : ""}`,
      ...changes.map((change) =>
        indentLine(`${formatPath(change)}: ${formatValue(change.expected)} -> ${formatValue(change.actual)}`)
      ),
    ];
  });
}

function formatMismatch(seed: string, run: SequenceRun): string[] {
  if (run.verdict.type !== "mismatch") return [];
  const { summary, differences } = run.verdict;
  const { reference, candidate } = run.result;
  return [
    `PARITY_SEED=${seed} PARITY_OBJECT=${run.sequence.name}: ${summary}`,
    ...[
      ...formatSteps(run),
      ...reference.error ? [`reference error: ${reference.error}`] : [],
      ...candidate.error ? [`candidate error: ${candidate.error}`] : [],
      ...differences.map((difference) =>
        `diff ${formatPath(difference)}: expected ${formatValue(difference.expected)}, ` +
        `actual ${formatValue(difference.actual)}`
      ),
    ].map(indentLine),
  ];
}

/** Lists every mismatch, grouped by the kind of edit that caused it. The result is empty if there is none. */
export function formatMismatches(seed: string, runs: SequenceRun[]): string {
  return [...Map.groupBy(runs.filter((run) => run.verdict.type === "mismatch"), getStepName)]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, members]) =>
      [`== ${name} (${members.length})`, ...members.flatMap((run) => formatMismatch(seed, run))].join("\n")
    )
    .join("\n\n");
}

/** Counts the objects, the steps that were compared, and the final verdicts. */
export function formatSummary(runs: SequenceRun[]): string {
  const stepCount = runs.reduce((sum, run) => sum + run.stepIndex + 1, 0);
  const groups = Map.groupBy(
    runs,
    ({ verdict }) => verdict.type === "exception" ? verdict.name : verdict.type,
  );
  const counts = [...groups].map(([name, members]) => `${name}: ${members.length}`).sort();
  return `${runs.length} objects, ${stepCount} steps (${counts.join(", ")})`;
}
