import { manifestsCommand } from "../commands/manifests.ts";
import { versionCommand } from "../commands/version.ts";
import type { AnyCommand } from "../frame/command.ts";

export function installCommands(): AnyCommand[] {
  return [manifestsCommand(), versionCommand()];
}
