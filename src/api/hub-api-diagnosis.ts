/** Why a cluster is not Ready, as the CLI and the dashboard tell it. It runs in browsers too. */
import type { ClusterDetail, ResourceView } from "./hub-api-views.ts";
import { ago, type Tone } from "./hub-api-wording.ts";
import { describeRef } from "./object.ts";
import type { ObjectProblem } from "./status.ts";

export interface Finding {
  tone: Tone;
  subject: string;
  text: string;
  /** The objects that are to blame. */
  causes: ObjectProblem[];
  next?: string;
}

/** What needs attention, the link first, then Placements, then the cluster's other resources. */
export function diagnose(cluster: ClusterDetail): Finding[] {
  const findings = linkFindings(cluster);
  const explained = new Set<ResourceView>();
  for (const { placement, state, reason, message } of cluster.targets) {
    if (state === "Ready" || state === "Stale") continue;
    const namesakes = cluster.resources.filter(({ kind, name }) => kind === "Bundle" && name === placement);
    const bundle = namesakes.length === 1 ? namesakes[0] : undefined;
    // A Bundle that tells the same story as its Placement is told once.
    if (bundle && bundle.reason === reason) explained.add(bundle);
    findings.push({
      tone: state === "Failed" ? "bad" : "warn",
      subject: `Placement ${placement} is ${state}`,
      text: `${reason}: ${message}`,
      causes: bundle && explained.has(bundle) ? bundle.problems : [],
    });
  }
  for (const resource of cluster.resources) {
    const { ready, reason, message, problems } = resource;
    if (ready === "True" || explained.has(resource) || (ready === "Stale" && problems.length === 0)) continue;
    findings.push({
      tone: ready === "False" ? "bad" : "warn",
      subject: `${describeRef(resource)} ${ready === "Stale" ? "was" : "is"} not Ready`,
      text: `${reason}: ${message}`,
      causes: problems,
    });
  }
  return findings;
}

function linkFindings(
  { name, state, lastSeen, lastDrop, transport, suspended, warnings }: ClusterDetail,
): Finding[] {
  const findings: Finding[] = [];
  const add = (tone: Tone, subject: string, text: string, next?: string): void => {
    findings.push({ tone, subject, text, causes: [], next });
  };
  if (state === "Pending") {
    add(
      "warn",
      "Pending",
      "no agent has joined under this name",
      `Make its token with \`farspoke token create --cluster ${name}\`.`,
    );
  } else if (state === "Revoked") {
    add(
      "bad",
      "Revoked",
      "its key is refused",
      `Let a new box take its place with \`farspoke token create --cluster ${name} --replace\`.`,
    );
  } else if (state === "Offline") {
    const byFile = transport === "file";
    add(
      "warn",
      "Offline",
      `last seen ${ago(lastSeen)}${
        lastDrop && !byFile ? ` (${lastDrop.reason})` : ""
      }, so its status is stale`,
      byFile
        ? "Bring its files in with `farspoke sync import`."
        : "Check the site's power and network, then the agent's log. An agent that runs keeps reconciling.",
    );
  }
  if (suspended) {
    add(
      "warn",
      "Suspended",
      "nothing is delivered to it",
      "Remove spec.suspend from its Cluster, and apply that.",
    );
  }
  for (const { reason, message } of warnings) add("bad", reason, message);
  return findings;
}
