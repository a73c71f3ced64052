import process from "node:process";
import { connect, hubCommand } from "../fleet/connection.ts";
import { pruneOption, setOption, withInputFlags } from "../fleet/input-flags.ts";
import type { AnyCommand } from "../frame/command.ts";
import { EXIT } from "../frame/errors.ts";
import { outputOption, printData } from "../frame/output.ts";
import { note } from "../frame/terminal.ts";

export function diffCommand(): AnyCommand {
  return withInputFlags(hubCommand(
    "diff",
    "Show what apply would change, and which clusters each Placement would gain and lose. Exits 1 if " +
      "anything would change. Secret values are never shown.",
    { "Review a pull request": "farspoke diff -f fleet/ --prune" },
  ))
    .addOption(pruneOption())
    .addOption(setOption())
    .addOption(outputOption())
    .action(async (options) => {
      const { readApplyRequest } = await import("../fleet/documents.ts");
      const { printDifferences } = await import("../fleet/differences.ts");
      const request = await readApplyRequest(options);
      const { items } = await (await connect(options)).call("apply", { ...request, dryRun: true });
      const changed = items.filter(({ action, gained, lost }) =>
        action !== "unchanged" || gained.length + lost.length > 0
      );
      await printData({ items: changed }, options.output, () => {
        if (changed.length === 0) note("Nothing would change.");
        changed.forEach(printDifferences);
      });
      if (changed.length > 0) process.exitCode = EXIT.negative;
    });
}
