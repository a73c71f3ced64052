import { Option } from "@commander-js/extra-typings";
import { ago, labelPairs, phaseOf } from "../../api/hub-api-wording.ts";
import { EVENT_HEADER, eventCells, readyCell, stateCell, timeCell } from "../fleet/cells.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption, printList } from "../frame/output.ts";
import { note } from "../frame/terminal.ts";
import { integerFrom } from "../frame/values.ts";

export function getCommand(): AnyCommand {
  return command("get", "List clusters, Placements, events or the audit record.", {
    "See the fleet": "farspoke get clusters",
    "See what happened on one cluster": "farspoke get events --cluster shop-412",
  }).addCommand(clusters()).addCommand(placements()).addCommand(events()).addCommand(audit());
}

function clusters(): AnyCommand {
  return hubCommand("clusters", "List clusters.", {
    "Those in trouble": "farspoke get clusters --health Failed",
    "One region, for a script": "farspoke get clusters -l region=eu -o json",
  })
    .alias("cluster")
    .argument("[cluster]", "only this cluster")
    .option("--cluster <cluster>", "only this cluster")
    .option("-l, --selector <selector>", "only those with these labels, such as region=eu,ring!=canary")
    .addOption(
      new Option("--state <state>", "only those in this state").choices(
        ["Online", "Offline", "Pending", "Revoked"] as const,
      ),
    )
    .addOption(
      new Option("--health <health>", "only those of this health").choices(
        ["Ready", "Progressing", "Failed", "Stale"] as const,
      ),
    )
    .option("--limit <count>", "only the first few", integerFrom(1))
    .addOption(outputOption())
    .action(async (named, options) => {
      const { selector, state, health, limit } = options;
      const name = named ?? options.cluster;
      const hub = await connect(options);
      if (name !== undefined) await hub.call("getCluster", { name });
      const found = await hub.list(
        "listClusters",
        { selector, state, health, search: name },
        name ? undefined : limit,
      );
      await printList(
        found.filter((cluster) => name === undefined || cluster.name === name),
        options.output,
        {
          none: selector || state || health
            ? "No cluster matches."
            : 'There are no clusters. Let one join with "farspoke token create".',
          header: ["NAME", "STATE", "HEALTH", "READY", "LAST SEEN", "AGENT", "LABELS", "NOTES"],
          row: (cluster) => [
            cluster.name,
            stateCell(cluster.state),
            stateCell(cluster.health),
            readyCell(cluster.placements),
            cluster.state === "Online" && cluster.transport === "socket" ? "now" : ago(cluster.lastSeen),
            cluster.agentVersion,
            labelPairs(cluster.labels).join(","),
            [cluster.suspended ? "Suspended" : [], cluster.warnings.map(({ reason }) => reason)].flat().join(
              ",",
            ),
          ],
        },
      );
    });
}

function placements(): AnyCommand {
  return hubCommand("placements", "List Placements and their rollouts.", {
    "All of them": "farspoke get placements",
    "Those that one cluster gets": "farspoke get placements --cluster shop-412",
  })
    .alias("placement")
    .argument("[placement]", "only this Placement")
    .option("--cluster <cluster>", "only those that this cluster gets")
    .option("-l, --selector <selector>", "only Placements with these labels")
    .addOption(outputOption())
    .action(async (name, options) => {
      const { cluster, selector } = options;
      const hub = await connect(options);
      if (name !== undefined) await hub.call("getPlacement", { name });
      const found = await hub.list("listPlacements", { cluster, selector, search: name });
      await printList(
        found.filter((placement) => name === undefined || placement.name === name),
        options.output,
        {
          none: cluster || selector
            ? "No Placement matches."
            : 'There are no Placements. Make one with "farspoke apply".',
          header: ["NAME", "REVISION", "PHASE", "READY", "FAILED", "STALE", "UPDATED", "MESSAGE"],
          row: (placement) => [
            placement.name,
            placement.revision,
            stateCell(phaseOf(placement)),
            readyCell(placement.clusters),
            placement.clusters.Failed,
            placement.clusters.Stale,
            ago(placement.updatedAt),
            placement.message,
          ],
        },
      );
    });
}

function limitOption(): Option<"--limit <count>", undefined, number, number> {
  return new Option("--limit <count>", "how many of the latest; 0 for all").argParser(integerFrom(0)).default(
    1000,
  );
}

/** The latest `limit` entries of a log, oldest first. */
async function latest<T>(limit: number, newestFirst: (most: number) => Promise<T[]>): Promise<T[]> {
  const entries = await newestFirst(limit === 0 ? Infinity : limit + 1);
  if (limit === 0 || entries.length <= limit) return entries.reverse();
  note(`These are the latest ${limit}. For all of them, add --limit 0.`, "dim");
  return entries.slice(0, limit).reverse();
}

function events(): AnyCommand {
  return hubCommand(
    "events",
    "List what happened on clusters, oldest first. Offline stretches are included.",
    {
      "One cluster": "farspoke get events --cluster shop-412",
      "The fleet's last warnings": "farspoke get events --type Warning --limit 20",
    },
  )
    .alias("event")
    .option("--cluster <cluster>", "only those of this cluster")
    .addOption(new Option("--type <type>", "only those of this type").choices(["Normal", "Warning"] as const))
    .addOption(limitOption())
    .addOption(outputOption())
    .action(async (options) => {
      const { cluster, type } = options;
      const hub = await connect(options);
      await printList(
        await latest(options.limit, (most) => hub.list("listEvents", { cluster, type }, most)),
        options.output,
        {
          none: "There are no events.",
          header: ["TIME", "CLUSTER", ...EVENT_HEADER],
          row: (event) => [timeCell(event.time), event.cluster, ...eventCells(event)],
        },
      );
    });
}

function audit(): AnyCommand {
  return hubCommand("audit", "List every change at the hub and who made it, oldest first.", {
    "Who changed a Placement": "farspoke get audit --placement baseline",
  })
    .option("--cluster <cluster>", "only changes to this cluster")
    .option("--placement <placement>", "only changes to this Placement")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(async (options) => {
      const { cluster, placement } = options;
      const hub = await connect(options);
      await printList(
        await latest(options.limit, (most) => hub.list("listAudit", { cluster, placement }, most)),
        options.output,
        {
          none: "No change is recorded.",
          header: ["TIME", "ACTOR", "ACTION", "SUBJECT", "DETAIL"],
          row: ({ time, actor, action, subject, detail }) => [timeCell(time), actor, action, subject, detail],
        },
      );
    });
}
