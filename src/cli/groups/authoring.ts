import { convertCommand } from "../commands/convert.ts";
import { planCommand } from "../commands/plan.ts";
import { schemaCommand } from "../commands/schema.ts";
import type { AnyCommand } from "../frame/command.ts";

export function authoringCommands(): AnyCommand[] {
  return [planCommand(), convertCommand(), schemaCommand()];
}
