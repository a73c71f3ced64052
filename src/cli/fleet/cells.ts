/** The pieces that tables and descriptions share. */
import type { EventView, TargetCounts, TargetView } from "../../api/hub-api-views.ts";
import { countsByState, type Tone, toneOf } from "../../api/hub-api-wording.ts";
import { type Cell, printTable } from "../frame/table.ts";
import { print, type Style } from "../frame/terminal.ts";

const STYLES: Record<Tone, Style | undefined> = {
  good: "green",
  busy: "cyan",
  warn: "yellow",
  bad: "red",
  away: "dim",
  idle: undefined,
};

export function styleOf(state: string): Style | undefined {
  return STYLES[toneOf(state)];
}

export function stateCell(state: string): Cell {
  return { text: state, style: styleOf(state) };
}

export function readyCell({ Ready, total }: TargetCounts): Cell {
  return `${Ready}/${total}`;
}

/** `8 Ready, 1 Failed`. */
export function countsText(counts: TargetCounts): string {
  return countsByState(counts).map(([state, count]) => `${count} ${state}`).join(", ") || "no clusters";
}

export function timeCell(time: string | undefined): Cell {
  return time?.replace(/\.[0-9]+Z$/, "Z");
}

export function because({ reason, message }: { reason: string; message: string }): string {
  return [reason, message].filter(Boolean).join(": ");
}

export const TARGET_HEADER = ["STATE", "STAGE", "DESIRED", "DELIVERED", "APPLIED", "DETAIL"];

export function targetCells(target: TargetView): Cell[] {
  const { state, stage, desiredRevision, deliveredRevision, appliedRevision } = target;
  const detail = state === "Ready" ? "" : because(target);
  return [stateCell(state), stage, desiredRevision, deliveredRevision, appliedRevision, detail];
}

export const EVENT_HEADER = ["TYPE", "REASON", "RESOURCE", "MESSAGE"];

export function eventCells({ type, reason, resource, message, late }: EventView): Cell[] {
  return [stateCell(type), reason, resource, late ? `${message} (synced late)` : message];
}

/** `Name: value` lines, leaving out those with no value. */
export function printFields(fields: Record<string, Cell>): void {
  printTable(
    undefined,
    Object.entries(fields).filter(([, value]) => value).map(([name, value]) => [`${name}:`, value]),
  );
}

/** A titled table, if it has rows. */
export function printSection(title: string, header: string[] | undefined, rows: Cell[][]): void {
  if (rows.length === 0) return;
  print("");
  print(`${title}:`, "bold");
  printTable(header, rows, "  ");
}
