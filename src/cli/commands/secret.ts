import { ago } from "../../api/hub-api-wording.ts";
import { reportChanges, timeoutOption, waitOption } from "../fleet/changes.ts";
import type { HubClient } from "../fleet/client.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type Rollout, waitForRollouts } from "../fleet/wait.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { readInput } from "../frame/files.ts";
import { outputOption, printList } from "../frame/output.ts";
import { print } from "../frame/terminal.ts";

export function secretCommand(): AnyCommand {
  return command("secret", "Set the write-only secrets that Placements' templates read.", {
    "Set one for the fleet": "farspoke secret set payment-key -f key.pem",
    "See which are set": "farspoke secret list",
  }).addCommand(set()).addCommand(list()).addCommand(remove());
}

function set(): AnyCommand {
  return hubCommand(
    "set",
    "Set a secret for the fleet, or for one cluster. It cannot be read back. A value of one line loses its " +
      "line end, which editors and echo add.",
    {
      "For the fleet": "farspoke secret set payment-key -f key.pem",
      "For one cluster, from stdin": 'echo "$PIN" | farspoke secret set till-pin --cluster shop-412 -f -',
    },
  )
    .argument("<name>", 'templates read it as secrets["NAME"]')
    .requiredOption("-f, --file <file>", "the file that holds the value, or - for stdin")
    .option("--cluster <cluster>", "only for this cluster, in place of the fleet's")
    .option("--keep-newline", "keep the line end of a one-line value")
    .addOption(waitOption())
    .addOption(timeoutOption())
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      const { MAX_SECRET_BYTES } = await import("../../api/hub-api.ts");
      const { decodeText } = await import("../../manifest/read.ts");
      const { bytes, source } = await readInput(options.file, MAX_SECRET_BYTES);
      const text = decodeText(bytes, source);
      const value = options.keepNewline ? text : text.replace(/^([^\r\n]*)\r?\n$/, "$1");
      const changes = await hub.call("setSecret", { name, cluster: options.cluster, value });
      if (!options.output) print(`secret/${name} set for ${options.cluster ?? "the fleet"}`);
      await reportChanges(hub, changes, { output: options.output });
      if (options.wait) {
        await waitForRollouts(hub, await readersOf(hub, name, options.cluster), options.timeout);
      }
    });
}

/** A secret that was missing lets deliveries go out with no new revision, so the changes do not name them all. */
async function readersOf(hub: HubClient, secret: string, cluster: string | undefined): Promise<Rollout[]> {
  const readers: Rollout[] = [];
  for (const { name } of await hub.list("listPlacements", { cluster })) {
    const placement = await hub.call("getPlacement", { name });
    if (Array.isArray(placement.spec.secrets) && placement.spec.secrets.includes(secret)) {
      readers.push(placement);
    }
  }
  return readers;
}

function list(): AnyCommand {
  return hubCommand("list", "List the names of the secrets that are set.", {
    "Those of one cluster": "farspoke secret list --cluster shop-412",
  })
    .option("--cluster <cluster>", "only those set for this cluster")
    .addOption(outputOption())
    .action(async (options) => {
      const secrets = await (await connect(options)).list("listSecrets", { cluster: options.cluster });
      await printList(secrets, options.output, {
        none: "No secret is set.",
        header: ["NAME", "FOR", "UPDATED"],
        row: ({ name, cluster, updatedAt }) => [name, cluster ?? "(fleet)", ago(updatedAt)],
      });
    });
}

function remove(): AnyCommand {
  return hubCommand("delete", "Delete a secret. Clusters keep what they were sent.", {
    "Put a cluster back on the fleet's value": "farspoke secret delete till-pin --cluster shop-412",
  })
    .argument("<name>", "its name")
    .option("--cluster <cluster>", "the one set for this cluster, not the fleet's")
    .addOption(outputOption())
    .action(async (name, options) => {
      const hub = await connect(options);
      const changes = await hub.call("deleteSecret", { name, cluster: options.cluster });
      if (!options.output) print(`secret/${name} deleted for ${options.cluster ?? "the fleet"}`);
      await reportChanges(hub, changes, options);
    });
}
