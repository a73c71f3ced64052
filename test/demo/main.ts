/** `npm run demo [-- --keep]` */
import { Command } from "@commander-js/extra-typings";
import { dirname } from "node:path";
import { aborted, shutdownSignal } from "../../src/cli/frame/signals.ts";
import { print } from "../../src/cli/frame/terminal.ts";
import { BINARY, ensureBinary } from "../support/farspoke.ts";
import { findProgram } from "../support/programs.ts";
import { Stage } from "./stage.ts";
import { STORY } from "./story.ts";

const { keep } = new Command("npm run demo --")
  .description("Shows Farspoke's main job on a throwaway cluster. Your own kubeconfig is never read.")
  .option("--keep", "stay up afterwards, until Ctrl-C")
  .parse()
  .opts();

const shortened = (text: string): string => text.replace(/(\S{24})\S{100,}/g, "$1…");

print("Compiling farspoke, and starting etcd and kube-apiserver on loopback…");
await ensureBinary();
await using stage = await Stage.start({
  narrator: {
    command: (line) => print(`   $ ${shortened(line)}`, "cyan"),
    output: (text) => text.trim() && print(shortened(text.trimEnd()).replace(/^/gm, "     ")),
  },
});

for (const [index, { title, run }] of STORY.entries()) {
  print(`\n${index + 1}. ${title}`, "bold");
  await run(stage);
}

if (keep) {
  const signal = shutdownSignal();
  const path = [dirname(BINARY), dirname(await findProgram("kubectl"))].join(":");
  print(`
The cluster, the hub and the agent are still up. In another terminal:

  export PATH="${path}:$PATH"
  export KUBECONFIG="${stage.plane.kubeconfigPath}"
  export FARSPOKE_HUB_CONFIG="${stage.hubConfig}"
  kubectl get farspoke --all-namespaces
  farspoke get clusters

The dashboard is at ${stage.hubUrl}; sign in with a token from "farspoke token create --role admin".
Ctrl-C stops and removes everything.`);
  await aborted(signal);
} else {
  print("\nDone; everything is removed. To explore it yourself: npm run demo -- --keep", "green");
}
