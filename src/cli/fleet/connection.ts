/** The flags that say which hub to talk to. */
import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import type { Command } from "@commander-js/extra-typings";
import { stateHome } from "../../agent/state-directory.ts";
import { command, type Examples } from "../frame/command.ts";
import type { HubClient } from "./client.ts";

export type ConnectionOptions = { hubConfig?: string; hubUrl?: string; token?: string; caFile?: string };

export function defaultHubStateDir(): string {
  return join(stateHome(), "hub");
}

export function defaultHubConfigPath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "farspoke", "hub.json");
}

/** Starts a command that talks to a hub. */
export function hubCommand(
  name: string,
  description: string,
  shown: Examples,
): Command<[], ConnectionOptions> {
  return command(name, description, shown)
    .optionsGroup("Reaching the hub:")
    .option(
      "--hub-config <file>",
      "a hub's admin.json or the like; unless set, ~/.config/farspoke/hub.json, then that of a local hub",
    )
    .option("--hub-url <url>", "the hub's URL, in place of the config's")
    .option("--token <token>", "an API token, in place of the config's")
    .option("--ca-file <file>", "PEM certificates to trust, in place of the config's")
    .optionsGroup("Options:")
    .helpOption("-h, --help", "display help for command");
}

export async function connect(options: ConnectionOptions): Promise<HubClient> {
  const [{ HubClient }, { loadHubConfig }] = await Promise.all([
    import("./client.ts"),
    import("./config.ts"),
  ]);
  return new HubClient(await loadHubConfig(options));
}
