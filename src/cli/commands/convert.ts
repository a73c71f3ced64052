import process from "node:process";
import { type AnyCommand, command } from "../frame/command.ts";
import { EXIT } from "../frame/errors.ts";
import { outputOption, printData, printYaml } from "../frame/output.ts";
import { note, oneLine } from "../frame/terminal.ts";
import { repeated } from "../frame/values.ts";

export function convertCommand(): AnyCommand {
  return command(
    "convert",
    "Turn other tools' resources into Farspoke's. It takes ClusterExternalSecret, ClusterPushSecret, " +
      "TenantResource, GlobalTenantResource, ManagedResource and configbutler.ai's ClusterProvider, and touches no " +
      "cluster. What needs attention, and the safe order of migration, go to stderr. Exits 1 if something " +
      "could not be carried over.",
    {
      "From a file": "farspoke convert -f cluster-secret.yaml > converted.yaml",
      "From a cluster, with the Tenants that selectors refer to":
        "kubectl get globaltenantresources,tenants -o yaml | farspoke convert -f - > converted.yaml",
    },
  )
    .requiredOption("-f, --file <path>", "a file, a directory, or - for stdin; repeatable", repeated)
    .addOption(outputOption())
    .action(async (options) => {
      const { readAllObjects } = await import("../frame/document.ts");
      const { convert, OUTPUT_FILE } = await import("../convert/convert.ts");
      const { items, notes, steps } = convert(await readAllObjects(options.file));
      if (notes.some(({ type }) => type === "NotCarried")) process.exitCode = EXIT.negative;
      if (options.output === "json") {
        return await printData({ apiVersion: "v1", kind: "List", items, notes, steps }, "json");
      }

      await printYaml(items);
      for (const [type, heading] of [["NotCarried", "Not carried over:"], ["Check", "To check:"]] as const) {
        const shown = notes.filter((one) => one.type === type);
        if (shown.length > 0) note(heading, "bold");
        for (const { source, line, object, field, message } of shown) {
          note(`  ${oneLine(`${source}:${line}: ${object}: ${field}: ${message}`)}`);
        }
      }
      if (steps.length > 0) {
        note(`Save the output as ${OUTPUT_FILE}, deal with the above, and then, in this order:`, "bold");
      }
      steps.forEach(({ purpose, command }, index) => note(`  # ${index + 1}. ${purpose}\n  ${command}`));
    });
}
