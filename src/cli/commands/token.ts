import { mkdir, open, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { Option } from "@commander-js/extra-typings";
import { labelPairs } from "../../api/hub-api-wording.ts";
import type { HubConfig } from "../../api/hub-api.ts";
import { timeCell } from "../fleet/cells.ts";
import { connect, hubCommand } from "../fleet/connection.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError } from "../frame/errors.ts";
import { outputOption, printData, printList } from "../frame/output.ts";
import { note, print, stderr } from "../frame/terminal.ts";
import { durationText, integerFrom, keyValues, repeated } from "../frame/values.ts";

export function tokenCommand(): AnyCommand {
  return command("token", "Make, list and revoke join tokens and API tokens.", {
    "Let one agent join": "farspoke token create",
    "Let CI change Placements": "farspoke token create --role deployer --name ci",
  }).addCommand(create()).addCommand(list()).addCommand(revoke());
}

function create(): AnyCommand {
  return hubCommand(
    "create",
    "Print a new join token or, with --role, an API token. It is shown only once.",
    {
      "Let 50 agents join this week, with a label":
        "farspoke token create --uses 50 --ttl 7d --label region=eu",
      "Replace a broken box": "farspoke token create --cluster shop-412 --replace",
      "Give CI the Placements of one team":
        "farspoke token create --role deployer --name ci --placement 'pos-*' --save ci.json",
    },
  )
    .option("--name <name>", "who or what it is for; the audit record shows it")
    .option(
      "--ttl <duration>",
      "its lifetime; unless set, 24h for a join token and no end for an API token",
      durationText,
    )
    .option("--uses <count>", "how many agents may join with it; 1 unless set", integerFrom(1))
    .option("--label <key=value>", "a label for the clusters that join; repeatable", keyValues)
    .option("--cluster <cluster>", "the only name that may join with it")
    .option("--replace", "let it replace the key of that cluster")
    .addOption(
      new Option("--role <role>", "make an API token").choices(["viewer", "deployer", "admin"] as const)
        .conflicts(["uses", "label", "cluster", "replace"]),
    )
    .option(
      "--placement <glob>",
      "the Placements that a deployer may change; repeatable; all unless set",
      repeated,
    )
    .option("--save <file>", "also write a hub config that holds the API token")
    .addOption(outputOption())
    .action(async (options) => {
      const { name, ttl, role, uses, label: labels, cluster, replace, placement: placements, save } = options;
      if (replace && !cluster) {
        throw new CliError("--replace needs --cluster", "Name the cluster to replace.");
      }
      if (placements && role !== "deployer") {
        throw new CliError("--placement limits a deployer", "Add --role deployer.");
      }
      if (save && !role) throw new CliError("--save is for API tokens", "Add --role.");
      const hub = await connect(options);
      const make = (): Promise<Made> =>
        role
          ? hub.call("createApiToken", { name, ttl, role, placements })
          : hub.call("createJoinToken", { name, ttl, uses, labels, cluster, replace });
      const made = await (save ? saving(save, hub.config, make) : make());
      await printData(made, options.output, () => print(made.token));
      if (stderr.interactive && !role) {
        note(`On the cluster, run: farspoke agent --name ${cluster ?? "NAME"} --join TOKEN`, "dim");
      }
    });
}

interface Made {
  id: string;
  token: string;
}

/** Claims the file first, so that a bad path leaves no token behind. */
async function saving(path: string, config: HubConfig, make: () => Promise<Made>): Promise<Made> {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, "wx", 0o600);
  try {
    const made = await make();
    await file.writeFile(`${JSON.stringify({ ...config, token: made.token }, null, 2)}\n`);
    return made;
  } catch (error) {
    await rm(path);
    throw error;
  } finally {
    await file.close();
  }
}

function list(): AnyCommand {
  return hubCommand("list", "List tokens, without their secrets.", { "List them": "farspoke token list" })
    .addOption(outputOption())
    .action(async (options) => {
      const tokens = await (await connect(options)).list("listTokens", {});
      await printList(tokens, options.output, {
        none: "There are no tokens.",
        header: ["ID", "NAME", "GRANTS", "STATE", "USES LEFT", "EXPIRES", "CREATED BY", "SCOPE"],
        row: (token) => [
          token.id,
          token.name,
          token.role ?? "join",
          token.state,
          token.usesLeft,
          timeCell(token.expiresAt),
          token.createdBy,
          [token.cluster ?? [], labelPairs(token.labels), token.placements ?? []].flat().join(","),
        ],
      });
    });
}

function revoke(): AnyCommand {
  return hubCommand("revoke", "Revoke a token. Clusters that have joined with it stay.", {
    "Revoke one by the ID that token list shows": "farspoke token revoke 3f9a1c07",
  })
    .argument("<id>", "the token's ID")
    .action(async (id, options) => {
      await (await connect(options)).call("revokeToken", { id });
      print(`token/${id} revoked`);
    });
}
