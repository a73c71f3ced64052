/** Which cluster a key is, enrolling it if it brings a good token. The same for sockets and files. */
import type { RefusalReason } from "../../api/wire.ts";
import type { Applicant } from "../../link/accept.ts";
import { forgetAgent, newCluster, saveCluster } from "../operations/clusters.ts";
import { findToken, tokenKey, tokenState } from "../operations/tokens.ts";
import { Refusal } from "../refusal.ts";
import type { Transaction } from "../store/transaction.ts";

export class AgentRefusal extends Refusal {
  constructor(override readonly reason: RefusalReason, message: string) {
    super(403, reason, message);
  }
}

export interface Identified {
  cluster: string;
  enrolled: boolean;
}

export function identifyAgent(
  transaction: Transaction,
  applicant: Omit<Applicant, "instance" | "capabilities">,
): Identified {
  const { state } = transaction;
  const known = state.keys.get(applicant.keyId);
  if (!known) return { cluster: enrolAgent(transaction, applicant), enrolled: true };
  const enrolment = state.clusters.get(known.cluster)?.enrolment;
  if (enrolment?.keyId === applicant.keyId && !enrolment.revoked) {
    return { cluster: known.cluster, enrolled: false };
  }
  throw new AgentRefusal("Revoked", `This key of cluster "${known.cluster}" was revoked or replaced`);
}

function enrolAgent(
  transaction: Transaction,
  { keyId, keys, enrolment }: Omit<Applicant, "instance" | "capabilities">,
): string {
  const { state, vault, now } = transaction;
  if (!enrolment) {
    throw new AgentRefusal(
      "UnknownKey",
      "The hub does not know this agent: start it with a new --join token",
    );
  }
  const token = findToken(transaction, enrolment.secret);
  if (token?.type !== "join") throw new AgentRefusal("InvalidToken", "The hub does not know this join token");
  const standing = tokenState(token, now);
  if (standing !== "Active") {
    throw new AgentRefusal("InvalidToken", `The join token is ${standing.toLowerCase()}: make a new one`);
  }
  const name = token.cluster ?? enrolment.name ?? enrolment.defaultName;
  if (name !== (enrolment.name ?? name)) {
    throw new AgentRefusal(
      "InvalidToken",
      `The join token is for cluster "${name}", not "${enrolment.name}"`,
    );
  }
  const stored = state.clusters.get(name);
  const live = stored?.enrolment !== undefined && !stored.enrolment.revoked;
  if ((stored && token.cluster === undefined) || (live && !token.replace)) {
    const command = `farspoke token create --cluster ${name}${live ? " --replace" : ""}`;
    throw new AgentRefusal("NameTaken", `Cluster "${name}" exists: use another --name, or \`${command}\``);
  }
  if (stored?.declared?.revoked) throw new AgentRefusal("Revoked", `Cluster "${name}" has revoked: true`);

  state.tokens.set(tokenKey(vault, enrolment.secret), { ...token, usesLeft: token.usesLeft - 1 });
  state.keys.set(keyId, { cluster: name, ...keys });
  if (stored?.enrolment) forgetAgent(transaction, name);
  // The record's own labels win: changing one would have to go through rollouts' stages.
  const labels = { ...token.labels, ...stored?.settings.at(-1)?.labels };
  saveCluster(transaction, { ...stored ?? newCluster(name), enrolment: { keyId, at: now } }, { labels });
  const how = `${stored?.enrolment ? "A new key replaced the old, with" : "With"} the join token ${token.id}`;
  transaction.note(name, "Normal", "Enrolled", how);
  transaction.audit(token.name, "enrol", `Cluster/${name}`, how);
  return name;
}
