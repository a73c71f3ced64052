import { join } from "node:path";
import { Option } from "@commander-js/extra-typings";
import type { HubOptions } from "../../hub/options.ts";
import { stateOptions, withStateFlags } from "../fleet/state.ts";
import { type AnyCommand, command } from "../frame/command.ts";
import { CliError } from "../frame/errors.ts";
import { createLogger, logFormatOption, logLevelOption } from "../frame/logging.ts";
import { aborted, shutdownSignal } from "../frame/signals.ts";
import { note, stderr } from "../frame/terminal.ts";
import { address, durationMs, integerFrom } from "../frame/values.ts";

export function runHubCommand(): AnyCommand {
  return withStateFlags(command(
    "hub",
    "Run the hub that agents dial. It serves the agents, the API, the dashboard and /metrics, and writes " +
      "admin.json in its state directory, which the other commands take as --hub-config.",
    {
      "Try it on this machine": "farspoke hub --listen 127.0.0.1:8443",
      "Serve a fleet": "farspoke hub --state-dir /var/lib/farspoke-hub --url https://hub.example.com:8443",
      "Run behind a TLS proxy":
        "farspoke hub --behind-proxy --listen 127.0.0.1:8080 --url https://hub.example.com",
    },
  ))
    .addOption(
      new Option("--listen <address>", "where to listen").argParser(address).default({ port: 8443 }, ":8443"),
    )
    .option("--url <url>", "the https:// URL that agents dial; from --listen or this host's name unless set")
    .option("--tls-cert <file>", "a certificate chain to serve, in place of one from the hub's own CA")
    .option("--tls-key <file>", "its private key")
    .addOption(
      new Option("--behind-proxy", "serve plain HTTP to a TLS proxy; needs --url").conflicts([
        "tlsCert",
        "tlsKey",
      ]),
    )
    .option("--heartbeat <duration>", "how often a quiet link is checked; 30s unless set", durationMs)
    .option(
      "--max-removals <count>",
      "refuse changes that take a Placement off more clusters; 5 unless set",
      integerFrom(0),
    )
    .option("--events-per-cluster <count>", "how many events to keep; 200000 unless set", integerFrom(1))
    .option("--public-metrics", "serve /metrics without a token")
    .addOption(logLevelOption())
    .addOption(logFormatOption())
    .action(async (options) => {
      const signal = shutdownSignal();
      const tls = tlsOf(options);
      const state = stateOptions(options);
      const [{ startHub }, log] = await Promise.all([import("../../hub/mod.ts"), createLogger(options)]);
      const { listen, url, heartbeat: heartbeatMs, maxRemovals, eventsPerCluster, publicMetrics } = options;
      await using hub = await startHub({
        ...state,
        listen,
        url,
        tls,
        heartbeatMs,
        maxRemovals,
        eventsPerCluster,
        publicMetrics,
        log,
      });
      if (stderr.interactive) {
        const config = options.stateDir ? ` --hub-config ${join(state.stateDir, "admin.json")}` : "";
        note(`\nDashboard:        ${hub.url}`);
        note(`To sign in:       farspoke token create --role admin${config}`);
        note(`To add a cluster: farspoke token create${config}\n`);
      }
      await aborted(signal);
    });
}

function tlsOf(
  { tlsCert, tlsKey, behindProxy }: { tlsCert?: string; tlsKey?: string; behindProxy?: boolean },
): HubOptions["tls"] {
  if (tlsCert && tlsKey) return { certFile: tlsCert, keyFile: tlsKey };
  if (tlsCert || tlsKey) throw new CliError("--tls-cert and --tls-key go together", "Give both, or neither.");
  return behindProxy ? "proxy" : undefined;
}
