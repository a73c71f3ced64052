import { agentCommand } from "../commands/agent.ts";
import { checkKubeconfigCommand } from "../commands/check-kubeconfig.ts";
import type { AnyCommand } from "../frame/command.ts";

export function edgeCommands(): AnyCommand[] {
  return [agentCommand(), checkKubeconfigCommand()];
}
