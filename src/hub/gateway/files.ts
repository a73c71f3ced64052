/** The hub's side of sync by file. */
import type { RouteOutput } from "../../api/hub-api.ts";
import { type HubMessage, negotiateCapabilities } from "../../api/wire.ts";
import { LinkError } from "../../link/error.ts";
import type { KeyRing } from "../../link/keys.ts";
import { hubFileName, openAgentFile, sealHubFile } from "../../link/sync-file.ts";
import { clusterNamed } from "../operations/clusters.ts";
import { Refusal } from "../refusal.ts";
import { clusterObstacle } from "../rollout/members.ts";
import { loadChunk } from "../store/content.ts";
import { presenceOf, updatePresence } from "../store/records.ts";
import { identifyAgent } from "./identify.ts";
import { errandMessage, errandOf, mayReceive, recordMessage } from "./outbox.ts";
import type { PeerContext } from "./peer.ts";
import { takeReport } from "./reports.ts";

type Context = PeerContext & { keys: KeyRing };

function refuseBadFile(error: unknown): never {
  throw error instanceof LinkError ? new Refusal(400, error.reason, error.message) : error;
}

export async function importFile(
  { store, driver, keys }: Context,
  bytes: Uint8Array,
  actor: string,
): Promise<RouteOutput<"importSync">> {
  const file = await openAgentFile(bytes, keys).catch(refuseBadFile);
  const result = await store.write((transaction): RouteOutput<"importSync"> => {
    const { state, now } = transaction;
    const { cluster, enrolled } = identifyAgent(transaction, file);
    const { fileCounter = -1, session } = presenceOf(state, cluster);
    const fresh = file.counter > fileCounter;
    // A live socket knows better than any file.
    const takesStatus = fresh && !session;
    if (fresh) updatePresence(state, cluster, { fileCounter: file.counter });
    if (takesStatus) {
      const capabilities = negotiateCapabilities(file.capabilities);
      updatePresence(state, cluster, { transport: "file", lastSeen: now, capabilities });
    }
    let events = 0;
    for (const message of file.messages) {
      if (message.type === "want" || (message.type !== "journal" && !takesStatus)) continue;
      const before = transaction.events.length;
      takeReport(transaction, cluster, message);
      events += transaction.events.slice(before).filter(({ body }) =>
        JSON.parse(body).source === "agent"
      ).length;
    }
    if (!fresh && events === 0) return { cluster, outcome: "AlreadySeen", events };
    transaction.audit(
      actor,
      "import sync file",
      `Cluster/${cluster}`,
      `File ${file.counter}, ${events} events`,
    );
    return { cluster, outcome: enrolled ? "Enrolled" : "Imported", events };
  }).catch(refuseBadFile);
  await driver.decided();
  return result;
}

export async function exportFile(
  { store, contents, driver, keys }: Context,
  name: string,
  actor: string,
): Promise<RouteOutput<"exportSync">> {
  await driver.decided();
  const { state } = store;
  const cluster = clusterNamed(state, name);
  if (!cluster.enrolment || cluster.enrolment.revoked) {
    const { reason, message } = clusterObstacle(cluster)!;
    throw new Refusal(
      409,
      reason,
      `Cannot export for "${name}". ${message}: import its enrolment file first.`,
    );
  }
  const { sign, encrypt } = state.keys.get(cluster.enrolment.keyId)!;
  const { cursors, fileCounter = 0 } = presenceOf(state, name);
  const messages: HubMessage[] = cursors.map((cursor) => ({ type: "ack", ...cursor }));
  const errands = state.targets.entries(name)
    .flatMap(([placement, target]) => errandOf(state, cluster, placement, target) ?? []);
  if (mayReceive(state, cluster)) messages.push(await recordMessage(store, cluster));
  for (const errand of errands) messages.push(await errandMessage({ store, contents }, cluster, errand));
  const content = await sealHubFile(
    { cluster: name, seen: fileCounter, messages },
    { keys, to: { sign, encrypt }, loadChunk: (id) => loadChunk(store, id) },
  ).catch(refuseBadFile);
  await store.write((transaction) => transaction.audit(actor, "export sync file", `Cluster/${name}`));
  return { fileName: hubFileName(name), content: content.toString("base64") };
}
