import * as v from "valibot";
import type { Address } from "../api/address.ts";
import { dnsLabel, labelKey } from "../api/fields.ts";
import type { Logger } from "../api/logger.ts";
import type { KubeconfigPolicy } from "../kube/kubeconfig/policy.ts";
import { validate } from "../manifest/validate.ts";
import type { HubLinkOptions } from "./link/options.ts";

export interface AgentOptions
  extends KubeconfigPolicy, Pick<HubLinkOptions, "join" | "hubUrl" | "caFile" | "syncDir" | "heartbeatMs"> {
  /** A path. Defaults to `KUBECONFIG`, then `~/.kube/config`, then the pod's service account. */
  kubeconfig?: string;
  /** Defaults to the kubeconfig's `current-context`. */
  context?: string;
  /** Holds the Lease, the ledgers and the deliveries. @default "farspoke-system" */
  namespace?: string;
  /** Handle only the Bundles of this class. */
  class?: string;
  /** The cluster's name: at enrolment, and as `cluster.name` in templates until a hub gives one. */
  name?: string;
  /** The namespace label that says which tenant a namespace belongs to. @default "farspoke.io/tenant" */
  tenantLabel?: string;
  /** How long the objects of an owner that was found gone at start are kept. @default 600_000 */
  cleanupGraceMs?: number;
  /** How long standbys wait for a silent leader. @default 15_000 */
  leaseDurationMs?: number;
  /** How long a dead watch can go unnoticed. @default 60_000 */
  watchTimeoutMs?: number;
  /** Holds the hub identity and the journal. @default "$XDG_STATE_HOME/farspoke/agent-HOST_PORT" */
  stateDir?: string;
  /** `NAME` or `NAMESPACE/NAME`: every delivery from the hub is applied as this ServiceAccount. */
  hubServiceAccount?: string;
  /** Where to serve `/healthz`, `/readyz` and `/metrics`; nowhere by default. If `optional`, it may be taken. */
  listen?: Address & { optional?: boolean };
  /** Converge, then stop. What would block the agent ends it instead. */
  once?: boolean;
  /** Silent by default. */
  log?: Logger;
  /** Stops the agent, as `Agent.stop` does. */
  signal?: AbortSignal;
}

function durationBetween(leastMs: number, least: string): v.GenericSchema<number> {
  const message = `must be from ${least} to 24h`;
  return v.pipe(v.number(), v.minValue(leastMs, message), v.maxValue(86_400_000, message));
}

/** Throws for options that cannot work, naming the flag. The hub link checks its own. */
export function checkAgentOptions(options: AgentOptions): void {
  const checks: [flag: string, schema: v.GenericSchema, value: unknown][] = [
    ["--namespace", dnsLabel, options.namespace],
    ["--class", dnsLabel, options.class],
    ["--tenant-label", labelKey, options.tenantLabel],
    ["--lease-duration", durationBetween(3000, "3s"), options.leaseDurationMs],
    ["--watch-timeout", durationBetween(2000, "2s"), options.watchTimeoutMs],
    ["--heartbeat", durationBetween(1, "1ms"), options.heartbeatMs],
  ];
  for (const [flag, schema, value] of checks) validate(v.optional(schema), value, flag);

  const { join, hubUrl, caFile, syncDir, heartbeatMs, hubServiceAccount } = options;
  if (
    options.class && (join ?? hubUrl ?? caFile ?? syncDir ?? heartbeatMs ?? hubServiceAccount) !== undefined
  ) {
    throw new Error("Only the default class runs the hub link: leave out --class, or the hub's flags");
  }
}
