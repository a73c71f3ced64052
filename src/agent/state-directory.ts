import { homedir } from "node:os";
import { join } from "node:path";
import process from "node:process";

/** Holds the default state directories of agents and of a hub. */
export function stateHome(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "farspoke");
}

/** One for each API server: with another cluster's identity, an agent would take that cluster's deliveries. */
export function defaultStateDirectory(server: URL | undefined): string {
  const name = server
    ? (server.host + server.pathname).replace(/\/+$/, "").replace(/[^\w.-]/g, "_")
    : "unknown";
  return join(stateHome(), `agent-${name}`);
}
