/** From the command line and the environment to the scenarios to run, each with its settings. */
import process from "node:process";
import { parseArgs } from "node:util";
import { parseDuration } from "../../src/api/duration.ts";
import { variableOf } from "./contenders/peer.ts";
import { markdown } from "./harness/report.ts";
import type { Scenario, Settings } from "./harness/scenario.ts";
import { GROUPS } from "./scenarios/mod.ts";

const PEERS = ["config-syncer", "ocm", "external-secrets", "capsule"];
const SCENARIOS = Object.values(GROUPS).flat();

export interface Plan {
  scenario: Scenario;
  settings: Settings;
}

export function help(): string {
  const rows = Object.entries(GROUPS).flatMap(([group, scenarios]) =>
    scenarios.map(({ name, sizes }) => [
      name,
      group,
      Object.entries(sizes).map(([size, [full]]) => `${size}=${full}`).join(" "),
    ])
  );
  return `Usage: npm run bench -- [SCENARIO|GROUP|all]... [options]

With no name, the group "quick" runs.

  --runs N          Rounds of each timed job (5; 1 with --small)
  --size NAME=N     Changes a size of every chosen scenario that has it; repeatable
  --duration D      How long idle and churn last, and memory rests, such as 10m
  --small           The least sizes: checks the suite, and measures nothing
  --peers A,B|none  Which peers run (all that the environment names): ${PEERS.join(", ")}
  --lifted-only     Skips the slow runs of peers at their default rate limits

${markdown({ header: ["Scenario", "Group", "Sizes"], rows })}`;
}

function positive(text: string | undefined, what: string): number {
  if (!/^[1-9]\d*$/.test(text ?? "")) throw new RangeError(`${what} must be a whole number above 0`);
  return Number(text);
}

function scenariosNamed(name: string): Scenario[] {
  if (name === "all") return SCENARIOS;
  const found = Object.hasOwn(GROUPS, name) ? GROUPS[name]! : SCENARIOS.filter((one) => one.name === name);
  if (found.length === 0) throw new RangeError(`There is no scenario or group "${name}"`);
  return found;
}

function peersNamed(list: string | undefined): string[] {
  const available = PEERS.filter((peer) => process.env[variableOf(peer)]);
  if (list === undefined) return available;
  const peers = list === "none" ? [] : list.split(",");
  for (const peer of peers) {
    if (!PEERS.includes(peer)) throw new RangeError(`There is no peer "${peer}"`);
    if (!available.includes(peer)) throw new RangeError(`Set ${variableOf(peer)} to the binary of ${peer}`);
  }
  return peers;
}

export function parsePlans(args: string[]): Plan[] {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      "runs": { type: "string" },
      "size": { type: "string", multiple: true, default: [] },
      "duration": { type: "string" },
      "small": { type: "boolean" },
      "peers": { type: "string" },
      "lifted-only": { type: "boolean" },
    },
  });
  const scenarios = [...new Set((positionals.length ? positionals : ["quick"]).flatMap(scenariosNamed))];
  const overrides = new Map(values.size.map((pair) => {
    const [name = "", value] = pair.split("=");
    if (!scenarios.some(({ sizes }) => name in sizes)) {
      throw new RangeError(`No chosen scenario has a size "${name}"`);
    }
    return [name, positive(value, `--size ${name}`)];
  }));
  if (values.duration && !scenarios.some(({ duration }) => duration)) {
    throw new RangeError("No chosen scenario has a duration");
  }
  const scale = values.small ? 1 : 0;
  return scenarios.map((scenario) => ({
    scenario,
    settings: {
      sizes: Object.fromEntries(
        Object.entries(scenario.sizes).map(([name, size]) => [name, overrides.get(name) ?? size[scale]]),
      ),
      runs: positive(values.runs ?? (values.small ? "1" : "5"), "--runs"),
      durationMs: scenario.duration ? parseDuration(values.duration ?? scenario.duration[scale]) : 0,
      peers: peersNamed(values.peers),
      peerDefaults: !values["lifted-only"],
    },
  }));
}
