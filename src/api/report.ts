/** What the controllers tell the rest of the agent: the journal, the hub link and the metrics. */
import type { KubeObject, ObjectRef } from "./object.ts";

/** Something that happened to a Farspoke resource: a Ready transition, a repair, a prune. */
export interface Occurrence {
  resource: ObjectRef;
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

export interface EndedPass {
  resource: ObjectRef;
  seconds: number;
  result: "success" | "error";
}

export interface Reporter {
  record(occurrence: Occurrence): void;
  /** A Farspoke resource as its watch last saw it, status included. */
  resourceChanged(resource: KubeObject): void;
  resourceDeleted(resource: ObjectRef): void;
  /** Every resource that exists has now been passed to `resourceChanged`. */
  resourcesListed(): void;
  passEnded?(pass: EndedPass): void;
}
