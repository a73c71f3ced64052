import { Option } from "@commander-js/extra-typings";
import { DEFAULT_AGENT_NAMESPACE } from "../../api/names.ts";
import { DEFAULT_IMAGE } from "../../install/image.ts";
import type { InstallOptions } from "../../install/manifests.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError } from "../frame/errors.ts";
import { outputOption, printData, printYaml } from "../frame/output.ts";
import { integerFrom } from "../frame/values.ts";

export function manifestsCommand(): AnyCommand {
  return command(
    "manifests",
    "Print the YAML that installs an agent in a cluster. It holds the namespace, CRDs, roles and Deployment.",
    {
      "Install an agent": "farspoke manifests --image registry.example.com/farspoke:v1 | kubectl apply -f -",
      "Install one that joins a hub":
        "farspoke manifests --join-secret join --name shop-412 | kubectl apply -f -",
      "Install the CRDs alone": "farspoke manifests --crds | kubectl apply -f -",
    },
  )
    .addOption(
      new Option("--crds", "print the CRDs alone").conflicts(["image", "joinSecret", "name", "replicas"]),
    )
    .option("--image <reference>", "the container image", DEFAULT_IMAGE)
    .option("--namespace <name>", "where the agent runs", DEFAULT_AGENT_NAMESPACE)
    .option("--join-secret <name>", 'a Secret in that namespace whose key "token" holds a join token')
    .option("--name <name>", "the cluster's name, in templates and at the hub")
    .option(
      "--replicas <count>",
      "how many agents to run; one leads and the others stand by",
      integerFrom(1),
      1,
    )
    .addOption(outputOption())
    .action(async ({ crds: crdsOnly, output, ...flags }) => {
      await checkFlags(flags);
      const items = crdsOnly
        ? (await import("../../api/crd.ts")).crds()
        : (await import("../../install/manifests.ts")).installManifests(flags);
      if (output === "json") await printData({ apiVersion: "v1", kind: "List", items }, output);
      else await printYaml(items);
    });
}

async function checkFlags({ namespace, image, joinSecret, name }: InstallOptions): Promise<void> {
  const { dnsLabel, dnsSubdomain } = await import("../../api/fields.ts");
  const { validate } = await import("../../manifest/validate.ts");
  validate(dnsLabel, namespace, "--namespace");
  if (joinSecret !== undefined) validate(dnsSubdomain, joinSecret, "--join-secret");
  if (name !== undefined) validate(dnsSubdomain, name, "--name");
  if (!/^\w[\w./:@-]*$/.test(image)) {
    throw new CliError(
      `--image "${image}" is no image reference`,
      "Give one such as example.com/farspoke:v1.",
    );
  }
}
