/** What the shells' completion scripts ask for: the words that may come next. */
import type { Argument, Option } from "@commander-js/extra-typings";
import type { AnyCommand } from "./command.ts";

export interface Candidate {
  word: string;
  description?: string;
}

/** Names that only a hub knows, by the placeholder that stands for them in a command's usage. */
export type NameSource = (
  placeholder: string,
  prefix: string,
  flags: Map<string, string>,
) => Promise<string[]>;

const PATH_PLACEHOLDERS = /^(file|dir|directory|path)/;

/** Completes the last of `words`. `"paths"` leaves it to the shell's own completion of files. */
export async function complete(
  program: AnyCommand,
  words: string[],
  names: NameSource,
): Promise<Candidate[] | "paths"> {
  const prefix = words.at(-1) ?? "";
  const flags = new Map<string, string>();
  let command = program;
  let position = 0;
  let awaited: Option | undefined;
  for (const word of words.slice(0, -1)) {
    if (awaited) {
      // Bash splits `--flag=value` into three words.
      if (word === "=") continue;
      flags.set(awaited.name(), word);
      awaited = undefined;
    } else if (word.startsWith("-")) {
      awaited = command.options.find(({ long, short, required }) => required && [long, short].includes(word));
    } else {
      const chosen = command.commands.find((child) => [child.name(), ...child.aliases()].includes(word));
      if (chosen) command = chosen;
      else if (word !== "help") position++;
    }
  }

  async function valuesOf(target: Option | Argument, placeholder: string): Promise<Candidate[] | "paths"> {
    if (PATH_PLACEHOLDERS.test(placeholder)) return "paths";
    return (target.argChoices ?? await names(placeholder, prefix, flags)).map((word) => ({ word }));
  }

  const help = command.createHelp();
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  let candidates: Candidate[] | "paths";
  if (awaited) candidates = await valuesOf(awaited, /<(.*)>/.exec(awaited.flags)![1]!);
  else if (argument && !prefix.startsWith("-")) candidates = await valuesOf(argument, argument.name());
  else if (command.commands.length > 0 && !prefix.startsWith("-")) {
    candidates = help.visibleCommands(command).map((child) => ({
      word: child.name(),
      description: help.subcommandDescription(child),
    }));
  } else {
    candidates = help.visibleOptions(command).map(({ long, description }) => ({ word: long!, description }));
  }
  return candidates === "paths" ? candidates : candidates.filter(({ word }) => word.startsWith(prefix));
}
