/** What a cluster lacks, as messages. The same for sockets and files. */
import {
  type CapabilityField,
  type ClusterMessage,
  type DeliverMessage,
  highestSerial,
  omitUnsupportedFields,
  type RecallMessage,
  type RemoveMessage,
} from "../../api/wire.ts";
import { type HandoverContext, resolveHandover } from "../handover/resolve.ts";
import { clusterObstacle, progressOf } from "../rollout/members.ts";
import { isAhead } from "../rollout/serials.ts";
import { ignoresWindow, isWithheld } from "../rollout/withholding.ts";
import { type Content, loadClusterScope } from "../store/content.ts";
import {
  type Assignment,
  type ClusterRecord,
  hubOf,
  type PlacementRecord,
  presenceOf,
  settingsOf,
  type State,
  type Target,
} from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { resolveHookFields } from "./hook-fields.ts";

export function mayReceive(state: State, cluster: ClusterRecord): boolean {
  return !hubOf(state).restore && !clusterObstacle(cluster);
}

export function lacksRecord(state: State, cluster: ClusterRecord): boolean {
  return cluster.serial > (presenceOf(state, cluster.name).clusterSerial ?? -1);
}

/** What an agent must be told of a Placement. */
export type Errand =
  | {
    type: "assign";
    placement: PlacementRecord;
    target: Target;
    assignment: Assignment;
    ignoreWindow: boolean;
  }
  | RecallMessage;

export function errandOf(
  state: State,
  cluster: ClusterRecord,
  name: string,
  target: Target | undefined,
): Errand | undefined {
  const placement = state.placements.get(name);
  if (!placement || !target?.assigned || hubOf(state).restore || isAhead(placement, target)) return undefined;
  const { assigned, report } = target;
  const held = highestSerial(report);
  const waits = progressOf(target)?.step === "held";
  const lacking = assigned.delivery
    ? assigned.serial > held || (assigned.serial === held && report?.damaged)
    : assigned.serial >= held && assigned.serial > (report?.removed ?? -1);
  if (!lacking && !waits) return undefined;
  if (isWithheld(placement, cluster, target)) {
    return { type: "recall", placement: name, serial: assigned.serial };
  }
  const ignoreWindow = ignoresWindow(placement, cluster, target);
  return !clusterObstacle(cluster) && (lacking || ignoreWindow)
    ? { type: "assign", placement, target, assignment: assigned, ignoreWindow }
    : undefined;
}

export async function recordMessage(store: Store, cluster: ClusterRecord): Promise<ClusterMessage> {
  const { name, serial, window } = cluster;
  return {
    type: "cluster",
    serial,
    window,
    cluster: await loadClusterScope(store, name, settingsOf(cluster)),
  };
}

/**
 * Builds the message for `errand`, without the optional fields for which the agent lacks a capability. The names
 * of the Secrets in a delivery are on record before this resolves.
 */
export async function errandMessage(
  context: HandoverContext,
  cluster: ClusterRecord,
  errand: Errand,
): Promise<DeliverMessage | RemoveMessage | RecallMessage> {
  if (errand.type === "recall") return errand;
  const { store, contents } = context;
  const { placement, target, assignment, ignoreWindow } = errand;
  const { capabilities = [] } = presenceOf(store.state, cluster.name);
  const { handover, isRequired } = await resolveHandover(context, cluster, placement, target);
  const hookFields = assignment.delivery && await resolveHookFields(contents, cluster, placement, target);
  const order = await buildOrder(store, cluster, placement.name, assignment, ignoreWindow || undefined);
  const requiredFields: CapabilityField[] = isRequired ? ["hooks", "handover"] : ["hooks"];
  return omitUnsupportedFields({ ...order, handover, ...hookFields }, capabilities, requiredFields);
}

/** Builds the fields of `deliver` or `remove` that need no capability. */
async function buildOrder(
  store: Store,
  cluster: ClusterRecord,
  placement: string,
  { serial, revision, delivery, orphan }: Assignment,
  ignoreWindow: true | undefined,
): Promise<DeliverMessage | RemoveMessage> {
  if (!delivery) {
    return {
      type: "remove",
      placement,
      removes: serial,
      ignoreWindow,
      deletionPolicy: orphan ? "Orphan" : undefined,
    };
  }

  const { spec, chunks, objects } = await store.blobs.json<Content>(delivery.content);
  const secrets: Record<string, string> = {};
  for (const [name, id] of Object.entries(delivery.secrets ?? {})) secrets[name] = await store.blobs.json(id);
  const names = [...objects.filter((object) => object.startsWith("Secret/")), ...Object.keys(secrets)];
  if (names.length > 0) {
    await store.write((transaction) => {
      const { now } = transaction;
      const row = { cluster: cluster.name, placement, first_sent: now, last_sent: now };
      transaction.sentSecrets.push({ ...row, names: transaction.putJson(names) });
    });
  }
  return {
    type: "deliver",
    placement,
    serial,
    revision,
    digest: delivery.digest,
    spec,
    content: chunks,
    ignoreWindow,
    cluster: await loadClusterScope(store, cluster.name, settingsOf(cluster, delivery.settings)),
    secrets: delivery.secrets && secrets,
  };
}
