/** What `describe` prints. */
import { diagnose } from "../../api/hub-api-diagnosis.ts";
import type { ClusterDetail, EventView, PlacementDetail, SentSecret } from "../../api/hub-api-views.ts";
import { ago, inline, labelPairs, phaseOf } from "../../api/hub-api-wording.ts";
import { describeRef } from "../../api/object.ts";
import { note, oneLine, print } from "../frame/terminal.ts";
import {
  because,
  countsText,
  EVENT_HEADER,
  eventCells,
  printFields,
  printSection,
  stateCell,
  TARGET_HEADER,
  targetCells,
  timeCell,
} from "./cells.ts";

export function printCluster(
  cluster: ClusterDetail,
  events: EventView[],
  secrets: SentSecret[] | undefined,
): void {
  const { window, lastDrop, values } = cluster;
  printFields({
    "Name": cluster.name,
    "State": stateCell(cluster.state),
    "Health": stateCell(cluster.health),
    "Last seen": cluster.lastSeen &&
      `${timeCell(cluster.lastSeen)} (${ago(cluster.lastSeen)}), by ${cluster.transport}`,
    "Last drop": lastDrop && `${timeCell(lastDrop.time)} (${ago(lastDrop.time)}): ${lastDrop.reason}`,
    "Labels": labelPairs(cluster.labels).join(", "),
    "Annotations": labelPairs(cluster.annotations).join(", "),
    "Values": cluster.valueKeys.map((key) => values ? `${key}=${inline(values[key])}` : key).join(", "),
    "Window": window && `"${window.cron}" for ${window.duration}, ${window.timeZone ?? "UTC"}`,
    "Offline after": cluster.offlineAfter,
    "Enrolled": cluster.enrolledAt && `${timeCell(cluster.enrolledAt)}, key ${cluster.keyId}`,
    "Facts": Object.entries(cluster.facts).map(([key, value]) => `${key}=${inline(value)}`).join(", "),
  });
  printFindings(cluster);
  printSection(
    "Placements",
    ["NAME", ...TARGET_HEADER],
    cluster.targets.map((target) => [target.placement, ...targetCells(target)]),
  );
  printSection(
    "Resources",
    ["RESOURCE", "READY", "APPLIED", "DETAIL"],
    cluster.resources.map((resource) => [
      describeRef(resource),
      stateCell(resource.ready),
      resource.summary && `${resource.summary.applied}/${resource.summary.desired}`,
      because(resource),
    ]),
  );
  printSection(
    "Last events",
    ["TIME", ...EVENT_HEADER],
    events.map((event) => [timeCell(event.time), ...eventCells(event)]),
  );
  if (secrets?.length === 0) print("\nIt was never sent a Secret.");
  printSection(
    "Secrets ever sent",
    ["SECRET", "PLACEMENT", "FIRST SENT", "LAST SENT"],
    (secrets ?? []).map((
      sent,
    ) => [sent.secret, sent.placement, timeCell(sent.firstSent), timeCell(sent.lastSent)]),
  );
}

function printFindings(cluster: ClusterDetail): void {
  const findings = diagnose(cluster);
  if (findings.length > 0) print("\nNeeds attention:", "bold");
  for (const { tone, subject, text, causes, next } of findings) {
    print(`  ${oneLine(`${subject}: ${text}`)}`, tone === "bad" ? "red" : "yellow");
    for (const cause of causes) print(`    ${oneLine(`${cause.object}: ${because(cause)}`)}`);
    if (next) print(`    → ${oneLine(next)}`, "dim");
  }
}

export function printPlacement(placement: PlacementDetail): void {
  const metadata = [...labelPairs(placement.labels), ...labelPairs(placement.annotations)];
  printRollout(placement);
  printSection("Labels and annotations", undefined, metadata.map((pair) => [pair]));
  printSection(
    "Spec",
    undefined,
    Object.entries(placement.spec).map(([field, value]) => [`${field}:`, inline(value)]),
  );
  printSection("Objects", undefined, placement.objects.map((object) => [object]));
  const worst = placement.problems.find(({ state }) => state === "Failed");
  if (worst) note(`\nFor the cause, run "farspoke describe cluster ${worst.cluster}".`, "dim");
}

export function printRollout(placement: PlacementDetail): void {
  printFields({
    "Name": placement.name,
    "Revision": `${placement.revision}, updated ${ago(placement.updatedAt)}`,
    "Phase": stateCell(phaseOf(placement)),
    "Message": placement.message,
    "Clusters": countsText(placement.clusters),
  });
  printSection(
    "Stages",
    ["STAGE", "STATE", "CLUSTERS", "GATE"],
    placement.stages.map(({ name, state, clusters, manual, soakUntil }) => [
      name,
      stateCell(state),
      countsText(clusters),
      [manual ? "manual" : [], soakUntil ? `soaks until ${timeCell(soakUntil)}` : []].flat().join(", "),
    ]),
  );
  printSection(
    "Clusters that are not Ready",
    ["CLUSTER", ...TARGET_HEADER],
    placement.problems.map((target) => [target.cluster, ...targetCells(target)]),
  );
}
