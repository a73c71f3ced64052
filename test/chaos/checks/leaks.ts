/** Looks for the planted value everywhere that a Secret's value must not be. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { requestFor } from "../../../src/api/hub-api-request.ts";
import { type RouteName, routes } from "../../../src/api/hub-api.ts";
import { send } from "../../../src/cli/fleet/transport.ts";
import { waitUntil } from "../../support/wait-until.ts";
import { base64 } from "../../support/objects.ts";
import type { AuditedWrite } from "../audit-trail.ts";
import { CLUSTER, documentsOf } from "../documents.ts";
import type { Violation } from "../history.ts";
import { PLANTED, type World } from "../model.ts";
import { logsOf, type Rig } from "../rig.ts";

/** Base64 spells a text in one of three ways, by where it starts. */
const spellings = (text: string): string[] =>
  [0, 1, 2].map((skipped) => base64(text.slice(skipped)).slice(0, -4));
/** A Secret that holds a Secret's manifest has the value in base64 twice. */
const FORMS = [PLANTED, ...spellings(PLANTED), ...spellings(PLANTED).flatMap(spellings)];

type Place = [name: string, text: string];

export async function leaks(rig: Rig, world: World, writes: AuditedWrite[]): Promise<Violation[]> {
  const places: Place[] = [
    ...Object.entries(logsOf(rig)).map(([name, text]): Place => [`the log of ${name}`, text]),
    // Every Event, status and ledger ever sent, not only those that last.
    ...writes.map(({ id, request }): Place => [`a write to ${id}`, JSON.stringify(request ?? "")]),
    ...await hubReplies(rig, world),
    ...await filesIn(rig.hub.stateDir),
  ];
  for (const { name, runs, stateDir } of rig.agents) {
    const metrics = await waitUntil(async () => await (await fetch(`${runs.at(-1)!.url}/metrics`)).text());
    places.push([`the metrics of ${name}`, metrics], ...await filesIn(stateDir));
  }
  return places.flatMap(([name, text]): Violation[] => {
    const at = FORMS.map((form) => text.indexOf(form)).find((index) => index >= 0);
    if (at === undefined) return [];
    const around = JSON.stringify(text.slice(Math.max(0, at - 150), at + 60));
    return [{ invariant: "no Secret value leaks", evidence: `${name} holds ${around}` }];
  });
}

/** Every GET route, the metrics, and a diff in which each Secret differs. */
async function hubReplies({ hub }: Rig, world: World): Promise<Place[]> {
  const edited = structuredClone(world);
  for (const owner of Object.values(edited.owners)) owner.edition++;
  const documents = [...documentsOf(edited).values()];
  const clusters = documents.filter(({ kind }) => kind === "Cluster");
  const placements = documents.filter(({ kind }) => kind === "Placement");
  const requests = [
    { method: "GET" as const, path: "/metrics" },
    requestFor("apply", { clusters, placements, dryRun: true } as never),
  ];
  for (const [route, { method, path }] of Object.entries(routes)) {
    const names = path.includes("/clusters/:name")
      ? [CLUSTER]
      : placements.map(({ metadata }) => metadata.name);
    const inputs = path.includes(":name") ? names.map((name) => ({ name })) : [{}];
    if (method === "GET") requests.push(...inputs.map((input) => requestFor(route as RouteName, input)));
  }
  const events = await hub.list("listEvents", {});
  return [
    ["the hub's events", JSON.stringify(events)],
    ...await Promise.all(requests.map(async (request): Promise<Place> => {
      const { status, text } = await send(hub.admin, request);
      if (status !== 200) throw new Error(`The hub answered ${request.path} with ${status}: ${text}`);
      return [`the hub's reply to ${request.path}`, text];
    })),
  ];
}

async function filesIn(directory: string): Promise<Place[]> {
  const files = (await readdir(directory, { recursive: true, withFileTypes: true })).filter((e) =>
    e.isFile()
  );
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return await Promise.all(paths.map(async (path): Promise<Place> => [path, await readFile(path, "latin1")]));
}
