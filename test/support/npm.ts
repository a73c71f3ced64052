import { delimiter } from "node:path";
import process from "node:process";
import { ROOT } from "./checkout.ts";
import { outputOf } from "./process.ts";

/** As in a user's shell: none of the checkout's tools, and none of the settings that `npm run` passes down. */
export const env = {
  PATH: process.env.PATH!.split(delimiter).filter((entry) => !entry.includes("node_modules")).join(delimiter),
  npm_config_allow_scripts: undefined,
  npm_config_local_prefix: undefined,
};

export const npm = (args: string[], cwd: string) =>
  outputOf("npm", [...args, "--prefer-offline"], { cwd, env });

/** Gives the tarball's name. */
export async function packInto(directory: string): Promise<string> {
  return (await npm(["pack", "--silent", "--pack-destination", directory], ROOT)).trim();
}
