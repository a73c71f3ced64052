/** Describes a node's state for the message of a failed test. */
import type { Site } from "../site.ts";
import { AGENT_LOG_ARGS } from "./agent-pod.ts";

const MAX_SECTION_LENGTH = 3000;

/** @returns All pods, the latest warning Events, and the end of the agent pods' logs. */
export async function collectDiagnostics(site: Site): Promise<string> {
  const commands = [
    ["get", "pods", "--all-namespaces"],
    ["events", "--all-namespaces", "--types=Warning"],
    AGENT_LOG_ARGS,
  ];
  const sections = await Promise.all(commands.map(async (args) => {
    const output = await site.plane.kubectl([...args, "--request-timeout=10s"]).catch(String);
    return `$ kubectl ${args.join(" ")}\n${output.slice(-MAX_SECTION_LENGTH)}`;
  }));
  return sections.join("\n");
}
