import { connect, hubCommand } from "../fleet/connection.ts";
import { printCluster, printPlacement } from "../fleet/descriptions.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption, printData } from "../frame/output.ts";

const EVENTS_SHOWN = 10;

export function describeCommand(): AnyCommand {
  return command("describe", "Show one cluster or Placement, and why it is not Ready.", {
    "Find out why a cluster is not Ready": "farspoke describe cluster shop-412",
    "See which clusters hold up a rollout": "farspoke describe placement baseline",
  }).addCommand(cluster()).addCommand(placement());
}

function cluster(): AnyCommand {
  return hubCommand(
    "cluster",
    "Show a cluster: what is wrong, its revisions, its resources and its last events.",
    {
      "Find out why it is not Ready": "farspoke describe cluster shop-412",
      "List what to rotate after a theft": "farspoke describe cluster shop-412 --secrets",
    },
  )
    .alias("clusters")
    .argument("<cluster>", "its name")
    .option("--secrets", "also name every Secret that it was ever sent")
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      const detail = await hub.call("getCluster", { name });
      const events = (await hub.list("listEvents", { cluster: name }, EVENTS_SHOWN)).reverse();
      const secrets = options.secrets && await hub.list("listSentSecrets", { name });
      await printData(
        { ...detail, events, secrets },
        options.output,
        () => printCluster(detail, events, secrets),
      );
    });
}

function placement(): AnyCommand {
  return hubCommand(
    "placement",
    "Show a Placement: its stages, its objects, and the clusters that are not Ready.",
    {
      "See which clusters hold up a rollout": "farspoke describe placement baseline",
    },
  )
    .alias("placements")
    .argument("<placement>", "its name")
    .addOption(outputOption())
    .action(async (name, options) => {
      const detail = await (await connect(options)).call("getPlacement", { name });
      await printData(detail, options.output, () => printPlacement(detail));
    });
}
