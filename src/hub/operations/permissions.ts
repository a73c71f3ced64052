import picomatch from "picomatch";
import { type Caller, type Role, ROLES } from "../../api/hub-api-views.ts";
import { Refusal } from "../refusal.ts";

export function hasRole(caller: Caller, least: Role): boolean {
  return ROLES.indexOf(caller.role) >= ROLES.indexOf(least);
}

export function requireRole(caller: Caller, least: Role, action: string): void {
  if (hasRole(caller, least)) return;
  throw new Refusal(
    403,
    "Forbidden",
    `A ${caller.role} token may not ${action}: that needs the role ${least}`,
  );
}

export function mayChange({ placements }: Caller, placement: string): boolean {
  return placements === undefined || picomatch.isMatch(placement, placements, { nonegate: true });
}

export function requirePlacement(caller: Caller, placement: string): void {
  if (mayChange(caller, placement)) return;
  const globs = caller.placements!.join(", ");
  throw new Refusal(403, "Forbidden", `This token may not change Placement "${placement}", only ${globs}`);
}
