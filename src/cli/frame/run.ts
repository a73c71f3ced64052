import process from "node:process";
import { CommanderError } from "@commander-js/extra-typings";
import { messageOf } from "../../api/logger.ts";
import { type AnyCommand, commandPath, commandTree } from "./command.ts";
import { unbindUnlessSet } from "./environment.ts";
import { CliError, EXIT, hintFor } from "./errors.ts";
import { flagsAfterCommand } from "./flag-order.ts";
import { flush, note, stderr, stdout } from "./terminal.ts";

const ENVIRONMENT_HELP = "\nEvery flag is also an environment variable: --state-dir is FARSPOKE_STATE_DIR.";

/** Runs the command that `args` name, reports a failure, and ends the process once all output is out. */
export async function run(program: AnyCommand, args: string[]): Promise<never> {
  let current = program;
  program.addHelpText("afterAll", ENVIRONMENT_HELP);
  for (const command of commandTree(program)) {
    command
      .exitOverride()
      .showHelpAfterError(usageHint(command))
      .configureOutput({ writeOut: stdout.write, writeErr: stderr.write })
      .hook("preSubcommand", (_parent, chosen) => {
        current = chosen;
        chosen.options.forEach(unbindUnlessSet);
      });
  }
  try {
    await program.parseAsync(flagsAfterCommand(program, args), { from: "user" });
  } catch (error) {
    process.exitCode = report(error, current);
  }
  await flush();
  process.exit();
}

function report(error: unknown, command: AnyCommand): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.failure;
  note(`error: ${messageOf(error)}`, "red");
  note(hintFor(error) ?? usageHint(command));
  return error instanceof CliError ? error.exitCode : EXIT.failure;
}

function usageHint(command: AnyCommand): string {
  const help = `Run "${commandPath(command)} --help" for usage and examples.`;
  if (!command.parent || command.commands.length === 0) return help;
  return `After "${command.name()}" comes one of: ${
    command.commands.map((inner) => inner.name()).join(", ")
  }. ${help}`;
}
