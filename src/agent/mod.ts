import { type Agent, RunningAgent } from "./agent.ts";
import { type AgentOptions, checkAgentOptions } from "./options.ts";

export type { Agent } from "./agent.ts";
export type { AgentOptions } from "./options.ts";
export type { AgentState } from "./state.ts";

/**
 * Starts an agent. It throws only for options that cannot work: a rejected kubeconfig or an absent API server
 * leaves the agent up and unready, until that mends.
 *
 * @example
 * ```ts ignore
 * const agent = await startAgent({ kubeconfig: "/etc/rancher/k3s/k3s.yaml", log: console });
 * Deno.addSignalListener("SIGTERM", () => agent.stop());
 * await agent.done;
 * ```
 */
export async function startAgent(options: AgentOptions = {}): Promise<Agent> {
  checkAgentOptions(options);
  return await RunningAgent.start(options);
}
