import { join } from "node:path";
import { Option } from "@commander-js/extra-typings";
import type { RestoreStatus } from "../../api/hub-api-views.ts";
import { plural, someOf } from "../../api/wording.ts";
import { printSection, timeCell } from "../fleet/cells.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { stateOptions, withStateFlags } from "../fleet/state.ts";
import type { AnyCommand } from "../frame/command.ts";
import { CliError } from "../frame/errors.ts";
import { outputOption, printData } from "../frame/output.ts";
import { note, print } from "../frame/terminal.ts";

export function restoreCommand(): AnyCommand {
  return withStateFlags(hubCommand(
    "restore",
    "Rebuild a hub's state from a backup. The restored hub delivers nothing until an admin confirms.",
    {
      "1. Restore, then start the hub": "farspoke restore hub.backup --state-dir /var/lib/farspoke-hub",
      "2. See what differs on the clusters": "farspoke restore --status --state-dir /var/lib/farspoke-hub",
      "3. Let the hub deliver again": "farspoke restore --confirm --state-dir /var/lib/farspoke-hub",
    },
  ))
    .argument("[file]", "the backup")
    .addOption(
      new Option("--status", "ask the restored hub what differs on the clusters").conflicts("confirm"),
    )
    .option("--confirm", "let the restored hub deliver again")
    .addOption(outputOption())
    .action(async (file, options) => {
      if ((file !== undefined) === Boolean(options.status || options.confirm)) {
        throw new CliError(
          "restore takes one of a FILE, --status and --confirm",
          'See the three steps in "farspoke restore --help".',
        );
      }
      if (file !== undefined) {
        const { restore } = await import("../../hub/mod.ts");
        const summary = await restore(file, stateOptions(options));
        return printData(summary, options.output, () => {
          print(
            `Restored ${plural(summary.clusters, "cluster")} and ${
              plural(summary.placements, "Placement")
            } as of ${timeCell(summary.time)}`,
          );
          note('Start the hub, let the agents reconnect, and run "farspoke restore --status".');
        });
      }
      const hub = await connect({
        ...options,
        hubConfig: options.stateDir ? join(options.stateDir, "admin.json") : options.hubConfig,
      });
      const before = await hub.call("getRestore", {});
      const after = options.confirm && before.pending ? await hub.call("confirmRestore", {}) : before;
      await printData({ ...before, pending: after.pending }, options.output, () => {
        if (!before.pending) return print("No restore waits for confirmation.");
        printDifferences(before);
        if (after.pending) note('\nNothing is delivered until you run "farspoke restore --confirm".');
        else print("\nConfirmed. The hub delivers again.");
      });
    });
}

function printDifferences({ backupTime, unheard, differences }: RestoreStatus): void {
  print(`Restored from a backup of ${timeCell(backupTime)}.`);
  if (unheard.length > 0) print(`Not heard from since: ${someOf(unheard, 20)}`, "yellow");
  if (differences.length === 0) print("Nothing differs on the clusters that have reported.");
  printSection(
    "What differs",
    ["CLUSTER", "PLACEMENT", "AT THE HUB", "ON THE CLUSTER", "CONFIRMING WILL"],
    differences.map((row) => [row.cluster, row.placement, row.hubRevision, row.clusterRevision, row.effect]),
  );
}
