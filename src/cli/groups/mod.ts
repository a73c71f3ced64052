import { completeWordsCommand, completionCommand } from "../commands/completion.ts";
import type { AnyCommand } from "../frame/command.ts";
import { authoringCommands } from "./authoring.ts";
import { edgeCommands } from "./edge.ts";
import { fleetCommands } from "./fleet.ts";
import { installCommands } from "./install.ts";

export function addEveryCommand(program: AnyCommand): void {
  const groups = {
    "On an edge cluster:": edgeCommands(),
    "For a fleet:": fleetCommands(),
    "For writing resources:": authoringCommands(),
    "Setting up:": [...installCommands(), completionCommand()],
  };
  for (const [heading, commands] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const command of commands) program.addCommand(command);
  }
  program.addCommand(completeWordsCommand(), { hidden: true });
}
