import process from "node:process";
import { variableOf } from "../frame/environment.ts";
import { connect } from "./connection.ts";

const PATIENCE_MS = 2000;

/** The names of clusters or Placements, for completion. A hub that is absent or slow gives none. */
export async function hubNames(
  placeholder: string,
  prefix: string,
  flags: Map<string, string>,
): Promise<string[]> {
  if (placeholder !== "cluster" && placeholder !== "placement") return [];
  const flag = (name: string): string | undefined =>
    flags.get(name) ?? (process.env[variableOf(name)] || undefined);
  try {
    const hub = await connect({
      hubConfig: flag("hub-config"),
      hubUrl: flag("hub-url"),
      token: flag("token"),
      caFile: flag("ca-file"),
    });
    const route = placeholder === "cluster" ? "listClusters" : "listPlacements";
    const page = await hub.call(
      route,
      { search: prefix || undefined, limit: 1000 },
      AbortSignal.timeout(PATIENCE_MS),
    );
    return page.items.map(({ name }) => name);
  } catch {
    return [];
  }
}
