import type { PlacementSummary } from "../../api/hub-api-views.ts";
import { stateCell, timeCell } from "../fleet/cells.ts";
import { maxRemovalsOption, type ReportFlags, timeoutOption, waitOption } from "../fleet/changes.ts";
import type { HubClient } from "../fleet/client.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { printRollout } from "../fleet/descriptions.ts";
import { waitForRollouts } from "../fleet/wait.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption, printData, printList } from "../frame/output.ts";
import { print } from "../frame/terminal.ts";
import { integerFrom } from "../frame/values.ts";

export function rolloutCommand(): AnyCommand {
  const rollout = command("rollout", "Follow and steer a Placement's rollout.", {
    "Follow it": "farspoke rollout status baseline",
    "Go back to the revision before": "farspoke rollout undo baseline",
  });
  for (const make of [status, history, pause, resume, promote, undo]) rollout.addCommand(make());
  return rollout;
}

function status(): AnyCommand {
  return hubCommand(
    "status",
    "Follow a rollout until it ends or reaches a manual stage. Exits 1 if it fails, pauses or times out.",
    {
      "Follow it": "farspoke rollout status baseline",
      "See how it stands now": "farspoke rollout status baseline --no-wait",
    },
  )
    .argument("<placement>", "its name")
    .option("--no-wait", "print how it stands now, and exit 0; -o does so too")
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      const placement = await hub.call("getPlacement", { name });
      if (options.wait && !options.output) await waitForRollouts(hub, [placement], options.timeout);
      else await printData(placement, options.output, () => printRollout(placement));
    });
}

function history(): AnyCommand {
  return hubCommand("history", "List a Placement's revisions.", {
    "List them": "farspoke rollout history baseline",
  })
    .argument("<placement>", "its name")
    .addOption(outputOption())
    .action(async (name, options) => {
      const { items } = await (await connect(options)).call("listRevisions", { name });
      await printList(items, options.output, {
        none: "It has no revisions.",
        header: ["REVISION", "TIME", "ACTOR", "OUTCOME", "CAUSE"],
        row: (
          { revision, time, actor, outcome, cause },
        ) => [revision, timeCell(time), actor, stateCell(outcome), cause],
      });
    });
}

async function report(
  hub: HubClient,
  verb: string,
  placement: PlacementSummary,
  { output, wait, timeout = 0 }: ReportFlags,
): Promise<void> {
  await printData(
    placement,
    output,
    () => print(`placement/${placement.name} ${verb} (revision ${placement.revision})`),
  );
  if (wait) await waitForRollouts(hub, [placement], timeout);
}

function pause(): AnyCommand {
  return hubCommand("pause", "Give the newest revision to no more clusters.", {
    "Pause it": "farspoke rollout pause baseline",
  })
    .argument("<placement>", "its name")
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      await report(hub, "paused", await hub.call("pauseRollout", { name }), options);
    });
}

function resume(): AnyCommand {
  return hubCommand(
    "resume",
    "Go on after a pause or a failure. The clusters that have failed so far are excused.",
    {
      "Go on, and follow it": "farspoke rollout resume baseline --wait",
    },
  )
    .argument("<placement>", "its name")
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      await report(hub, "resumed", await hub.call("resumeRollout", { name }), options);
    });
}

function promote(): AnyCommand {
  return hubCommand("promote", "Start the manual stage that a rollout waits at.", {
    "Release it to the fleet": "farspoke rollout promote baseline --wait",
    "Cut a soak short": "farspoke rollout promote baseline --force",
  })
    .argument("<placement>", "its name")
    .option("--force", "end the current stage, whatever it waits for")
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      await report(
        hub,
        "promoted",
        await hub.call("promoteRollout", { name, force: options.force }),
        options,
      );
    });
}

function undo(): AnyCommand {
  return hubCommand("undo", "Roll out an earlier revision again, as a new one and without soaks.", {
    "Go back": "farspoke rollout undo baseline --wait",
    "Go further back": "farspoke rollout undo baseline --to-revision 3",
  })
    .argument("<placement>", "its name")
    .option("--to-revision <revision>", "the revision to go back to", integerFrom(1))
    .addOption(maxRemovalsOption())
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const { toRevision, maxRemovals } = options;
      const hub = await connect(options);
      await report(
        hub,
        "rolled back",
        await hub.call("undoRollout", { name, toRevision, maxRemovals }),
        options,
      );
    });
}
