/** The flags that `apply`, `diff` and `render` share. */
import { type Command, Option, type OptionValues } from "@commander-js/extra-typings";
import { once, repeated } from "../frame/values.ts";

export type InputFlags = {
  file: string[];
  name?: string;
  selector?: string;
  allClusters?: true;
  namespace?: string;
};

export function withInputFlags<Options extends OptionValues>(
  command: Command<[], Options>,
): Command<[], Options & InputFlags> {
  return command
    .requiredOption("-f, --file <path>", "a file, a directory, or - for stdin; repeatable", repeated)
    .option("--name <placement>", "wrap plain manifests in a Placement of this name")
    .option("-l, --selector <selector>", "with --name: the clusters that get it, such as region=eu", once)
    .addOption(new Option("--all-clusters", "with --name: every cluster gets it").conflicts("selector"))
    .option("-n, --namespace <namespace>", "with --name: the namespace of objects that name none") as Command<
      [],
      Options & InputFlags
    >;
}

export function pruneOption(): Option<"--prune"> {
  return new Option("--prune", "delete the Placements and Clusters of this set that the input no longer has");
}

export function setOption(): Option<"--set <name>"> {
  return new Option(
    "--set <name>",
    'the group that --prune looks at, such as one for each repository; "default" unless set',
  )
    .conflicts("name");
}
