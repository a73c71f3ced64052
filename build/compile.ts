/** `npm run compile` */
import { Command, Option } from "@commander-js/extra-typings";
import { resolve } from "node:path";
import { ARCHITECTURES, compile } from "./binary.ts";

const options = new Command("npm run compile --")
  .addOption(new Option("--arch <arch>", "compile for Linux on this architecture").choices(ARCHITECTURES))
  .addOption(new Option("--compiler <name>", "what to compile with").choices(["bun", "deno"] as const))
  .option("--outfile <path>", "where to write the binary", "dist/farspoke")
  .parse()
  .opts();

await compile({ ...options, outfile: resolve(options.outfile) });
console.error(`Wrote ${options.outfile}`);
