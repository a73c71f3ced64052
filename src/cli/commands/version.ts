import process from "node:process";
import { VERSION } from "../../version.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { outputOption, printData } from "../frame/output.ts";
import { print } from "../frame/terminal.ts";

export function versionCommand(): AnyCommand {
  return command("version", "Print the version.", {
    "With the platform and runtime, for a bug report": "farspoke version -o json",
  })
    .addOption(outputOption())
    .action(async ({ output }) => {
      const platform = `${process.platform}/${process.arch}`;
      const details = { version: VERSION, platform, runtime: navigator.userAgent };
      await printData(details, output, () => print(`farspoke ${VERSION}`));
    });
}
