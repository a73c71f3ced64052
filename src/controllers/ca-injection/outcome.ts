import type { CAInjectionStatus } from "../../api/ca-injection.ts";
import { plural } from "../../api/wording.ts";
import { shorten } from "../runner/conditions.ts";
import type { Outcome } from "../runner/controller.ts";
import type { Injection } from "./injector.ts";

const MOST_FAILURES_SHOWN = 20;

export function outcomeOf({ desired, problems }: Injection): Outcome<CAInjectionStatus> {
  const failed = problems.filter(({ reason }) => reason !== "ListFailed").length;
  const shown = problems.slice(0, MOST_FAILURES_SHOWN).map((one) => ({
    ...one,
    message: shorten(one.message),
  }));
  const status = {
    summary: { desired, applied: desired - failed, failed },
    failures: shown.length > 0 ? shown : undefined,
  };
  const problem = problems.find(({ reason }) => reason !== "Conflict") ?? problems[0];
  if (problem) {
    const { object, reason, message } = problem;
    return {
      state: reason === "Conflict" ? "stalled" : "failed",
      reason,
      message: `${object}: ${message}`,
      status,
    };
  }
  // Ready all the same, so that whatever brings the targets can depend on this.
  if (desired === 0) return { state: "ready", reason: "NoTargets", message: "no hook matches yet", status };
  const message = `the CA is in ${plural(desired, "target")}`;
  return { state: "ready", reason: "Injected", message, status };
}
