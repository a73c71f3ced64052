import { applyCommand } from "../commands/apply.ts";
import { backupCommand } from "../commands/backup.ts";
import { deleteCommand } from "../commands/delete.ts";
import { describeCommand } from "../commands/describe.ts";
import { diffCommand } from "../commands/diff.ts";
import { getCommand } from "../commands/get.ts";
import { runHubCommand } from "../commands/hub.ts";
import { labelCommand } from "../commands/label.ts";
import { renderCommand } from "../commands/render.ts";
import { restoreCommand } from "../commands/restore.ts";
import { revokeCommand } from "../commands/revoke.ts";
import { rolloutCommand } from "../commands/rollout.ts";
import { secretCommand } from "../commands/secret.ts";
import { syncCommand } from "../commands/sync.ts";
import { tokenCommand } from "../commands/token.ts";
import type { AnyCommand } from "../frame/command.ts";

export function fleetCommands(): AnyCommand[] {
  return [
    runHubCommand(),
    tokenCommand(),
    applyCommand(),
    diffCommand(),
    renderCommand(),
    getCommand(),
    describeCommand(),
    rolloutCommand(),
    labelCommand(),
    secretCommand(),
    deleteCommand(),
    revokeCommand(),
    syncCommand(),
    backupCommand(),
    restoreCommand(),
  ];
}
