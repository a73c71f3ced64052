/** Rollouts as they move: a block that redraws on a terminal, and a line for each change elsewhere. */
import process from "node:process";
import type { PlacementSummary, TargetCounts } from "../../api/hub-api-views.ts";
import { countsByState, phaseOf, span } from "../../api/hub-api-wording.ts";
import { note, oneLine, stderr } from "../frame/terminal.ts";
import { countsText, styleOf } from "./cells.ts";

const BAR_WIDTH = 20;

export interface Progress {
  show(placements: PlacementSummary[]): void;
}

export function startProgress(): Progress {
  return stderr.interactive ? redrawnProgress() : plainProgress();
}

function plainProgress(): Progress {
  const shown = new Map<string, string>();
  return {
    show(placements: PlacementSummary[]): void {
      for (const placement of placements) {
        const { name, revision, stages, clusters } = placement;
        const active = stages.length > 1 && stages.find(({ state }) => state === "Active");
        const where = active ? ` at ${active.name}` : "";
        const line = `${name}: revision ${revision} ${phaseOf(placement)}${where}: ${countsText(clusters)}`;
        if (shown.get(name) !== line) note(oneLine(line));
        shown.set(name, line);
      }
    },
  };
}

function redrawnProgress(): Progress {
  let height = 0;
  return {
    show(placements: PlacementSummary[]): void {
      const room = Math.max(2, (process.stderr.rows || 24) - 2);
      const unfinishedFirst = placements.toSorted((a, b) =>
        +(a.phase === "Complete") - +(b.phase === "Complete")
      );
      let lines = placements.flatMap(block);
      if (lines.length > room) lines = [...unfinishedFirst.flatMap(block).slice(0, room - 1), "…"];
      const up = height > 0 ? `\x1b[${height}A\r\x1b[J` : "";
      // With wrapping off each line takes one row, so the next redraw knows how far up to go.
      stderr.write(`${up}\x1b[?7l${lines.map((line) => `${line}\n`).join("")}\x1b[?7h`);
      height = lines.length;
    },
  };
}

function block(placement: PlacementSummary): string[] {
  const phase = phaseOf(placement);
  const width = Math.max(...placement.stages.map(({ name }) => name.length));
  return [
    `${stderr.paint(oneLine(placement.name), "bold")}  revision ${placement.revision}  ${
      stderr.paint(phase, styleOf(phase))
    }`,
    ...placement.stages.map(({ name, state, clusters, soakUntil, manual }) => {
      const soak = state === "Active" && soakUntil
        ? `, soaks ${span(Date.parse(soakUntil) - Date.now())} more`
        : "";
      const gate = manual && state !== "Done" ? " (manual)" : "";
      const mark = stderr.paint({ Done: "✔", Active: "▶", Pending: "·" }[state], styleOf(state));
      return `  ${mark} ${oneLine(name).padEnd(width)}  ${bar(clusters)}  ${
        countsText(clusters)
      }${soak}${gate}`;
    }),
  ];
}

function bar(counts: TargetCounts): string {
  let seen = 0;
  let drawn = 0;
  const parts = countsByState(counts).map(([state, count]) => {
    const cells = Math.round((seen += count) / counts.total * BAR_WIDTH) - drawn;
    drawn += cells;
    const glyph = state === "Ready" ? "█" : state === "Waiting" || state === "Stale" ? "░" : "▒";
    return stderr.paint(glyph.repeat(cells), styleOf(state));
  });
  return parts.join("") + "░".repeat(BAR_WIDTH - drawn);
}
