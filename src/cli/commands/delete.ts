import { maxRemovalsOption, reportChanges, timeoutOption, waitOption } from "../fleet/changes.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption } from "../frame/output.ts";

export function deleteCommand(): AnyCommand {
  return command("delete", "Delete a Placement or a cluster's record.", {
    "Take a Placement off its clusters": "farspoke delete placement baseline --wait",
    "Forget a closed shop": "farspoke delete cluster shop-412",
  }).addCommand(placement()).addCommand(cluster());
}

function placement(): AnyCommand {
  return hubCommand("placement", "Take a Placement off its clusters, through its stages.", {
    "Wait until it is gone everywhere": "farspoke delete placement baseline --wait",
    "Take it off a whole fleet": "farspoke delete placement baseline --max-removals 800",
  })
    .argument("<placement>", "its name")
    .addOption(maxRemovalsOption())
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      await reportChanges(
        hub,
        await hub.call("deletePlacement", { name, maxRemovals: options.maxRemovals }),
        options,
      );
    });
}

function cluster(): AnyCommand {
  return hubCommand("cluster", "Forget a cluster and its key. What runs on it stays.", {
    "Forget a closed shop": "farspoke delete cluster shop-412",
  })
    .argument("<cluster>", "its name")
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      await reportChanges(hub, await hub.call("deleteCluster", { name }), options);
    });
}
