import { type Logger, messageOf } from "../api/logger.ts";
import type { Problem } from "../api/wire.ts";
import { ReconcileError } from "../apply/failure.ts";
import { ApiError } from "../kube/errors.ts";
import { ExecPluginError } from "../kube/kubeconfig/exec-plugin.ts";
import { LeaseTakenError } from "../kube/lease.ts";

export type AgentState =
  | { state: "starting" }
  | { state: "blocked" } & Problem
  /** `renewing` once the leader has been seen to renew its Lease. */
  | { state: "standby"; leader: string; renewing: boolean }
  /** With a `problem` it does what it can, and is not ready. */
  | { state: "leading"; problem?: Problem };

/** Retries that fail for the same reason are not news. A verdict on a changed kubeconfig is. */
export function isNews(before: AgentState, after: AgentState): boolean {
  if (before.state === "standby" && after.state === "standby") return before.leader !== after.leader;
  if (before.state === "leading" && after.state === "leading") {
    return before.problem?.message !== after.problem?.message;
  }
  if (before.state !== "blocked" || after.state !== "blocked") return true;
  return before.reason !== after.reason || (isRejection(after) && before.message !== after.message);
}

export function problemIn(state: AgentState): Problem | undefined {
  if (state.state === "blocked") return { reason: state.reason, message: state.message };
  return state.state === "leading" ? state.problem : undefined;
}

export function isRejection({ reason }: Problem): boolean {
  return reason.startsWith("KubeConfig");
}

export function logState(log: Logger, state: AgentState): void {
  const problem = problemIn(state);
  if (problem) log.error("agent blocked", { reason: problem.reason, detail: problem.message });
  else if (state.state === "standby") log.info("standing by", { leader: state.leader });
  else log.info(state.state);
}

export function problemOf(error: unknown): Problem {
  return { reason: reasonOf(error), message: messageOf(error) };
}

function reasonOf(error: unknown): string {
  if (error instanceof ReconcileError) return error.reason;
  if (error instanceof LeaseTakenError) return "LeaseLost";
  if (error instanceof ExecPluginError) return "ExecPluginFailed";
  if (!(error instanceof ApiError)) return "APIServerUnreachable";
  const terminating = error.details.causes?.some(({ reason }) => reason === "NamespaceTerminating");
  if (terminating || (error.code === 404 && error.details.kind === "namespaces")) return "NamespaceMissing";
  if (error.code === 401) return "Unauthorized";
  return error.code === 403 ? "Forbidden" : "APIServerError";
}
