import { type AnyCommand, commandTree } from "./command.ts";

/** Moves flags that come before their command to just after it, as in `farspoke --hub-config F get clusters`. */
export function flagsAfterCommand(program: AnyCommand, args: string[]): string[] {
  const names: string[] = [];
  const early: string[] = [];
  const rest = [...args];
  for (let command = program; command.commands.length > 0;) {
    const word = rest[0] ?? "";
    const child = command.commands.find((candidate) =>
      [candidate.name(), ...candidate.aliases()].includes(word)
    );
    if (child) {
      command = child;
      names.push(rest.shift()!);
      continue;
    }
    const option = commandTree(command).slice(1).flatMap(({ options }) => options)
      .find(({ long, short }) => word === short || word.split("=")[0] === long);
    if (!option) return [...names, ...rest, ...early];
    early.push(...rest.splice(0, option.required && !word.includes("=") ? 2 : 1));
  }
  return [...names, ...early, ...rest];
}
