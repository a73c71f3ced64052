/** FARSPOKE_<FLAG> stands in for every flag. */
import process from "node:process";
import type { Option } from "@commander-js/extra-typings";
import { CliError } from "./errors.ts";

export function variableOf(flag: string): string {
  return `FARSPOKE_${flag.toUpperCase().replaceAll("-", "_")}`;
}

/** Commander reads a variable whatever it holds. This unbinds one that is empty, or turns a switch off. */
export function unbindUnlessSet(option: Option): void {
  const value = option.envVar && process.env[option.envVar];
  const isSwitch = !option.required && !option.optional;
  if (!value || (isSwitch && /^(false|0|no|off)$/i.test(value))) option.envVar = undefined;
  else if (isSwitch && !/^(true|1|yes|on)$/i.test(value)) {
    throw new CliError(
      `${option.envVar} is "${value}", but ${option.long} is a switch`,
      "Set it to true or false.",
    );
  }
}
