import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { note, print } from "../frame/terminal.ts";

const EXAMPLES = { "Shut out a stolen box": "farspoke revoke cluster shop-412" };

export function revokeCommand(): AnyCommand {
  return command("revoke", "Shut a cluster out of the hub.", EXAMPLES).addCommand(
    hubCommand("cluster", "Revoke a cluster's key and drop its connection. Its record stays.", EXAMPLES)
      .argument("<cluster>", "its name")
      .action(async (name, options) => {
        await (await connect(options)).call("revokeCluster", { name });
        print(`cluster/${name} revoked`);
        note(
          `Rotate the Secrets that it was sent: "farspoke describe cluster ${name} --secrets" lists them.`,
        );
      }),
  );
}
