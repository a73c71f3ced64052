import { Cron } from "croner";
import type { MaintenanceWindow } from "../api/cluster.ts";
import { parseDuration } from "../api/duration.ts";

/** When a window next opens; `now` itself while it is open. Throws for a schedule that is invalid or never comes. */
export function nextOpening({ cron, duration, timeZone = "UTC" }: MaintenanceWindow, now: number): number {
  // Croner would read a sixth field by taking the first for seconds, and text with a colon as one date.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/.test(cron.trim())) {
    throw new RangeError(
      `The schedule "${cron}" must have five fields: minute, hour, day, month and weekday`,
    );
  }
  const opening = new Cron(cron, { timezone: timeZone }).nextRun(new Date(now - parseDuration(duration)));
  if (!opening) throw new RangeError(`The schedule "${cron}" never comes round`);
  return Math.max(now, opening.getTime());
}
