import { Command, type CommandUnknownOpts, type Option } from "@commander-js/extra-typings";
import { variableOf } from "./environment.ts";

export type AnyCommand = CommandUnknownOpts;

/** What each example does, and its command line. */
export type Examples = Record<string, string>;

export function examples(shown: Examples): string {
  const blocks = Object.entries(shown).map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
  return `\nExamples:\n${blocks.join("\n\n")}`;
}

/** Starts a command. The first sentence of `description` is its line in the parent's help. */
export function command(name: string, description: string, shown: Examples): Command {
  const made = new Command(name);
  // Commander listens for a flag's variable only if the flag names it as it is added.
  const add = made.addOption.bind(made);
  made.addOption = ((option: Option) => add(option.env(variableOf(option.name())))) as typeof add;
  return made
    .summary(description.split(/\.(?:\s|$)/)[0]!)
    .description(description)
    .addHelpText("after", examples(shown));
}

/** A command and all those under it. */
export function commandTree(root: AnyCommand): AnyCommand[] {
  return [root, ...root.commands.flatMap(commandTree)];
}

/** `farspoke token create`. */
export function commandPath(command: AnyCommand): string {
  return command.parent ? `${commandPath(command.parent)} ${command.name()}` : command.name();
}
