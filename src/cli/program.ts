import { Command } from "@commander-js/extra-typings";
import { VERSION } from "../version.ts";
import { agentCommand } from "./commands/agent.ts";
import { type AnyCommand, examples } from "./frame/command.ts";

/** An agent would hold the other commands in memory for as long as it runs, so it never loads them. */
export async function createProgram(firstArgument?: string): Promise<AnyCommand> {
  const program = new Command("farspoke")
    .description("Fan-out, CA injection and bundles for edge Kubernetes clusters, with an optional hub.")
    .version(VERSION, "--version", "print the version")
    .addHelpText(
      "after",
      examples({
        "Run an agent against the current kubeconfig": "farspoke agent",
        "Run a hub": "farspoke hub",
        "Send a directory of Placements to the fleet": "farspoke apply -f fleet/ --wait",
        "Find out why a cluster is not Ready": "farspoke describe cluster shop-412",
      }),
    );
  if (firstArgument === "agent") program.addCommand(agentCommand());
  else (await import("./groups/mod.ts")).addEveryCommand(program);
  return program.helpCommand("help [command]", "Show the help of a command");
}
