/** The agents' writes as the API server recorded them, with the bodies of all but Secrets. */
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { LiveObject } from "../support/site.ts";

export interface AuditedWrite {
  /** When the server finished with it. */
  at: number;
  user: string;
  verb: string;
  /** `resource/namespace/name` */
  id: string;
  subresource?: string;
  code: number;
  request?: unknown;
  response?: LiveObject;
}

export function auditPolicy(users: string[]): object {
  const verbs = ["create", "update", "patch", "delete", "deletecollection"];
  return {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["RequestReceived"],
    omitManagedFields: true,
    rules: [
      { level: "None", resources: [{ group: "coordination.k8s.io" }, { group: "apiextensions.k8s.io" }] },
      { level: "Metadata", users, verbs, resources: [{ group: "", resources: ["secrets"] }] },
      { level: "RequestResponse", users, verbs },
    ],
  };
}

export class AuditTrail {
  #read = 0;

  constructor(readonly path: string) {}

  /** The writes since the last call. */
  async next(): Promise<AuditedWrite[]> {
    const bytes = await buffer(createReadStream(this.path, { start: this.#read }));
    const wholeLines = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
    this.#read += wholeLines.length;
    return wholeLines.toString().split("\n").slice(0, -1)
      // A server that is killed can leave half a line, which its successor continues.
      .map((line) => JSON.parse(line.slice(line.lastIndexOf('{"kind":"Event","apiVersion":"audit.k8s.io'))))
      .filter(({ requestURI }) => !requestURI.includes("dryRun="))
      .map(({ objectRef: { resource, namespace = "", name = "", subresource }, ...event }) => ({
        at: Date.parse(event.stageTimestamp),
        user: event.user.username,
        verb: event.verb,
        id: `${resource}/${namespace}/${name}`,
        subresource,
        code: event.responseStatus?.code,
        request: event.requestObject,
        response: event.responseObject,
      }));
  }
}
