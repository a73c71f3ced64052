import type { KubeObject } from "../../../src/api/object.ts";
import { type PlacementInput, placementOf, startHubProcess, type TestHub } from "../../support/hub.ts";

export type Hub = Required<TestHub>;

/** A hub in a process of its own. */
export function startHub(flags: string[] = [], port?: number): Promise<Hub> {
  return startHubProcess(flags, { port }) as Promise<Hub>;
}

export function placement(name: string, objects: KubeObject[]): PlacementInput {
  const resources = objects.map((object) => ({ manifest: { ...object, metadata: { ...object.metadata } } }));
  return placementOf(name, { resources });
}
