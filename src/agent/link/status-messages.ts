/** Status as messages that are sure to fit the wire. */
import {
  MAX_REPORTED_RESOURCES,
  type PlacementsMessage,
  type PlacementState,
  type ResourceName,
  type ResourcesMessage,
  type ResourceStatus,
  withoutDetails,
} from "../../api/wire.ts";
import { Buffer } from "node:buffer";

/** Past this, details give way, so that every resource is still named. */
const DETAILED_BYTES = 1024 * 1024;

export function placementsMessage(states: PlacementState[], whole: boolean): PlacementsMessage {
  const items = fits(states)
    ? states
    : states.map((state) => ({ ...state, health: state.health && withoutDetails(state.health) }));
  return { type: "placements", whole, items };
}

/** Past the limit, resources that are Ready are the first to be left out. */
export function resourcesMessage(
  all: ResourceStatus[],
  whole: boolean,
  gone: ResourceName[] = [],
): ResourcesMessage {
  const some = all.toSorted((a, b) => Number(a.state === "Ready") - Number(b.state === "Ready"))
    .slice(0, MAX_REPORTED_RESOURCES);
  return {
    type: "resources",
    whole,
    items: fits(some) ? some : some.map(withoutDetails),
    gone: gone.slice(0, MAX_REPORTED_RESOURCES),
  };
}

function fits(items: unknown[]): boolean {
  return Buffer.byteLength(JSON.stringify(items)) <= DETAILED_BYTES;
}
