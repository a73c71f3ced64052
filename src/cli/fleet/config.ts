import { existsSync } from "node:fs";
import { join } from "node:path";
import { type HubConfig, hubConfig } from "../../api/hub-api.ts";
import { validate } from "../../manifest/validate.ts";
import { readOneDocument } from "../frame/document.ts";
import { CliError } from "../frame/errors.ts";
import { readInput } from "../frame/files.ts";
import { type ConnectionOptions, defaultHubConfigPath, defaultHubStateDir } from "./connection.ts";
import { isLoopback } from "./transport.ts";

const MAX_CONFIG_BYTES = 2 ** 20;

/** The hub's address and credentials, from the flags and the config file. */
export async function loadHubConfig(options: ConnectionOptions): Promise<HubConfig> {
  // A default config's token never goes to a URL that it does not name.
  const path = options.hubConfig ?? (options.hubUrl ? undefined : findDefaultConfig());
  const document = path === undefined ? undefined : await readOneDocument(path, MAX_CONFIG_BYTES);
  const stored = document && validate(hubConfig, document.value, document);
  const token = (options.token ?? stored?.token)?.trim();
  if (!token) throw new CliError("There is no token for this hub", "Give --token, or --hub-config.");
  if (/[^!-~]/.test(token)) {
    throw new CliError("The token holds spaces or other stray characters", "Copy it again, whole and alone.");
  }
  if (token.startsWith("fsjoin")) {
    throw new CliError(
      "That is a join token, which only an agent takes",
      'Make an API token with "farspoke token create --role ROLE".',
    );
  }
  const ca = options.caFile === undefined
    ? stored?.ca
    : new TextDecoder().decode((await readInput(options.caFile, MAX_CONFIG_BYTES)).bytes);
  return { version: 1, url: checkedUrl(options.hubUrl ?? stored!.url), token, ca };
}

function findDefaultConfig(): string {
  const places = [defaultHubConfigPath(), join(defaultHubStateDir(), "admin.json")];
  const found = places.find((place) => existsSync(place));
  if (found) return found;
  throw new CliError(
    `There is no hub config at ${places.join(" or ")}`,
    `Give --hub-config, with the admin.json of the hub's state directory, or copy that to ${
      places[0]
    } and set its url.`,
  );
}

function checkedUrl(text: string): string {
  const url = URL.parse(text.replace(/^wss:/, "https:"));

  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url))) {
    return url.origin + url.pathname.replace(/\/+$/, "");
  }
  throw new CliError(
    `Cannot use "${text}" as the hub's URL`,
    "Give an https:// URL: anything else would show the token to the network.",
  );
}
