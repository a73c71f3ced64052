/** A dry run's changes as a unified diff. */
import { structuredPatch } from "diff";
import type { Change } from "../../api/hub-api-views.ts";
import { plural } from "../../api/wording.ts";
import { toYaml } from "../../manifest/write.ts";
import { oneLine, print, type Style } from "../frame/terminal.ts";
import { subjectOf } from "./changes.ts";

/** Past this many changed lines, finding the shortest diff costs more than it tells. */
const MAX_EDITS = 1000;

const LINE_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

export function printDifferences(change: Change): void {
  const { action, gained, lost, differences } = change;
  print(`${subjectOf(change)} would be ${action}`, "bold");
  if (gained.length > 0) print(`  gains ${plural(gained.length, "cluster")}: ${gained.join(", ")}`, "green");
  if (lost.length > 0) print(`  loses ${plural(lost.length, "cluster")}: ${lost.join(", ")}`, "red");
  for (const { object, before, after } of differences) {
    print(oneLine(`--- ${before ? object : "/dev/null"}`), "bold");
    print(oneLine(`+++ ${after ? object : "/dev/null"}`), "bold");
    for (const line of diffLines(before ? toYaml(before) : "", after ? toYaml(after) : "")) {
      print(line, LINE_STYLES[line[0]!]);
    }
  }
  print("");
}

function diffLines(before: string, after: string): string[] {
  const removed = before.split("\n").slice(0, -1).map((line) => `-${line}`);
  const added = after.split("\n").slice(0, -1).map((line) => `+${line}`);
  const whole = {
    oldStart: before ? 1 : 0,
    oldLines: removed.length,
    newStart: after ? 1 : 0,
    newLines: added.length,
    lines: removed.concat(added),
  };
  const patch = before && after
    ? structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: MAX_EDITS })
    : undefined;
  return (patch?.hunks ?? [whole]).flatMap(({ oldStart, oldLines, newStart, newLines, lines }) =>
    [`@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`].concat(lines)
  );
}
