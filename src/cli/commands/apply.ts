import { maxRemovalsOption, reportChanges, timeoutOption, waitOption } from "../fleet/changes.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { pruneOption, setOption, withInputFlags } from "../fleet/input-flags.ts";
import type { AnyCommand } from "../frame/command.ts";
import { outputOption } from "../frame/output.ts";

export function applyCommand(): AnyCommand {
  return withInputFlags(
    hubCommand(
      "apply",
      "Send Placements and Clusters to the hub. It takes all of them or none. For a dry run, use diff.",
      {
        "Make the hub match a directory, and follow the rollouts": "farspoke apply -f fleet/ --prune --wait",
        "Send a chart to one region":
          "helm template pos ./chart | farspoke apply -f - --name pos --selector region=eu",
      },
    ),
  )
    .addOption(pruneOption())
    .addOption(setOption())
    .addOption(maxRemovalsOption())
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (options) => {
      const { readApplyRequest } = await import("../fleet/documents.ts");
      const request = await readApplyRequest(options);
      const hub = await connect(options);
      await reportChanges(
        hub,
        await hub.call("apply", { ...request, maxRemovals: options.maxRemovals }),
        options,
      );
    });
}
