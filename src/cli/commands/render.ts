import { Option } from "@commander-js/extra-typings";
import { connect, hubCommand } from "../fleet/connection.ts";
import { withInputFlags } from "../fleet/input-flags.ts";
import type { AnyCommand } from "../frame/command.ts";
import { outputOption, printData, printYaml } from "../frame/output.ts";

export function renderCommand(): AnyCommand {
  return withInputFlags(hubCommand(
    "render",
    "Print the objects that Placements yield on a cluster. Exits 1 if a template fails, as on a missing value.",
    {
      "For a cluster of the input or the hub": "farspoke render -f fleet/ --cluster shop-412",
      "With no hub": "farspoke render -f baseline.yaml --values shop.yaml",
      "In CI, for every cluster": "farspoke render -f fleet/ --check",
    },
  ))
    .addOption(
      new Option("--cluster <cluster>", "a Cluster of the input, or else of the hub").conflicts("values"),
    )
    .option("--values <file>", "a Cluster, or a plain map that templates read as cluster.values")
    .addOption(
      new Option("--check", "try every Cluster of the input, or else of the hub, and list only the failures")
        .conflicts(["cluster", "values", "showSecrets"]),
    )
    .option("--lookups <file>", "objects that stand in for the live ones that lookups read")
    .option("--show-secrets", "print the values of Secrets")
    .addOption(outputOption())
    .action(async (options) => {
      const { readFleet } = await import("../fleet/documents.ts");
      const { checkAll, renderFor } = await import("../fleet/rendering.ts");
      const { scopeFromValues, scopesOf } = await import("../fleet/scopes.ts");
      const { readLookups } = await import("../fleet/lookups.ts");
      const fleet = await readFleet(options);
      const live = options.lookups === undefined ? undefined : await readLookups(options.lookups);
      const hub = (): ReturnType<typeof connect> => connect(options);
      if (options.check) {
        return checkAll(fleet.placements, await scopesOf(fleet.clusters, hub), live, options.output);
      }
      const scope = options.cluster === undefined
        ? await scopeFromValues(options.values)
        : (await scopesOf(fleet.clusters, hub, options.cluster))[0]!;
      const items = renderFor(fleet.placements, scope, { live, showSecrets: options.showSecrets });
      if (options.output === "json") await printData({ items }, "json");
      else await printYaml(items);
    });
}
