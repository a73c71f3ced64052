import process from "node:process";
import { Option } from "@commander-js/extra-typings";
import { messageOf } from "../../api/logger.ts";
import { DEFAULT_AGENT_NAMESPACE, DEFAULT_TENANT_LABEL } from "../../api/names.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError, EXIT } from "../frame/errors.ts";
import { createLogger, logFormatOption, logLevelOption } from "../frame/logging.ts";
import { shutdownSignal } from "../frame/signals.ts";
import { address, durationMs } from "../frame/values.ts";
import { allowExecOption, allowInsecureTlsOption } from "./kubeconfig-options.ts";

const DEFAULT_LISTEN = { host: "127.0.0.1", port: 9440, optional: true };

export function agentCommand(): AnyCommand {
  return command(
    "agent",
    "Run the controllers on an edge cluster. It needs no hub, and dials one once it has joined.",
    {
      "Run alone on a k3s box": "farspoke agent --kubeconfig /etc/rancher/k3s/k3s.yaml",
      "Join a hub": 'FARSPOKE_JOIN="$TOKEN" farspoke agent --name shop-412 --state-dir /var/lib/farspoke',
      "Converge, then exit 0 if everything is Ready": "farspoke agent --once",
    },
  )
    .optionsGroup("Cluster:")
    .option(
      "--kubeconfig <file>",
      "KUBECONFIG, then ~/.kube/config, then the pod's service account, unless set",
    )
    .option("--context <name>", "the kubeconfig's current-context unless set")
    .addOption(allowExecOption())
    .addOption(allowInsecureTlsOption())
    .option("--namespace <name>", `where the agent keeps its state; ${DEFAULT_AGENT_NAMESPACE} unless set`)
    .optionsGroup("Controllers:")
    .option("--class <name>", "handle only the Bundles of this class")
    .option(
      "--tenant-label <key>",
      `the namespace label that names a tenant; ${DEFAULT_TENANT_LABEL} unless set`,
    )
    .option(
      "--cleanup-grace <duration>",
      "how long to keep the objects of an owner found gone at start; 10m unless set",
      durationMs,
    )
    .option(
      "--lease-duration <duration>",
      "how long standbys wait for a silent leader; 15s unless set",
      durationMs,
    )
    .option(
      "--watch-timeout <duration>",
      "how often watches are renewed, at the latest; 60s unless set",
      durationMs,
    )
    .option("--once", "converge and exit: 0 if every resource is Ready, else 1")
    .optionsGroup("Hub:")
    .option(
      "--join <token>",
      "a join token, needed once; prefer FARSPOKE_JOIN, which other users cannot list",
    )
    .option(
      "--state-dir <directory>",
      "holds the identity and the journal; under ~/.local/state/farspoke unless set",
    )
    .option("--hub-url <url>", "where to dial, in place of the token's URL")
    .option("--ca-file <file>", "more certificate authorities to trust, such as an inspecting proxy's")
    .option("--sync-dir <directory>", "trade files with the hub in this directory, and never dial")
    .option("--heartbeat <duration>", "how often to check that the link is alive; 30s unless set", durationMs)
    .option(
      "--hub-service-account <account>",
      "apply every delivery as this ServiceAccount: NAME or NAMESPACE/NAME",
    )
    .option("--name <name>", "the cluster's name, at enrolment and in templates")
    .optionsGroup("Monitoring:")
    .addOption(
      new Option(
        "--listen <address>",
        `where to serve /healthz, /readyz and /metrics; ${DEFAULT_LISTEN.host}:${DEFAULT_LISTEN.port} unless set`,
      )
        .argParser(address),
    )
    .addOption(logLevelOption())
    .addOption(logFormatOption())
    .action(
      async (
        { cleanupGrace, leaseDuration, watchTimeout, heartbeat, listen, logLevel, logFormat, ...options },
      ) => {
        const signal = shutdownSignal();
        const { startAgent } = await import("../../agent/mod.ts");
        const agent = await startAgent({
          ...options,
          cleanupGraceMs: cleanupGrace,
          leaseDurationMs: leaseDuration,
          watchTimeoutMs: watchTimeout,
          heartbeatMs: heartbeat,
          listen: listen ?? (options.once ? undefined : DEFAULT_LISTEN),
          log: await createLogger({ logLevel, logFormat }),
          signal,
        });
        const { ready } = await agent.done.catch((cause: unknown) => {
          throw new CliError(
            messageOf(cause),
            "Run it again once that has passed. Without --once, the agent waits by itself.",
          );
        });
        if (options.once && !ready) process.exitCode = EXIT.negative;
      },
    );
}
