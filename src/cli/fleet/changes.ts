/** What every command that changes the fleet shares: the removal guard, the report, and `--wait`. */
import { Option } from "@commander-js/extra-typings";
import type { Change } from "../../api/hub-api-views.ts";
import { plural, someOf } from "../../api/wording.ts";
import { type OutputFormat, printData } from "../frame/output.ts";
import { print } from "../frame/terminal.ts";
import { durationMs, integerFrom } from "../frame/values.ts";
import { styleOf } from "./cells.ts";
import type { HubClient } from "./client.ts";
import { waitForRollouts } from "./wait.ts";

export function maxRemovalsOption(): Option<"--max-removals <count>", undefined, undefined, number> {
  return new Option(
    "--max-removals <count>",
    "refuse to take a Placement off more clusters; the hub's limit unless set",
  )
    .argParser(integerFrom(0));
}

export function waitOption(): Option<"--wait"> {
  return new Option("--wait", "follow the rollout; exit 1 if it fails, pauses or times out");
}

export function timeoutOption(): Option<"--timeout <duration>", undefined, number, number> {
  return new Option("--timeout <duration>", "how long to wait").argParser(durationMs).default(
    1_800_000,
    "30m",
  );
}

export function subjectOf({ kind, name }: Change): string {
  return `${kind.toLowerCase()}/${name}`;
}

function changeLine(change: Change): string {
  const { action, revision, gained, lost } = change;
  const details = [
    revision !== undefined && action !== "deleted" && `revision ${revision}`,
    gained.length > 0 && `gains ${plural(gained.length, "cluster")}: ${someOf(gained)}`,
    lost.length > 0 && `loses ${plural(lost.length, "cluster")}: ${someOf(lost)}`,
  ].filter(Boolean);
  return `${subjectOf(change)} ${action}${details.length > 0 ? ` (${details.join("; ")})` : ""}`;
}

export interface ReportFlags {
  output?: OutputFormat;
  wait?: boolean;
  timeout?: number;
}

/** Prints what changed and, with `wait`, follows the rollouts. */
export async function reportChanges(
  hub: HubClient,
  changes: { items: Change[] },
  { output, wait, timeout = 0 }: ReportFlags,
): Promise<void> {
  await printData(changes, output, () => {
    for (const change of changes.items) print(changeLine(change), styleOf(change.action));
  });
  if (!wait) return;
  const rollouts = changes.items.filter(({ kind }) => kind === "Placement")
    .map(({ name, revision, action }) => ({ name, revision, deleting: action === "deleted" }));
  await waitForRollouts(hub, rollouts, timeout);
}
