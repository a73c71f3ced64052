import process from "node:process";
import { messageOf, silentLogger } from "../../api/logger.ts";
import { DEFAULT_AGENT_NAMESPACE, DEFAULT_TENANT_LABEL } from "../../api/names.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError, EXIT } from "../frame/errors.ts";
import { outputOption, printData } from "../frame/output.ts";
import { printTable } from "../frame/table.ts";
import { note } from "../frame/terminal.ts";
import { repeated } from "../frame/values.ts";
import { allowExecOption, allowInsecureTlsOption } from "./kubeconfig-options.ts";

export function planCommand(): AnyCommand {
  return command(
    "plan",
    "Show what edge resources would create, change and prune on a cluster. It needs no hub and no agent, " +
      "writes nothing, and exits 1 if an object would fail.",
    {
      "Try a ClusterFanout before applying it": "farspoke plan -f fanout.yaml",
      "Try a tenant's resources in its namespace": "farspoke plan -f team/ --namespace blue",
    },
  )
    .requiredOption(
      "-f, --file <path>",
      "a file, a directory, or - for stdin; repeatable",
      repeated,
    )
    .option("--kubeconfig <file>", "KUBECONFIG, then ~/.kube/config, unless set")
    .option("--context <name>", "the kubeconfig's current-context unless set")
    .addOption(allowExecOption())
    .addOption(allowInsecureTlsOption())
    .option("-n, --namespace <name>", "the namespace of objects that name none", "default")
    .option("--agent-namespace <name>", "where the agent keeps its state", DEFAULT_AGENT_NAMESPACE)
    .option("--tenant-label <key>", "the namespace label that names a tenant", DEFAULT_TENANT_LABEL)
    .option("--name <name>", "cluster.name in templates, as the agent's --name")
    .addOption(outputOption())
    .action(
      async ({ file, kubeconfig, context, allowExec, allowInsecureTls, output, ...options }) => {
        const { plan } = await import("../../controllers/plan/plan.ts");
        const { KubeClient } = await import("../../kube/client.ts");
        const { endpointFor } = await import("../../kube/kubeconfig/endpoint.ts");
        const { LocalKubeconfig } = await import("../../kube/kubeconfig/local.ts");
        const { notOnCluster, refuseUnknownKinds } = await import("../plan-input.ts");
        const { readAllObjects } = await import("../frame/document.ts");

        const files = await readAllObjects(file);
        refuseUnknownKinds(files);
        const policy = { allowExec, allowInsecureTls };
        const verdict = new LocalKubeconfig({ path: kubeconfig, context, ...policy }).current();
        if (!verdict.valid) {
          throw new CliError(`${verdict.reason}: ${verdict.message}`, "Mend it, or pass --kubeconfig.");
        }
        const client = new KubeClient(endpointFor(verdict.connection));
        const absent = await notOnCluster(files, client, options.namespace).catch((cause: unknown) => {
          const problem = `Cannot read the cluster at ${verdict.connection.server}: ${messageOf(cause)}`;
          throw new CliError(problem, "Check that kubectl reaches it, or pass --kubeconfig or --context.");
        });
        const items = await plan(files, {
          client,
          policy,
          namespace: options.agentNamespace,
          defaultNamespace: options.namespace,
          tenantLabel: options.tenantLabel,
          clusterName: options.name,
          log: silentLogger,
        });
        if (items.length === 0) {
          throw new CliError(
            "The input holds no ClusterFanout, Fanout, Bundle, CAInjection or ClusterProvider",
            "For a Placement, use render or diff.",
          );
        }

        await printData({ items }, output, () => {
          const rows = items.flatMap(({ resource, changes, failures }) => [
            ...changes.map((
              { action, object, hookEvent },
            ) => [resource, action, object, hookEvent ? `${hookEvent} hook` : ""]),
            ...failures.map((
              { object, reason, message },
            ) => [resource, "fail", object, `${reason}: ${message}`]),
          ]);
          if (rows.length === 0) note("Nothing would change.");
          else printTable(["RESOURCE", "ACTION", "OBJECT", "WHY"], rows);
        });
        if (absent.length > 0) {
          note(
            `Not counted until they are on the cluster: ${
              absent.join(", ")
            }. Apply those first for a whole plan.`,
          );
        }
        if (items.some(({ failures }) => failures.length > 0)) process.exitCode = EXIT.negative;
      },
    );
}
