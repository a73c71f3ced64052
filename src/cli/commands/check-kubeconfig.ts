import process from "node:process";
import { type AnyCommand, command } from "../frame/command.ts";
import { EXIT } from "../frame/errors.ts";
import { readInput } from "../frame/files.ts";
import { outputOption, printData } from "../frame/output.ts";
import { print } from "../frame/terminal.ts";
import { allowExecOption, allowInsecureTlsOption } from "./kubeconfig-options.ts";

export function checkKubeconfigCommand(): AnyCommand {
  return command(
    "check-kubeconfig",
    "Judge a kubeconfig by the agent's safety policy. Nothing is run or dialled. Exits 1 if it is rejected.",
    {
      "Would the agent accept this as its own?": "farspoke check-kubeconfig /etc/rancher/k3s/k3s.yaml",
      "Would a ClusterProvider accept it in a Secret?":
        "farspoke check-kubeconfig --untrusted remote.yaml -o json",
    },
  )
    .argument("<file>", "the kubeconfig, or - for stdin")
    .option("--untrusted", "judge it as held in a Secret: every entry counts, and paths to files are refused")
    .option("--context <name>", "the context to judge; current-context unless set")
    .addOption(allowExecOption())
    .addOption(allowInsecureTlsOption())
    .addOption(outputOption())
    .action(async (file, { output, ...options }) => {
      const { bytes, directory } = await readInput(file);
      const { checkKubeconfig } = await import("../../kube/kubeconfig/policy.ts");
      const verdict = checkKubeconfig(bytes, { ...options, directory });
      await printData(verdict, output, () => print(`${verdict.reason}: ${verdict.message}`));
      if (!verdict.valid) process.exitCode = EXIT.negative;
    });
}
