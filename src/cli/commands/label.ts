import { maxRemovalsOption, reportChanges, timeoutOption, waitOption } from "../fleet/changes.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError } from "../frame/errors.ts";
import { outputOption } from "../frame/output.ts";

const EXAMPLES = {
  "Make it a canary": "farspoke label cluster shop-412 ring=canary",
  "Remove a label": "farspoke label cluster shop-412 ring-",
};

export function labelCommand(): AnyCommand {
  return command("label", "Change the labels by which Placements select a cluster.", EXAMPLES).addCommand(
    hubCommand("cluster", "Set and remove a cluster's labels.", EXAMPLES)
      .argument("<cluster>", "its name")
      .argument("<labels...>", "key=value sets a label, and key- removes it")
      .addOption(maxRemovalsOption())
      .addOption(waitOption())
      .addOption(timeoutOption())
      .addOption(outputOption())
      .action(async (name, labels, options) => {
        const edits = parseEdits(labels);
        const hub = await connect(options);
        await reportChanges(
          hub,
          await hub.call("labelCluster", { name, ...edits, maxRemovals: options.maxRemovals }),
          options,
        );
      }),
  );
}

function parseEdits(words: string[]): { set: Record<string, string>; remove: string[] } {
  const edits = new Map<string, string | undefined>();
  for (const word of words.flatMap((list) => list.split(","))) {
    const [, key, value] = /^([^=]+?)(?:=(.*)|-)$/.exec(word) ?? [];
    if (key === undefined) {
      throw new CliError(
        `"${word}" is not a label`,
        `Write ${word}=VALUE to set it, or ${word}- to remove it.`,
      );
    }
    if (edits.has(key)) throw new CliError(`The label ${key} is given twice`, "Give each label once.");
    edits.set(key, value);
  }
  return {
    set: Object.fromEntries([...edits].flatMap(([key, value]) => value === undefined ? [] : [[key, value]])),
    remove: [...edits.keys()].filter((key) => edits.get(key) === undefined),
  };
}
