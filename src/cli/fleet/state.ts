/** The flags of the commands that open a hub's state themselves. */
import { dirname } from "node:path";
import type { Command, OptionValues } from "@commander-js/extra-typings";
import type { StateOptions } from "../../hub/options.ts";

import { defaultHubStateDir } from "./connection.ts";

type StateFlags = { stateDir?: string; database?: string; keyFile?: string };

export function withStateFlags<Args extends unknown[], Options extends OptionValues>(
  command: Command<Args, Options>,
): Command<Args, Options & StateFlags> {
  return command
    .option("--state-dir <directory>", "the hub's state; ~/.local/state/farspoke/hub unless set")
    .option("--database <url>", "a postgres:// URL, in place of SQLite in the state directory")
    .option(
      "--key-file <file>",
      "the key that encrypts secrets; hub.key in the state directory unless set",
    ) as Command<Args, Options & StateFlags>;
}

export function stateOptions(
  { stateDir, database, keyFile, hubConfig }: StateFlags & { hubConfig?: string },
): StateOptions {
  return { stateDir: stateDir ?? (hubConfig ? dirname(hubConfig) : defaultHubStateDir()), database, keyFile };
}
