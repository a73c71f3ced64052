import { plural } from "../../api/wording.ts";
import { stateOptions, withStateFlags } from "../fleet/state.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption, printData } from "../frame/output.ts";
import { note, print } from "../frame/terminal.ts";

export function backupCommand(): AnyCommand {
  return withStateFlags(command(
    "backup",
    "Save the hub's state and keys in one file. Run it where the hub's state is; the hub may keep running.",
    { "Back up a hub": "farspoke backup hub.backup --state-dir /var/lib/farspoke-hub" },
  ))
    .argument("<file>", "the file to write")
    .option("--hub-config <file>", "an admin.json, whose directory stands in for --state-dir")
    .addOption(outputOption())
    .action(async (file, options) => {
      const { backup } = await import("../../hub/mod.ts");
      const summary = await backup(file, stateOptions(options));
      await printData(summary, options.output, () => {
        print(
          `Saved ${plural(summary.clusters, "cluster")} and ${
            plural(summary.placements, "Placement")
          } in ${file}`,
        );
        note("It holds the hub's keys and every secret. Keep it as safe as the hub.");
      });
    });
}
