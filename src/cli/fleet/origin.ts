import { GROUP } from "../../api/names.ts";
import { groupOf } from "../../api/object.ts";
import type { Origin, SourcedObject } from "../../manifest/read.ts";

export function placeOf({ source, line }: Origin): string {
  return `${source}:${line}`;
}

/** Whether an object is for the hub, and not for a cluster. */
export function isHubKind({ object: { apiVersion, kind } }: SourcedObject): boolean {
  return groupOf(apiVersion) === GROUP && (kind === "Placement" || kind === "Cluster");
}
